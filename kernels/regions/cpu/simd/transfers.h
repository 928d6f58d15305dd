// The instructions that move a pack of examples between XLA's buffers and cells.
#pragma once

#include "kernels/cpu/simd/interleave.h"
#include "kernels/regions/cpu/program.h"
#include "kernels/regions/cpu/simd/cells.h"

namespace jax_linalg::JL_ISA {

// Adjacent examples of the batch. Spare lanes repeat the last one.
class Examples {
 public:
  // For each 32 bits of a cell.
  using PerSlot = NativeVector<int32_t>;

  JL_INLINE Examples(const regions::Program& program, int64_t first, int count)
      : program_(program), first_(first), count_(count) {
    int32_t at[regions::kMostBatchAxes] = {};
    int64_t rest = first;
    for (int axis = program.axis_count - 1; axis > 0; --axis) {
      at[axis] = static_cast<int32_t>(rest % program.axis_sizes[axis]);
      rest /= program.axis_sizes[axis];
    }
    at[0] = static_cast<int32_t>(rest);

    PerSlot lanes;
    JL_UNROLL for (int slot = 0; slot < kSlots<int32_t>; ++slot) lanes[slot] = slot;
    lanes >>= program.is_wide;

    // Adds each lane's distance from the first example, with carries from axis to axis.
    PerSlot carry = lanes < count ? lanes : PerSlot{} + (count - 1);
    is_first_ = first == 0 ? lanes == 0 : PerSlot{};
    for (int axis = program.axis_count - 1; axis > 0; --axis) {
      PerSlot& index = indices_[axis] = carry + at[axis];
      carry = PerSlot{};
      for (PerSlot wraps; VectorAny<float>(wraps = index >= program.axis_sizes[axis]);) {
        index -= wraps & program.axis_sizes[axis];
        carry -= wraps;
      }
    }
    indices_[0] = carry + at[0];
  }

  JL_INLINE PerSlot is_first() const { return is_first_; }
  JL_INLINE int64_t first() const { return first_; }
  JL_INLINE int count() const { return count_; }
  JL_INLINE bool is_wide() const { return program_.is_wide; }
  JL_INLINE int group_size() const { return program_.group_size; }

  JL_INLINE PerSlot OffsetsIn(const regions::BoundBuffer& buffer) const {
    PerSlot offsets = {};
    for (int axis = 0; axis < program_.axis_count; ++axis)
      offsets += indices_[axis] * buffer.strides[axis];
    return offsets;
  }

  // Of the examples that share an entry of a result, only the first may write it.
  JL_INLINE PerSlot MayWrite(const regions::BoundBuffer& buffer) const {
    PerSlot may_write = ~PerSlot{};
    for (int axis = 0; axis < program_.axis_count; ++axis) {
      if (buffer.strides[axis] == 0) may_write &= indices_[axis] == 0;
    }
    return may_write;
  }

 private:
  const regions::Program& program_;
  int64_t first_;
  int count_;
  PerSlot indices_[regions::kMostBatchAxes], is_first_;
};

// Of the enclosing loop.
struct Step {
  int64_t index = 0, to_next = 0;
};

// The words [offset, length…] of a load or a store.
struct Runs {
  const Word *begin, *end;

  JL_INLINE explicit Runs(const Word* words) : begin(words + 1), end(begin + 2 * words[0]) {}

  template <class Body>
  JL_INLINE void ForEach(const Body& body) const {
    for (const Word* run = begin; run != end; run += 2) body(int64_t{run[0]}, int64_t{run[1]});
  }
  // Calls body(offset) for each number.
  template <class Body>
  JL_INLINE void ForEachNumber(const Body& body) const {
    ForEach([&](int64_t offset, int64_t length) {
      for (int64_t i = offset; i < offset + length; ++i) body(i);
    });
  }
};

JL_INLINE bool AreEqual(Examples::PerSlot offsets) {
  return !VectorAny<float>(offsets != offsets[0]);
}

// Where each slot's example lies in a buffer of T.
template <class T>
struct SlotAddresses {
  T* at[kSlots<T>];
  bool are_adjacent;

