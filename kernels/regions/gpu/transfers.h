// The instructions that move an example between XLA's buffers and cells.
#pragma once

#include "kernels/regions/gpu/arguments.h"
#include "kernels/regions/gpu/cells.h"
#include "kernels/regions/sums.h"

namespace jax_linalg::gpu {

// An operand or a result, as one example sees it.
struct Buffer {
  void* address;
  Word number_bytes, size;
  regions::Sums sums;  // Each example has a row of its own.
  Word offset;         // Of the example's numbers.
  Word end;            // Of the numbers that instructions may name. The errors of sums follow.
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

  // For real numbers.
  template <class Bits>
  JL_DEVICE void Add(Word index, Bits bits) const {
    const auto add = [&]<class T>(T* numbers) {
      if (sums == regions::Sums::kWithErrors)
        AddKeepingError(FromBits<T>(bits), numbers[index], numbers[index + (end - offset)]);
      else
        numbers[index] += FromBits<T>(bits);
    };
    if (number_bytes == 4)
      add(static_cast<float*>(address));
    else if constexpr (sizeof(Bits) == 8)
      add(static_cast<double*>(address));
  }
};

// A team beyond the batch repeats the last example, and stores nothing.
class Example {
 public:
  JL_DEVICE Example(const RegionArguments& arguments, int64_t number)
      : arguments_(arguments), number_(number) {
    uint64_t rest = Min(number, arguments.batch - 1);
    JL_UNROLL for (int axis = regions::kMostBatchAxes - 1; axis > 0; --axis) {
      if (axis >= arguments.axis_count) continue;
      indices_[axis] = static_cast<Word>(rest % arguments.axis_sizes[axis]);
      rest /= arguments.axis_sizes[axis];
    }
    indices_[0] = static_cast<Word>(rest);
  }

  JL_DEVICE bool is_first() const { return number_ == 0; }
  JL_DEVICE bool is_spare() const { return number_ >= arguments_.batch; }

  JL_DEVICE Word index_along(int wanted) const {
    Word index = 0;  // Indexing by `wanted` would move the indices out of registers.
    JL_UNROLL for (int axis = 0; axis < regions::kMostBatchAxes; ++axis) {
      index = axis == wanted ? indices_[axis] : index;
    }
    return index;
  }

  JL_DEVICE Buffer BufferWith(Word number) const {
    const int axes = arguments_.axis_count;
    const Word* words = arguments_.words + arguments_.buffer_words +
                        number * (regions::kWordsIn<format::Buffer> + axes);
    const auto type = Read<format::Buffer>(words);
    const Word* strides = ReadMany<Word>(words, axes);
    Buffer buffer = {arguments_.buffers[number],
                     type.number_bytes,
                     type.size,
                     static_cast<regions::Sums>(type.sums),
                     0,
                     type.size,
                     !is_spare()};
    if (buffer.sums != regions::Sums::kNone) {
      const auto row_size =
          static_cast<uint32_t>(type.size) / static_cast<uint32_t>(arguments_.batch);
      buffer.offset = static_cast<Word>(is_spare() ? 0 : number_) * row_size;
      buffer.end = buffer.offset + row_size / (buffer.sums == regions::Sums::kWithErrors ? 2 : 1);
      return buffer;
    }
    JL_UNROLL for (int axis = 0; axis < regions::kMostBatchAxes; ++axis) {
      if (axis >= axes) continue;
      const Word stride = strides[axis];
      buffer.offset += indices_[axis] * stride;
      buffer.may_write &= stride != 0 || indices_[axis] == 0;
    }
    return buffer;
  }

 private:
  const RegionArguments& arguments_;
  int64_t number_;
  Word indices_[regions::kMostBatchAxes] = {};
};

// Sums start as zeros.
JL_DEVICE void ClearSums(Team team, const RegionArguments& arguments, const Example& example) {
  JL_NO_UNROLL for (int number = arguments.first_sum; number < arguments.buffer_count; ++number) {
    const Buffer buffer = example.BufferWith(number);
    if (buffer.sums == regions::Sums::kNone || !buffer.may_write) continue;
    const int halves = buffer.sums == regions::Sums::kWithErrors ? 2 : 1;
    Spread(team, (buffer.end - buffer.offset) * halves,
           [&](int i) { buffer.Write(buffer.offset + i, uint64_t{0}); });
  }
}

// Calls body(offset, how many came before) for each number of the runs, and returns how many there
// are. The threads take turns across the runs too, since many are short.
template <class Body>
JL_DEVICE int ForEachNumber(Team team, const format::Run* runs, int count, const Body& body) {
  int before = 0, next = team.rank();
  JL_NO_UNROLL for (int i = 0; i < count; ++i) {
    const Word offset = runs[i].offset, after = before + runs[i].length;
    for (; next < after; next += team.size()) body(offset + (next - before), next);
    before = after;
  }
  return before;
}

template <class Cells>
JL_DEVICE const Word* Load(Team team, const Word* words, Cells cells, const Example& example,
                           int step) {
  const auto head = Read<format::Load>(words);
  const format::Run* runs = ReadMany<format::Run>(words, head.runs);
  const Buffer buffer = example.BufferWith(head.buffer);
  const Word start = buffer.offset + head.stride * step;
  ForEachNumber(team, runs, head.runs, [&](Word offset, int i) {
    cells.Set(head.to + i * kCellStep, buffer.Read<typename Cells::Bits>(start + offset));
  });
  return words;
}

template <class Cells>
JL_DEVICE const Word* Store(Team team, const Word* words, Cells cells, const Example& example,
                            int step) {
  const auto head = Read<format::Store>(words);
  const format::Run* runs = ReadMany<format::Run>(words, head.runs);
  const Buffer buffer = example.BufferWith(head.buffer);
  const Word start = buffer.offset + head.stride * step;
  return words + ForEachNumber(team, runs, head.runs, [&](Word offset, int i) {
           if (!buffer.may_write) return;
           if (buffer.sums == regions::Sums::kNone)
             buffer.Write(start + offset, cells.Get(words[i]));
           else
             buffer.Add(start + offset, cells.Get(words[i]));
         });
}

}  // namespace jax_linalg::gpu
