// One real product across the lanes. Where a row of the result fills vectors, interleaving a pack
// would cost more than its arithmetic. The sums have the order of a pack's, and so its bits.
#pragma once

#include "kernels/cpu/simd/interleave.h"
#include "kernels/cpu/simd/lone.h"
#include "kernels/ops/matmul.h"

namespace jax_linalg::JL_ISA {

// kVectors vectors of columns of C = A B, from `first` on. The rows or the columns of B are
// contiguous. A vector that would pass the last column overlaps the one before instead.
template <int kVectors, class T>
JL_INLINE void MultiplyColumns(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, int first) {
  constexpr int kLanes = Pack<T>::kLanes, kHeight = 8 / kVectors;  // Enough sums to hide latency.
  const auto column = [&](int vector) { return Min(first + vector * kLanes, c.cols - kLanes); };
  Pack<T> panel[kDeepestWideProduct][kVectors];
  for (int j = 0; j < kVectors; ++j) {
    if (b.col_stride == 1) {
      for (int k = 0; k < b.rows; ++k)
        __builtin_memcpy(&panel[k][j], &b(k, column(j)), sizeof(Pack<T>));
    } else {
      Interleaver<const T, kLanes>(&b(0, column(j)), b.col_stride, kLanes)
          .Read(0, b.rows, [&](int64_t k, Pack<T> row) { panel[k][j] = row; });
    }
  }
  for (int next = 0; next < c.rows; next += kHeight) {
    const int row = Min(next, c.rows - kHeight);
    auto sums = Tile<Pack<T>, kHeight, kVectors>::Zero();
    for (int k = 0; k < b.rows; ++k) {
      sums.ForEachIndex([&](int i, int j) {
        sums(i, j) = MulAdd(Pack<T>(a(row + i, k)), panel[k][j], sums(i, j));
      });
    }
    sums.ForEachIndex([&](int i, int j) {
      __builtin_memcpy(&c(row + i, column(j)), &sums(i, j), sizeof(Pack<T>));
    });
  }
}

// Takes the place of the general `RunAlone` (see compile.h) where a product says that it `IsLong`.
template <std::floating_point T>
JL_INLINE void RunAlone(const MatmulOp<T>& op, const LoneIo& io) {
  const auto operand = [&](int input, Matrix<T> shape, bool is_transposed) {
    const Matrix<const T> stored = {io.Input(input, shape), shape.rows, shape.cols, shape.cols, 1};
    return is_transposed ? stored.Transposed() : stored;
  };
  const auto a = operand(0, op.a(), op.transposes_a()), b = operand(1, op.b(), op.transposes_b());
  const Matrix<T> c = {io.Output(0, op.c()), op.c().rows, op.c().cols, op.c().cols, 1};
  int first = 0;
  for (; first + Pack<T>::kLanes < c.cols; first += 2 * Pack<T>::kLanes)
    MultiplyColumns<2>(a, b, c, first);
  if (first < c.cols) MultiplyColumns<1>(a, b, c, first);
}

}  // namespace jax_linalg::JL_ISA
