// The instructions whose addresses depend on data. They keep every position within its array.
#pragma once

#include "kernels/regions/cpu/program.h"
#include "kernels/regions/cpu/simd/cells.h"

namespace jax_linalg::JL_ISA {

// The positions that an entry (offset, index cell) gives, for each 32 bits of a cell. A sound
// program has them in range already; the limit is for any other.
JL_INLINE Bits PositionsOf(const Word* entry, uint32_t stride, uint32_t size, Cells cells) {
  const Bits positions = *cells.At(entry[1]) * stride + static_cast<uint32_t>(entry[0]);
  return positions < size - 1 ? positions : Bits{} + (size - 1);
}

// A vector of array[positions], put together in registers.
template <class T>
JL_INLINE NativeVector<T> Gathered(const T* array, Bits positions) {
  NativeVector<T> x = {};
  JL_UNROLL for (int slot = 0; slot < kSlots<T>; ++slot) {
    x[slot] = array[positions[slot * (sizeof(T) / 4)]];
  }
  return x;
}

template <class T>
JL_ROUTINE const Word* Gather(const Word* words, Cells cells) {
  const auto* source = cells.At<NativeVector<T>>(words[1]);
  const uint32_t size = words[2], stride = words[3];
  const bool all_alike = words[4];
  Bits slots;
  JL_UNROLL for (int i = 0; i < kSlots<uint32_t>; ++i) slots[i] = i / (sizeof(T) / 4);
  auto* to = cells.At<NativeVector<T>>(words[6]);
  const Word *entry = words + 7, *const end = entry + 2 * words[5];
  for (; entry != end; entry += 2) {
    const Bits positions = PositionsOf(entry, stride, size, cells);
    *to++ = all_alike ? source[positions[0]]
                      : Gathered(reinterpret_cast<const T*>(source), positions * kSlots<T> + slots);
  }
  return end;
}

template <class T>
JL_ROUTINE const Word* Fetch(const Word* words, Cells cells, const void* buffer, uint32_t size) {
  const uint32_t stride = words[1];
  auto* to = cells.At<NativeVector<T>>(words[3]);
  const Word *entry = words + 4, *const end = entry + 2 * words[2];
  for (; entry != end; entry += 2)
    *to++ = Gathered(static_cast<const T*>(buffer), PositionsOf(entry, stride, size, cells));
  return end;
}

template <class T>
JL_ROUTINE const Word* Scatter(const Word* words, Cells cells) {
  auto* target = cells.At<NativeVector<T>>(words[1]);
  const int64_t size = words[2], stride = words[3];
  const bool all_alike = words[4], adds = words[6];
  const Word *entry = words + 7, *const end = entry + 3 * words[5];
  for (; entry != end; entry += 3) {
    for (int slot = 0; slot < (all_alike ? 1 : kSlots<T>); ++slot) {
      const int64_t position =
          entry[0] + stride * cells.At<int32_t>(entry[1])[slot * (sizeof(T) / 4)];
      if (position < 0 || position >= size) continue;
      const auto update = [&](auto& old, auto value) { old = adds ? old + value : value; };
      if (all_alike)
        update(target[position], cells.Read<T>(entry[2]));
      else
        update(reinterpret_cast<T*>(target + position)[slot], cells.At<T>(entry[2])[slot]);
    }
  }
  return end;
}

}  // namespace jax_linalg::JL_ISA
