// The instructions that compute: maps and sums.
#pragma once

#include "kernels/regions/cpu/simd/operations.h"

namespace jax_linalg::JL_ISA {

template <int kFunction, bool kStrided>
JL_ROUTINE const Word* MapCells(const Word* words, Cells cells) {
  constexpr int kArity = regions::ArityOf(kFunction);
  constexpr int kSecond = Min(1, kArity - 1), kThird = kArity - 1;
  Bits* to = cells.At(words[2]);
  Bits* const end = to + words[1];
  words += 3;
  const auto map = [&](ptrdiff_t x, ptrdiff_t y, ptrdiff_t z) {
    *to++ = Evaluate<kFunction>(*cells.At(x), *cells.At(y), *cells.At(z));
  };
  if constexpr (kStrided) {
    ptrdiff_t x = words[0], y = words[2 * kSecond], z = words[2 * kThird];
    const ptrdiff_t dx = words[1], dy = words[2 * kSecond + 1], dz = words[2 * kThird + 1];
    do {
      map(x, y, z);
      x += dx;
      y += dy;
      z += dz;
    } while (to != end);
    return words + 2 * kArity;
  } else {
    do {
      map(words[0], words[kSecond], words[kThird]);
      words += kArity;
    } while (to != end);
    return words;
  }
}

template <bool kStrided, class Functions>
struct MapTable;
template <bool kStrided, int... kFunctions>
struct MapTable<kStrided, std::integer_sequence<int, kFunctions...>> {
  template <int kFunction>
  static consteval Instruction Entry() {
    if constexpr (regions::ArityOf(kFunction) > 0) return MapCells<kFunction, kStrided>;
    return nullptr;
  }
  static constexpr Instruction kEntries[] = {Entry<kFunctions>()...};
};

template <bool kStrided>
JL_INLINE const Word* Map(const Word* words, Cells cells) {
  using Table = MapTable<kStrided, std::make_integer_sequence<int, regions::kFunctionCount>>;
  return Table::kEntries[words[0]](words, cells);
}

// With two factors, each term is the product of two cells.
template <class T, int kFactors>
JL_ROUTINE const Word* SumCells(const Word* words, Cells cells) {
  const int n = words[1], terms = words[2];
  Pack<T>* to = cells.At<Pack<T>>(words[3]);
  words += 4;
  const auto add_next = [&](Pack<T>& sum) {
    const Pack<T> x = cells.Read<T>(words[0]), y = cells.Read<T>(words[kFactors - 1]);
    sum = kFactors == 1 ? sum + x : MulAdd(x, y, sum);
    words += kFactors;
  };
  for (int i = 0; i < n; ++i) {
    Pack<T> even = 0, odd = 0;  // Two chains hide the latency of an addition.
    for (int left = terms; left > 1; left -= 2) {
      add_next(even);
      add_next(odd);
    }
    if (terms % 2 == 1) add_next(even);
    to[i] = even + odd;
  }
  return words;
}

template <int kFactors>
JL_INLINE const Word* Sum(const Word* words, Cells cells) {
  const bool is_double = words[0] == static_cast<Word>(regions::Type::kF64);
  return is_double ? SumCells<double, kFactors>(words, cells)
                   : SumCells<float, kFactors>(words, cells);
}

}  // namespace jax_linalg::JL_ISA
