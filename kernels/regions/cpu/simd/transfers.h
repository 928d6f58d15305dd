// The instructions that move a pack of examples between XLA's buffers and cells.
#pragma once

#include "kernels/cpu/simd/interleave.h"
#include "kernels/regions/cpu/simd/examples.h"
#include "kernels/regions/sums.h"

namespace jax_linalg::JL_ISA {

// Of the enclosing loop.
struct Step {
  int64_t index = 0, to_next = 0;
};

// Those of a load or a store.
struct Runs {
  const format::Run* runs;
  int count;
  const Word* end;

  JL_INLINE Runs(const Word* words, int count)
      : runs(ReadMany<format::Run>(words, count)), count(count), end(words) {}

  template <class Body>
  JL_INLINE void ForEach(const Body& body) const {
    for (int i = 0; i < count; ++i) body(int64_t{runs[i].offset}, int64_t{runs[i].length});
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

// In `Load` and `Store`, T is float or double for any number of that size, and uint8_t for truth.
template <class T>
JL_INLINE const Word* Load(const Word* words, Cells cells, const Examples& examples,
                           const regions::BoundBuffer& type, const T* buffer, Step step) {
  const auto head = Read<format::Load>(words);
  const Examples::PerSlot offsets =
      examples.OffsetsIn(type) + static_cast<Word>(head.stride * step.index);
  const Runs runs(words, head.runs);
  if (head.stride == 0) PrefetchNextPack(buffer, type, offsets[0]);
  if constexpr (sizeof(T) == 1)
    LoadTruths(buffer, offsets, runs, cells.At<Examples::PerSlot>(head.to));
  else
    LoadNumbers(buffer, offsets, runs, head.stride * step.to_next,
                cells.At<NativeVector<T>>(head.to));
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

// Adds the upper half of the slots to the lower, until `slots_apart` are left. Generated code adds
// in the same order.
template <class T, int kWidth = kSlots<T>>
JL_INLINE T AddSlots(NativeVector<T, kWidth> x, int slots_apart) {
  if constexpr (kWidth == 2) {
    return slots_apart == 2 ? x[0] : x[0] + x[1];
  } else {
    NativeVector<T, kWidth / 2> halves[2];
    __builtin_memcpy(halves, &x, sizeof(x));
    return AddSlots<T, kWidth / 2>(halves[0] + halves[1], slots_apart);
  }
}

// Adds the examples' values to their group's row. `errors` is null if the row keeps none.
template <class T>
JL_ROUTINE const Word* StoreSums(T* sums, T* errors, const Examples& examples, Runs runs,
                                 Cells cells) {
  const int slots_apart = sizeof(T) == 4 && examples.is_wide() ? 2 : 1;
  NativeVector<BitsOf<T>> slots;
  JL_UNROLL for (int slot = 0; slot < kSlots<T>; ++slot) slots[slot] = slot;
  const auto is_example = slots < examples.count() * slots_apart;
  const Word* table = runs.end;
  runs.ForEachNumber([&](int64_t i) {
    const auto values = (NativeVector<T>)(cells.Read<BitsOf<T>>(*table++) & is_example);
    const T sum = AddSlots<T>(values, slots_apart);
    if (errors)
      AddKeepingError(sum, sums[i], errors[i]);
    else
      sums[i] += sum;
  });
  return table;
}

template <class T>
JL_INLINE const Word* Store(const Word* words, Cells cells, const Examples& examples,
                            const regions::BoundBuffer& type, T* buffer, Step step) {
  const auto head = Read<format::Store>(words);
  const auto moved = static_cast<Word>(head.stride * step.index);
  const Runs runs(words, head.runs);
  const Examples::PerSlot offsets = examples.OffsetsIn(type) + moved;
  const Examples::PerSlot may_write = examples.MayWrite(type);
  if (head.stride == 0) PrefetchNextPack(buffer, type, offsets[0]);
  if constexpr (sizeof(T) > 1) {
    if (type.sums != regions::Sums::kNone) {
      T* sums = examples.RowIn(buffer, type) + moved;
      T* errors = type.sums == regions::Sums::kWithErrors ? sums + type.reachable : nullptr;
      return StoreSums(sums, errors, examples, runs, cells);
    }
    if (!VectorAny<float>(~may_write))
      return StoreNumbers(buffer, offsets, runs, head.stride * step.to_next, cells);
  }
  return StoreOneByOne(buffer, offsets, may_write, runs, cells);
}

}  // namespace jax_linalg::JL_ISA
