// Turning a graded Hermitian matrix so that its large entries come first. The reduction starts at
// the top and the iteration deflates at the bottom; in that direction, and only in that, both keep
// the small eigenvalues accurate (Parlett, The Symmetric Eigenvalue Problem, §8.13).
#pragma once

#include "kernels/algorithms/tridiagonal_qr.h"

namespace jax_linalg::JL_ISA {

// By how many powers of two the entries grow down the diagonal, leaving out the jumps between
// blocks that nothing couples. Reads the lower triangle.
template <class Element, class Real = RealOf<Element>>
JL_INLINE Real Growth(Matrix<Element> a) {
  Real growth = 0, above = 0, last_exponent = 0;
  for (int i = 0; i < a.rows; ++i) {
    const Real below = i + 1 < a.rows ? Abs1(a(i + 1, i)) : Real(0);
    const Real exponent = ExponentOf(above + Abs(Re(a(i, i))) + below);
    growth = growth + Select(above > 0, exponent - last_exponent, Real(0));
    above = below;
    last_exponent = exponent;
  }
  return growth;
}

// Reverses the order of the rows and of the columns, in the lower triangle of Hermitian A.
template <class Team, class Element>
JL_INLINE void ReverseHermitian(Team team, Matrix<Element> a, MaskOf<Element> wanted) {
  if (!team.Any(wanted)) return;
  const int last = a.rows - 1;
  team.ForEach(0, a.rows, [&](int i) {
    for (int j = 0; j <= i; ++j) {
      if (i + j < last) SwapWhere(wanted, a(i, j), a(last - j, last - i));
    }
  });
  if constexpr (kIsComplex<Element>) {
    team.ForEach(1, a.rows, [&](int i) {
      for (int j = 0; j < i; ++j) a(i, j) = Select(wanted, Conj(a(i, j)), a(i, j));
    });
  }
}

template <class Team, class Element>
JL_INLINE void ReverseRows(Team team, Matrix<Element> a, MaskOf<Element> wanted) {
  if (!team.Any(wanted)) return;
  team.ForEach(0, a.cols, [&](int j) {
    for (int i = 0; i < a.rows / 2; ++i) SwapWhere(wanted, a(i, j), a(a.rows - 1 - i, j));
  });
}

// Reverses each unreduced block of tridiagonal T that ends much larger than it starts, which is
// LAPACK's choice between QL and QR. T is in the lower triangle of `t`, which stays as it is, and
// in `d` and `e`. Returns whether anything moved; if so, row i is now the old row source[i].
template <class Team, class Element, class Real>
JL_INLINE bool ReverseGrowingBlocks(Team team, Matrix<Element> t, Vector<Real> d, Vector<Real> e,
                                    Vector<Real> source) {
  const int n = d.size;
  // Calls visit(i, whether a growing block ends at row i, the first row of i's block).
  const auto scan = [&](const auto& visit) {
    Real first = 0, first_size = 0, above = 0;
    for (int i = 0; i < n; ++i) {
      const Real below =
          i + 1 < n ? Select(IsCoupling(e[i], d[i], d[i + 1]), Abs(e[i]), Real(0)) : Real(0);
      const Real size = above + Abs(d[i]) + below;
      first = Select(above == 0, Real(i), first);
      first_size = Select(above == 0, size, first_size);
      visit(i, (below == 0) & (size > 4 * first_size), first);
      above = below;
    }
  };
  MaskOf<Real> any_grows{};
  scan([&](int, MaskOf<Real> ends_growing, Real) { any_grows = any_grows | ends_growing; });
  if (!team.Any(any_grows)) return false;

  team.Once([&] {
    scan([&](int last, MaskOf<Real> ends_growing, Real first) {
      source[last] = last;
      for (int i = 0; i <= last; ++i)
        source[i] = Select(ends_growing & (first <= i), first + (last - i), source[i]);
    });
  });
  team.ForEach(0, n, [&](int i) {
    for (int j = 0; j < n; ++j) d[i] = Select(source[i] == j, Re(t(j, j)), d[i]);
    if (i + 1 == n) return;
    const Real step = source[i + 1] - source[i];  // 1 or -1 within a block, and more between two.
    e[i] = Select(step == 1, e[i], Real(0));
    for (int j = 1; j < n; ++j)
      e[i] = Select((step == -1) & (source[i] == j), Re(t(j, j - 1)), e[i]);
  });
  return true;
}

}  // namespace jax_linalg::JL_ISA
