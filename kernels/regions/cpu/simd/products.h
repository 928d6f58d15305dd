// The instruction that multiplies matrices of cells.
#pragma once

#include "kernels/algorithms/team.h"
#include "kernels/algorithms/tile.h"
#include "kernels/regions/cpu/simd/cells.h"

namespace jax_linalg::JL_ISA {

// C = A B, for a depth so small that preparing a tile would take as long as using it. Instead,
// rows of A stay in registers while the columns of B go by. The sums have a tile's order.
template <int kDepth, class Element>
JL_INLINE void MultiplyShallow(Matrix<Element> a, Matrix<Element> b, Matrix<Element> c) {
  constexpr int kParts = kIsComplex<Element> ? 2 : 1;
  constexpr int kRows = Max(Min((kVectorRegisters - 3) / kParts / kDepth, 3), 1);
  ForEachBlock<kRows>(0, c.rows, [&](int row, auto height) {
    const auto rows = Tile<Element, height, kDepth>::Load(a.From(row, 0));
    for (int j = 0; j < c.cols; ++j) {
      auto sums = Tile<Element, height, 1>::Zero();
      JL_UNROLL for (int k = 0; k < kDepth; ++k) {
        const Element factor = b(k, j);
        sums.ForEachIndex([&](int i, int) { sums(i, 0) = MulAdd(rows(i, k), factor, sums(i, 0)); });
      }
      sums.Store(c.From(row, j));
    }
  });
}

// Nothing else needs registers here, so the tile is as large as they allow.
template <class Element>
JL_INLINE void MultiplyInTiles(Matrix<Element> a, Matrix<Element> b, Matrix<Element> c) {
  constexpr int kRows = kIsComplex<Element> ? 2 : 4, kCols = kIsComplex<Element> ? 2 : 3;
  ForEachBlock<kCols>(0, c.cols, [&](int col, auto width) {
    ForEachBlock<kRows>(0, c.rows, [&](int row, auto height) {
      auto tile = Tile<Element, height, width>::Zero();
      tile.AddProduct(a.From(row, 0), b.From(0, col), a.cols);
      tile.Store(c.From(row, col));
    });
  });
}

// With every size constant there is no branch, and the sums of all entries overlap.
template <int kRows, int kDepth, int kCols, class Element>
JL_INLINE void MultiplyTiny(Matrix<Element> a, Matrix<Element> b, Element* c) {
  JL_UNROLL for (int i = 0; i < kRows; ++i) {
    auto sums = Tile<Element, 1, kCols>::Zero();
    JL_UNROLL for (int k = 0; k < kDepth; ++k) {
      sums.ForEachIndex([&](int, int j) { sums(0, j) = MulAdd(a(i, k), b(k, j), sums(0, j)); });
    }
    sums.ForEachIndex([&](int, int j) { c[i * kCols + j] = sums(0, j); });
  }
}

// A size of zero stands for any.
template <class Element, int kDepth, int kRows = 0, int kCols = 0>
JL_ROUTINE const Word* MultiplyCells(const Word* words, Cells cells) {
  const auto head = Read<format::Product>(words);
  const int rows = head.rows, depth = head.depth, columns = head.columns;
  const format::Factors* starts = ReadMany<format::Factors>(words, head.count);
  Element* to = cells.At<Element>(head.to);
  for (int i = 0; i < head.count; ++i, to += rows * columns) {
    const Matrix<Element> a = {cells.At<Element>(starts[i].a), rows, depth, head.a_down,
                               head.a_across};
    const Matrix<Element> b = {cells.At<Element>(starts[i].b), depth, columns, head.b_down,
                               head.b_across};
    const Matrix<Element> c = {to, rows, columns, columns, 1};
    if constexpr (kDepth == 0)
      MultiplyInTiles(a, b, c);
    else if constexpr (kRows > 0)
      MultiplyTiny<kRows, kDepth, kCols>(a, b, to);
    else
      MultiplyShallow<kDepth>(a, b, c);
  }
  return words;
}

inline constexpr int kDeepestShallow = 6;

template <class Element>
inline constexpr Instruction kProductsByDepth[kDeepestShallow + 1] = {
    MultiplyCells<Element, 0>, MultiplyCells<Element, 0>, MultiplyCells<Element, 2>,
    MultiplyCells<Element, 3>, MultiplyCells<Element, 4>, MultiplyCells<Element, 5>,
    MultiplyCells<Element, 6>};

inline constexpr const Instruction* kProductsByDtype[] = {
    kProductsByDepth<Pack<float>>, kProductsByDepth<Pack<double>>,
    kProductsByDepth<Complex<Pack<float>>>, kProductsByDepth<Complex<Pack<double>>>};

inline constexpr int kTinySide = 4;

// For real numbers. The digits of an index, in base kTinySide, are the three sizes less one.
template <class T, class = std::make_integer_sequence<int, kTinySide * kTinySide * kTinySide>>
struct TinyProducts;
template <class T, int... kIndex>
struct TinyProducts<T, std::integer_sequence<int, kIndex...>> {
  static constexpr Instruction kEntries[] = {
      MultiplyCells<Pack<T>, kIndex / kTinySide % kTinySide + 1, kIndex / kTinySide / kTinySide + 1,
                    kIndex % kTinySide + 1>...};
};

JL_INLINE const Word* MultiplyMatrices(const Word* words, Cells cells) {
  const auto& head = Peek<format::Product>(words);
  const auto dtype = static_cast<Dtype>(head.dtype);
  const int rows = head.rows, depth = head.depth, columns = head.columns;
  if (dtype <= Dtype::kF64 && Max(rows, Max(depth, columns)) <= kTinySide) {
    const int index = ((rows - 1) * kTinySide + depth - 1) * kTinySide + columns - 1;
    const Instruction* entries =
        dtype == Dtype::kF32 ? TinyProducts<float>::kEntries : TinyProducts<double>::kEntries;
    return entries[index](words, cells);
  }
  return kProductsByDtype[head.dtype][depth <= kDeepestShallow ? depth : 0](words, cells);
}

}  // namespace jax_linalg::JL_ISA
