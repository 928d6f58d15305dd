// Balancing before an eigenvalue computation, as in LAPACK's xGEBAL: a permutation that isolates
// eigenvalues, and a diagonal scaling (Parlett & Reinsch; James, Langou & Lowery).
#pragma once

#include "kernels/algorithms/elementwise.h"
#include "kernels/algorithms/pivoting.h"

namespace jax_linalg::JL_ISA {

// Rows [begin, end) of each lane. Outside them the matrix is already triangular.
template <class Real>
struct Core {
  Real begin, end;

  JL_INLINE MaskOf<Real> Contains(int i) const { return (begin <= i) & (end > i); }
  template <class Team>
  JL_INLINE bool IsPermuted(Team team, int n) const {
    return team.Any(end - begin < n);
  }
};

// Moves to the front, one by one, the columns before `end` that are zero off the diagonal in the
// rows that remain. Returns how many there were. `entries` is scratch.
template <class Team, class Element, class Real>
JL_INLINE Real IsolateColumns(Team team, Matrix<Element> a, Vector<Real> order, Real end,
                              Vector<Real> entries) {
  const int n = a.rows;
  const auto one_if_nonzero = [&](int i, int j) {
    return Select(IsZero(a(i, j)), Real(0), Real(1));
  };
  // How many each column has off the diagonal, in the rows that remain.
  team.ForEach(0, n, [&](int j) {
    Real sum = -one_if_nonzero(j, j);
    for (int i = 0; i < n; ++i) sum = sum + one_if_nonzero(i, j);
    entries[j] = sum;
  });
  Real count = 0;
  for (int k = 0; k < n; ++k) {
    Real partner = k;
    MaskOf<Real> found{};
    for (int j = n - 1; j >= k; --j) {
      const auto isolated = (count == k) & (end > j) & (entries[j] == 0);
      partner = Select(isolated, Real(j), partner);
      found = found | isolated;
    }
    if (!team.Any(found)) break;
    if (team.Any(partner != k)) {
      const RowExchange exchange(k, n, partner);
      exchange.Apply(team, a);
      exchange.Apply(team, a.Transposed());
      exchange.Apply(team, AsColumn(order));
      exchange.Apply(team, AsColumn(entries));
    }
    team.ForEach(k + 1, n, [&](int j) { entries[j] = entries[j] - one_if_nonzero(k, j); });
    count = Select(found, count + 1, count);
  }
  return count;
}

// A ← A[order, order], so that a permuted triangular matrix gives up its eigenvalues exactly.
template <class Team, class Element, class Real>
JL_INLINE Core<Real> Isolate(Team team, Matrix<Element> a, Vector<Real> order,
                             Vector<Element> work) {
  SetToIndices(team, order);
  const Real n = a.rows;
  const Real end =
      n - IsolateColumns(team, a.Transposed().Reversed(), order.Reversed(), n, RealParts(work));
  if (!team.Any(end > 0)) return {0, 0};
  return {IsolateColumns(team, a, order, end, RealParts(work)), end};
}

// A ← D⁻¹ A D, with powers of two in `d` that even out the norms of each row and its column.
template <class Team, class Element, class Real>
JL_INLINE void Equilibrate(Team team, Matrix<Element> a, Core<Real> core, Vector<Real> d,
                           Vector<Element> work) {
  constexpr int kMostPasses = 100;
  const Real most = Sqrt(Real(Limits<Real>::max())), roomy = Limits<Real>::max() / 4;
  const auto norm_in_core = [&](Vector<Element> x) {
    team.ForEach(0, x.size, [&](int j) { work[j] = Select(core.Contains(j), x[j], Element(0)); });
    return Norm(work);
  };
  team.ForEach(0, d.size, [&](int i) { d[i] = 1; });
  bool changed = true;
  for (int pass = 0; changed && pass < kMostPasses; ++pass) {
    changed = false;
    for (int i = 0; i < a.rows; ++i) {
      if (!team.Any(core.Contains(i))) continue;
      const Real column = norm_in_core(a.Column(i)), row = norm_in_core(a.Row(i));
      const Scale factor(Sqrt(row + row) / Sqrt(column));
      const Real total = d[i] * factor.up;
      auto helps = core.Contains(i) & (column > 0) & (row > 0) & (total < most) &
                   (total * most > 1) &
                   (column * factor.up + row * factor.down < (column + row) * Real(0.95));
      if (!team.Any(helps)) continue;
      helps = helps & (LargestPart(a.Column(i)) * factor.up < roomy) &
              (LargestPart(a.Row(i)) * factor.down < roomy);
      const Real up = Select(helps, factor.up, Real(1)), down = InvertPowerOfTwo(up);
      team.ForEach(0, a.rows, [&](int j) {
        if (j == i) {
          d[i] = d[i] * up;
        } else {
          a(j, i) = a(j, i) * up;
          a(i, j) = a(i, j) * down;
        }
      });
      changed |= team.Any(helps);
    }
  }
}

}  // namespace jax_linalg::JL_ISA
