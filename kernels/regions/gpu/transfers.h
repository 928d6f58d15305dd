// The instructions that move an example between XLA's buffers and cells.
#pragma once

#include "kernels/regions/gpu/arguments.h"
#include "kernels/regions/gpu/cells.h"

namespace jax_linalg::gpu {

// An operand or a result, as one example sees it.
struct Buffer {
  void* address;
  Word number_bytes, size;
  Word offset;     // Of the example's numbers.
  bool may_write;  // Of the examples that share an entry of a result, only the first may write it.

  template <class Bits>
  JL_DEVICE Bits Read(Word index) const {
    if (number_bytes == 1) return static_cast<const uint8_t*>(address)[index] ? ~Bits{} : Bits{};
    if (number_bytes == 4) return ToBits<Bits>(static_cast<const uint32_t*>(address)[index]);
    return static_cast<const Bits*>(address)[index];
  }

  template <class Bits>
  JL_DEVICE void Write(Word index, Bits bits) const {
    if (number_bytes == 1)
      static_cast<uint8_t*>(address)[index] = bits != 0;
    else if (number_bytes == 4)
      static_cast<uint32_t*>(address)[index] = static_cast<uint32_t>(bits);
    else
      static_cast<Bits*>(address)[index] = bits;
  }
};

// A team beyond the batch repeats the last example, and stores nothing.
class Example {
 public:
  JL_DEVICE Example(const RegionArguments& arguments, int64_t number)
      : arguments_(arguments), is_spare_(number >= arguments.batch), is_first_(number == 0) {
    uint64_t rest = Min(number, arguments.batch - 1);
    JL_UNROLL for (int axis = regions::kMostBatchAxes - 1; axis > 0; --axis) {
      if (axis >= arguments.axis_count) continue;
      indices_[axis] = static_cast<Word>(rest % arguments.axis_sizes[axis]);
      rest /= arguments.axis_sizes[axis];
    }
    indices_[0] = static_cast<Word>(rest);
  }

  JL_DEVICE bool is_first() const { return is_first_; }

  JL_DEVICE Buffer BufferWith(Word number) const {
    const int axes = arguments_.axis_count;
    const Word* words = arguments_.words + arguments_.buffer_words + number * (3 + axes);
    Buffer buffer = {arguments_.buffers[number], words[0], words[1], 0, !is_spare_};
    JL_UNROLL for (int axis = 0; axis < regions::kMostBatchAxes; ++axis) {
      if (axis >= axes) continue;
      const Word stride = words[3 + axis];
      buffer.offset += indices_[axis] * stride;
      buffer.may_write &= stride != 0 || indices_[axis] == 0;
    }
    return buffer;
  }

 private:
  const RegionArguments& arguments_;
  bool is_spare_, is_first_;
  Word indices_[regions::kMostBatchAxes] = {};
};

// For the words [offset, length…], calls body(offset, how many came before) for each number, and
// returns how many there are. The threads take turns across the runs too, since many are short.
template <class Body>
JL_DEVICE int ForEachNumber(Team team, const Word* runs, const Body& body) {
  int before = 0, next = team.rank();
  JL_NO_UNROLL for (const Word* run = runs + 1, *end = run + 2 * runs[0]; run != end; run += 2) {
    const Word offset = run[0], after = before + run[1];
    for (; next < after; next += team.size()) body(offset + (next - before), next);
    before = after;
  }
  return before;
}

template <class Cells>
JL_DEVICE const Word* Load(Team team, const Word* words, Cells cells, const Buffer& buffer,
                           int step) {
  const Word start = buffer.offset + words[1] * step, to = words[2], *runs = words + 3;
  ForEachNumber(team, runs, [&](Word offset, int i) {
    cells.Set(to + i * kCellStep, buffer.Read<typename Cells::Bits>(start + offset));
  });
  return runs + 1 + 2 * runs[0];
}

template <class Cells>
JL_DEVICE const Word* Store(Team team, const Word* words, Cells cells, const Buffer& buffer,
                            int step) {
  const Word start = buffer.offset + words[1] * step, *runs = words + 2;
  const Word* table = runs + 1 + 2 * runs[0];
  return table + ForEachNumber(team, runs, [&](Word offset, int i) {
           if (buffer.may_write) buffer.Write(start + offset, cells.Get(table[i]));
         });
}

}  // namespace jax_linalg::gpu