  JL_INLINE SlotAddresses(T* buffer, Examples::PerSlot offsets) {
    Examples::PerSlot counting;
    JL_UNROLL for (int i = 0; i < kSlots<int32_t>; ++i) counting[i] = i / (sizeof(T) / 4);
    are_adjacent = AreEqual(offsets - counting);
    JL_UNROLL for (int slot = 0; slot < kSlots<T>; ++slot) {
      at[slot] = buffer + offsets[slot * (sizeof(T) / 4)];
    }
  }
};

// Asks for what the next step of a loop will need. The processor cannot foresee so many short
// streams. The addresses may lie beyond the buffer, since a prefetch never faults.
template <class T>
JL_INLINE void Prefetch(const SlotAddresses<T>& slots, Runs runs, int64_t ahead) {
  constexpr int64_t kLine = 64 / sizeof(T);
  if (ahead == 0) return;
  runs.ForEach([&](int64_t offset, int64_t length) {
    for (int64_t i = ahead + offset; i < ahead + offset + length; i += kLine) {
      JL_UNROLL for (T* start : slots.at) {
        const uintptr_t address = reinterpret_cast<uintptr_t>(start) + i * sizeof(T);
        __builtin_prefetch(reinterpret_cast<const void*>(address), 0, /*locality=*/2);
      }
    }
  });
}

// Gives every lane the same numbers.
template <class T>
JL_INLINE void LoadRepeated(const T* numbers, Runs runs, NativeVector<T>* to) {
  runs.ForEachNumber([&](int64_t i) {
    BitsOf<T> bits;
    __builtin_memcpy(&bits, numbers + i, sizeof(T));
    *to++ = (NativeVector<T>)(NativeVector<BitsOf<T>>{} + bits);
  });
}

template <class T>
JL_ROUTINE void LoadNumbers(const T* buffer, const Examples::PerSlot& offsets, Runs runs,
                            int64_t ahead, NativeVector<T>* to) {
  if (AreEqual(offsets)) return LoadRepeated(buffer + offsets[0], runs, to);
  const SlotAddresses<const T> slots(buffer, offsets);
  if (slots.are_adjacent) {
    runs.ForEachNumber([&](int64_t i) { __builtin_memcpy(to++, slots.at[0] + i, sizeof(*to)); });
  } else {
    const Interleaver<const T, kSlots<T>> lanes(slots.at);
    runs.ForEach([&](int64_t offset, int64_t length) {
      lanes.Read(offset, length, [&](int64_t i, NativeVector<T> x) { to[i] = x; });
      to += length;
    });
    Prefetch(slots, runs, ahead);
  }
}

JL_ROUTINE inline void LoadTruths(const uint8_t* buffer, const Examples::PerSlot& offsets,
                                  Runs runs, Examples::PerSlot* to) {
  runs.ForEachNumber([&](int64_t i) {
    Examples::PerSlot bytes;
    JL_UNROLL for (int slot = 0; slot < kSlots<int32_t>; ++slot) {
      bytes[slot] = buffer[offsets[slot] + i];
    }
    *to++ = bytes != 0;
  });
}

// Asks for the next pack's share of a buffer of short rows. A region may have many more of these
// than the processor can follow, and they have often just been written by another core.
JL_INLINE void PrefetchNextPack(const void* buffer, const regions::BoundBuffer& type, Word offset) {
  const uintptr_t own = reinterpret_cast<uintptr_t>(buffer) + int64_t{offset} * type.number_bytes;
  for (int ahead = type.short_pack_bytes; ahead < 2 * type.short_pack_bytes; ahead += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(own + 64 + ahead));
}

JL_INLINE const Word* Load(const Word* words, Cells cells, const Examples& examples,
                           const regions::BoundBuffer& type, const void* buffer, Step step) {
  const Examples::PerSlot offsets =
      examples.OffsetsIn(type) + static_cast<Word>(words[1] * step.index);
  const Runs runs(words + 3);
  if (words[1] == 0) PrefetchNextPack(buffer, type, offsets[0]);
  if (type.number_bytes == 4) {
    LoadNumbers(static_cast<const float*>(buffer), offsets, runs, words[1] * step.to_next,
                cells.At<NativeVector<float>>(words[2]));
  } else if (type.number_bytes == 8) {
    LoadNumbers(static_cast<const double*>(buffer), offsets, runs, words[1] * step.to_next,
                cells.At<NativeVector<double>>(words[2]));
  } else {
    LoadTruths(static_cast<const uint8_t*>(buffer), offsets, runs,
               cells.At<Examples::PerSlot>(words[2]));
  }
  return runs.end;
}

// Each of these returns the end of the table of cells, which follows the runs.

template <class T>
JL_ROUTINE const Word* StoreNumbers(T* buffer, const Examples::PerSlot& offsets, Runs runs,
                                    int64_t ahead, Cells cells) {
  const Word* table = runs.end;
  if (AreEqual(offsets)) {  // The pack has one example.
    T* numbers = buffer + offsets[0];
    runs.ForEachNumber(
        [&](int64_t i) { __builtin_memcpy(numbers + i, cells.At(*table++), sizeof(T)); });
    return table;
  }
  const SlotAddresses<T> slots(buffer, offsets);
  if (slots.are_adjacent) {
    runs.ForEachNumber(
        [&](int64_t i) { __builtin_memcpy(slots.at[0] + i, cells.At(*table++), sizeof(Bits)); });
  } else {
    const Interleaver<T, kSlots<T>> lanes(slots.at);
    runs.ForEach([&](int64_t offset, int64_t length) {
      lanes.Write(offset, length, [&](int64_t i) { return cells.Read<T>(table[i]); });
      table += length;
    });
    Prefetch(slots, runs, ahead);
  }
  return table;
}

// For truths, and for results that several examples share.
template <class T>
JL_ROUTINE const Word* StoreOneByOne(T* buffer, const Examples::PerSlot& offsets,
                                     const Examples::PerSlot& may_write, Runs runs, Cells cells) {
  constexpr int kWordsInSlot = sizeof(T) == 8 ? 2 : 1;
  const Word* table = runs.end;
  const bool writes = VectorAny<float>(may_write);
  runs.ForEachNumber([&](int64_t i) {
    const uint32_t* cell = cells.At<uint32_t>(*table++);
    for (int word = 0; writes && word < kSlots<int32_t>; word += kWordsInSlot) {
      if (!may_write[word]) continue;
      if constexpr (sizeof(T) == 1)
        buffer[offsets[word] + i] = cell[word] != 0;
      else
        __builtin_memcpy(buffer + offsets[word] + i, cell + word, sizeof(T));
    }
  });
  return table;
}

// Adds the examples' values to their group's row. The group's first pack starts it.
template <class T>
JL_ROUTINE const Word* StoreSums(T* row, int64_t moved, const Examples& examples, Runs runs,
                                 Cells cells) {
  const bool starts = examples.first() % examples.group_size() == 0;
  const int slots_apart = sizeof(T) == 4 && examples.is_wide() ? 2 : 1;
  const Word* table = runs.end;
  runs.ForEachNumber([&](int64_t i) {
    const T* cell = cells.At<T>(*table++);
    T sum = 0;
    for (int lane = 0; lane < examples.count(); ++lane) sum += cell[lane * slots_apart];
    row[moved + i] = starts ? sum : row[moved + i] + sum;
  });
  return table;
}

template <class T>
JL_INLINE const Word* StoreAs(const Word* words, Cells cells, const Examples& examples,
                              const regions::BoundBuffer& type, T* buffer, Step step) {
  const auto moved = static_cast<Word>(words[1] * step.index);
  const Runs runs(words + 2);
  const Examples::PerSlot offsets = examples.OffsetsIn(type) + moved;
  const Examples::PerSlot may_write = examples.MayWrite(type);
  if (words[1] == 0) PrefetchNextPack(buffer, type, offsets[0]);
  if constexpr (sizeof(T) > 1) {
    if (type.holds_sums) {
      T* row = buffer + examples.first() / examples.group_size() * type.row_size;
      return StoreSums(row, moved, examples, runs, cells);
    }
    if (!VectorAny<float>(~may_write))
      return StoreNumbers(buffer, offsets, runs, words[1] * step.to_next, cells);
  }
  return StoreOneByOne(buffer, offsets, may_write, runs, cells);
}

JL_INLINE const Word* Store(const Word* words, Cells cells, const Examples& examples,
                            const regions::BoundBuffer& type, void* buffer, Step step) {
  if (type.number_bytes == 4)
    return StoreAs(words, cells, examples, type, static_cast<float*>(buffer), step);
  if (type.number_bytes == 8)
    return StoreAs(words, cells, examples, type, static_cast<double*>(buffer), step);
  return StoreAs(words, cells, examples, type, static_cast<uint8_t*>(buffer), step);
}

}  // namespace jax_linalg::JL_ISA
