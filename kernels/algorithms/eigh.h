// The Hermitian eigenproblem A = V Λ Vᴴ: reduction to tridiagonal form, then QR iteration.
#pragma once

#include "kernels/algorithms/pivoting.h"
#include "kernels/algorithms/tridiagonal.h"
#include "kernels/algorithms/tridiagonal_qr.h"

namespace jax_linalg::JL_ISA {

template <class Element>
struct EighWork {
  Vector<RealOf<Element>> e;  // n - 1
  Vector<Element> taus;       // n - 1
  Matrix<Element> rows;       // 2 × n
};

// Destroys the lower triangle of A. The eigenvalues ascend, and do not depend on `want_vectors`.
template <class Team, class Element, class Real>
JL_INLINE void Eigh(Team team, Matrix<Element> a, Vector<Real> values, bool want_vectors,
                    Matrix<Element> vectors, EighWork<Element> work) {
  MakeDiagonalReal(team, a);
  auto failed = ZeroNonFinite(team, a, Part::kLower);
  const WorkingScale<Real> scale(team, a, Part::kLower);
  Tridiagonalise(team, a, values, work.e, work.taus, work.rows);

  const Matrix<Real> z = RealColumns(team, vectors);  // The eigenvectors of T.
  if (want_vectors) SetIdentity(team, vectors);
  failed = failed | TridiagonalQr(team, values, work.e, [&](int k, Rotation<Real> rotation) {
             if (want_vectors) rotation.ApplyToColumns(team, z, k);
           });
  Sort<Order::kAscending>(team, values, [&](const RowExchange<Real>& exchange) {
    if (want_vectors) exchange.Apply(team, z.Transposed());
  });

  scale.Undo(team, AsRow(values));
  Finish(team, AsRow(values), failed);
  if (want_vectors) {
    MultiplyByQ(team, a.From(1, 0), work.taus, vectors.From(1, 0));
    Finish(team, vectors, failed);
  }
}

}  // namespace jax_linalg::JL_ISA
