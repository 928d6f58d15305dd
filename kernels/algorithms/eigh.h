// The Hermitian eigenproblem A = V Λ Vᴴ: reduction to tridiagonal form, then QR iteration.
#pragma once

#include "kernels/algorithms/column_rotations.h"
#include "kernels/algorithms/grading.h"
#include "kernels/algorithms/pivoting.h"
#include "kernels/algorithms/tridiagonal.h"
#include "kernels/algorithms/tridiagonal_qr.h"

namespace jax_linalg::JL_ISA {

template <class Element>
struct EighWork {
  Vector<RealOf<Element>> e;                       // n - 1
  Vector<Element> taus;                            // n - 1
  Matrix<Element> rows;                            // 2 × n
  Vector<Rotation<RealOf<Element>>> waiting = {};  // See `ColumnRotations`.
};

// Reads one triangle of A and destroys the lower. The eigenvalues ascend, and do not depend on
// `want_vectors`.
template <class Team, class Element, class Real>
JL_INLINE void Eigh(Team team, Matrix<Element> a, bool lower, Vector<Real> values,
                    bool want_vectors, Matrix<Element> vectors, EighWork<Element> work) {
  if (!lower) {
    team.ForEach(1, a.rows, [&](int i) {
      for (int j = 0; j < i; ++j) a(i, j) = Conj(a(j, i));
    });
  }
  MakeDiagonalReal(team, a);
  auto failed = ZeroNonFinite(team, a, Part::kLower);
  const WorkingScale<Real> scale(team, a, Part::kLower);

  // Without a clear grading we start where LAPACK does, which for an upper triangle is the end.
  const bool has_direction = a.rows > 2;
  const auto reversed = has_direction ? Growth(a) > (lower ? 2 : -3) : MaskOf<Real>{};
  ReverseHermitian(team, a, reversed);
  Tridiagonalise(team, a, values, work.e, work.taus, work.rows);
  const Vector<Real> source = RealParts(work.rows.Row(0));
  const bool moved = has_direction && ReverseGrowingBlocks(team, a, values, work.e, source);

  const Matrix<Real> z = RealColumns(team, vectors);  // The eigenvectors of T.
  if (want_vectors && moved) {
    Assign(team, vectors,
           [&](int i, int j) { return Element(Select(source[j] == i, Real(1), Real(0))); });
  } else if (want_vectors) {
    SetIdentity(team, vectors);
  }
  ColumnRotations rotations(team, z, work.waiting);
  failed = failed | TridiagonalQr(team, values, work.e, [&](int k, Rotation<Real> rotation) {
             if (want_vectors) rotations.Add(k, rotation);
           });
  rotations.Finish();
  Sort<Order::kAscending>(team, values, [&](const RowExchange<Real>& exchange) {
    if (want_vectors) exchange.Apply(team, z.Transposed());
  });

  scale.Undo(team, AsRow(values));
  Finish(team, AsRow(values), failed);
  if (want_vectors) {
    MultiplyByQ(team, a.From(1, 0), work.taus, vectors.From(1, 0));
    ReverseRows(team, vectors, reversed);
    Finish(team, vectors, failed);
  }
}

}  // namespace jax_linalg::JL_ISA
