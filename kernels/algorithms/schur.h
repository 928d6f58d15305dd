// The Schur decomposition A = Z T Zᴴ. For real A, T keeps a 2 × 2 block for each complex pair.
#pragma once

#include "kernels/algorithms/balance.h"
#include "kernels/algorithms/hessenberg.h"
#include "kernels/algorithms/hessenberg_qr.h"

namespace jax_linalg::JL_ISA {

template <class Element>
struct SchurWork {
  Vector<Element> taus;           // n - 1
  Vector<Element> row;            // n
  Vector<RealOf<Element>> order;  // n
};

// The iteration for a matrix in the working range; see `HessenbergQr` for the arguments.
template <class Team, class Element>
JL_ROUTINE MaskOf<Element> Triangularise(Team team, const Matrix<Element>& a,
                                         const Matrix<Element>& z, bool whole,
                                         const SchurWork<Element>& work) {
  Hessenberg(team, a, work.taus, work.row, Zeros::kSkip);
  if (z.rows > 0) {
    SetIdentity(team, z);
    MultiplyByQ(team, a.From(1, 0), work.taus, z.From(1, 1), /*upper_triangular=*/true,
                Zeros::kSkip);
  }
  ZeroBelowDiagonal(team, a.From(1, 0));
  return HessenbergQr(team, a, z, whole);
}

// Brings the 2 × 2 blocks of a real T to standard form.
template <class Team, class Element>
JL_INLINE void StandardiseBlocks(Team team, Matrix<Element> t, Matrix<Element> z) {
  if constexpr (!kIsComplex<Element>) {
    for (int k = 0; k + 1 < t.rows; ++k) {
      if (!team.Any(t(k + 1, k) != 0)) continue;
      auto block = TwoByTwo<Element>::Load(t, k);
      const Rotation<Element> rotation = Standardise(block);
      team.Once([&] { block.Store(t, k); });
      rotation.ApplyAroundBlock(team, t, k);
      rotation.ApplyToColumns(team, z, k);
    }
  }
}

// Overwrites A with T, which does not depend on whether Z has any rows.
template <class Team, class Element>
JL_INLINE void Schur(Team team, Matrix<Element> a, Matrix<Element> z, SchurWork<Element> work) {
  using Real = RealOf<Element>;
  auto failed = ZeroNonFinite(team, a);
  const Core<Real> core = Isolate(team, a, work.order, work.row);
  const WorkingScale<Real> scale(team, a);
  failed = failed | Triangularise(team, a, z, /*whole=*/true, work);
  StandardiseBlocks(team, a, z);
  scale.Undo(team, a);
  // The entry above a block's diagonal may just have underflowed, which makes its eigenvalues real.
  // Standardising again leaves every other block as it is.
  MaskOf<Real> lopsided{};
  for (int k = 0; k + 1 < a.rows; ++k)
    lopsided = lopsided | (IsZero(a(k, k + 1)) & !IsZero(a(k + 1, k)));
  if (team.Any(lopsided)) StandardiseBlocks(team, a, z);
  if (z.rows > 0 && core.IsPermuted(team, a.rows)) {
    Sort<Order::kAscending>(team, work.order,
                            [&](const RowExchange<Real>& exchange) { exchange.Apply(team, z); });
  }
  Finish(team, a, failed);
  Finish(team, z, failed);
}

}  // namespace jax_linalg::JL_ISA
