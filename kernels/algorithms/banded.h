// Banded systems (Golub & Van Loan, §4.3). Each step waits for the last, so one thread does all.
#pragma once

#include "kernels/algorithms/elementwise.h"

namespace jax_linalg::JL_ISA {

// The square matrix whose diagonals are the rows of `band`, as LAPACK stores them, with the main
// one in row `main`. Only entries within the band may be used.
template <class Element>
JL_INLINE Matrix<Element> FromDiagonals(Matrix<Element> band, int main) {
  return {&band(main, 0), band.cols, band.cols, band.row_stride, band.col_stride - band.row_stride};
}

// B ← U⁻¹ B, where U has this many diagonals above its main one. If U is wide, the rows of B beyond
// its own hold unknowns that were found before.
template <class Element>
JL_INLINE void SubstituteBanded(Matrix<Element> u, int above, Matrix<Element> b) {
  for (int k = u.rows - 1; k >= 0; --k) {
    const Divisor pivot(u(k, k));
    for (int side = 0; side < b.cols; ++side) {
      Element rest = b(k, side);
      // The entry that was found last comes last.
      for (int j = Min(k + above, u.cols - 1); j > k; --j) rest = MulSub(u(k, j), b(j, side), rest);
      b(k, side) = rest / pivot;
    }
  }
}

// Row i of [A, B] less a multiple of row k, in columns [first, last] of A.
template <class Element>
JL_INLINE void SubtractRow(Matrix<Element> a, Matrix<Element> b, int i, Element factor, int k,
                           int first, int last) {
  for (int j = first; j <= last; ++j) a(i, j) = MulSub(factor, a(k, j), a(i, j));
  for (int side = 0; side < b.cols; ++side) b(i, side) = MulSub(factor, b(k, side), b(i, side));
}

// Reduces A X = B to U X = B' with partial pivoting. U has below + above diagonals above its main
// one, for which A must have zeros. A singular matrix leaves a zero or NaN on the main diagonal.
// This takes only the first `steps` pivots, and reads no further than those reach.
template <class Element>
JL_INLINE void EliminateBanded(Matrix<Element> a, int below, int above, Matrix<Element> b,
                               int steps) {
  for (int k = 0; k < steps; ++k) {
    const int last_row = Min(k + below, a.rows - 1),
              last_column = Min(k + below + above, a.cols - 1);
    for (int i = k + 1; i <= last_row; ++i) {
      const auto is_larger = Abs1(a(i, k)) > Abs1(a(k, k));
      if (!AnyLane(is_larger)) continue;
      const auto exchange = [&](Element& x, Element& y) {
        const Element first = x, second = y;
        x = Select(is_larger, second, first);
        y = Select(is_larger, first, second);
      };
      for (int j = k; j <= last_column; ++j) exchange(a(k, j), a(i, j));
      for (int side = 0; side < b.cols; ++side) exchange(b(k, side), b(i, side));
    }
    for (int i = k + 1; i <= last_row; ++i)
      SubtractRow(a, b, i, Divide(a(i, k), a(k, k)), k, k + 1, last_column);
  }
}

// The same for the upper triangle of a Hermitian matrix, by Cholesky's method without roots. One
// that is not positive definite leaves NaN on the main diagonal.
template <class Element>
JL_INLINE void EliminatePositiveBanded(Matrix<Element> a, int above, Matrix<Element> b, int steps) {
  using Real = RealOf<Element>;
  for (int k = 0; k < steps; ++k) {
    const int last = Min(k + above, a.rows - 1);
    const Real pivot = Select(Re(a(k, k)) > 0, Re(a(k, k)), Real(kNaN<Real>));
    a(k, k) = Element(pivot);
    for (int i = k + 1; i <= last; ++i) SubtractRow(a, b, i, Conj(a(k, i)) / pivot, k, i, last);
  }
}

}  // namespace jax_linalg::JL_ISA
