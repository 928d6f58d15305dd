// The instructions that compute: maps and sums.
#pragma once

#include "kernels/regions/cpu/simd/operations.h"

namespace jax_linalg::JL_ISA {

template <int kFunction, bool kStrided>
JL_ROUTINE const Word* MapCells(const Word* words, Cells cells) {
  constexpr int kArity = regions::ArityOf(kFunction);
  constexpr int kSecond = Min(1, kArity - 1), kThird = kArity - 1;
  const auto head = Read<std::conditional_t<kStrided, format::StridedMap, format::Map>>(words);
  Bits* to = cells.At(head.to);
  Bits* const end = to + head.count;
  const auto map = [&](ptrdiff_t x, ptrdiff_t y, ptrdiff_t z) {
    *to++ = Evaluate<kFunction>(*cells.At(x), *cells.At(y), *cells.At(z));
  };
  if constexpr (kStrided) {
    const format::Walk* walks = ReadMany<format::Walk>(words, kArity);
    ptrdiff_t x = walks->first, y = walks[kSecond].first, z = walks[kThird].first;
    const ptrdiff_t dx = walks->distance, dy = walks[kSecond].distance, dz = walks[kThird].distance;
    do {
      map(x, y, z);
      x += dx;
      y += dy;
      z += dz;
    } while (to != end);
  } else {
    do {
      const Word* operands = ReadMany<Word>(words, kArity);
      map(*operands, operands[kSecond], operands[kThird]);
    } while (to != end);
  }
  return words;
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
  return Table::kEntries[Peek<format::Map>(words).function](words, cells);
}

// With two factors, each term is the product of two cells.
template <class T, int kFactors>
JL_ROUTINE const Word* SumCells(const Word* words, Cells cells) {
  const auto head =
      Read<std::conditional_t<kFactors == 1, format::Sum, format::SumOfProducts>>(words);
  const int n = head.count, terms = head.terms;
  Pack<T>* to = cells.At<Pack<T>>(head.to);
  const auto add_next = [&](Pack<T>& sum) {
    const Word* factors = ReadMany<Word>(words, kFactors);
    const Pack<T> x = cells.Read<T>(*factors), y = cells.Read<T>(factors[kFactors - 1]);
    sum = kFactors == 1 ? sum + x : MulAdd(x, y, sum);
  };
  for (int i = 0; i < n; ++i) {
    Pack<T> even = 0, odd = -Pack<T>(0);  // Two chains hide the latency of an addition.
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
  const bool is_double = Peek<format::Sum>(words).type == static_cast<Word>(regions::Type::kF64);
  return is_double ? SumCells<double, kFactors>(words, cells)
                   : SumCells<float, kFactors>(words, cells);
}

}  // namespace jax_linalg::JL_ISA
