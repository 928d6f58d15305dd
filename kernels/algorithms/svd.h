// The singular value decomposition A = U Σ Vᴴ: reduction to real bidiagonal form, then QR
// iteration. U and V are products of reflectors and rotations, so they are complete at any rank.
#pragma once

#include "kernels/algorithms/bidiagonal_qr.h"
#include "kernels/algorithms/column_rotations.h"
#include "kernels/algorithms/qr.h"

namespace jax_linalg::JL_ISA {

template <class Element>
struct SvdWork {
  Vector<RealOf<Element>> e;              // min(m, n) - 1
  Vector<Element> left_taus, right_taus;  // min(m, n), and one less
  Vector<Rotation<RealOf<Element>>> left_waiting = {},
                                    right_waiting = {};  // See `ColumnRotations`.
};

// Destroys A. `u` and `vh` are thin or full. The values descend, and do not depend on
// `want_vectors`.
template <class Team, class Element, class Real>
JL_INLINE void Svd(Team team, Matrix<Element> a, Vector<Real> values, bool want_vectors,
                   Matrix<Element> u, Matrix<Element> vh, SvdWork<Element> work) {
  auto failed = ZeroNonFinite(team, a);
  const WorkingScale<Real> scale(team, a);

  // From here on A is tall: the transpose of a wide one is conj(V) Σ Uᵀ.
  const bool wide = a.rows < a.cols;
  const Matrix<Element> left = wide ? vh.Transposed() : u, right = wide ? u : vh.Transposed();
  if (wide) a = a.Transposed();
  const int n = a.cols;

  // A = Q B Pᵀ, by steps of QR on the columns and on the rows in turn.
  const Matrix<Element> rows = a.From(0, 1).Transposed();
  for (int k = 0; k < n; ++k) {
    QrStep(team, a, work.left_taus, k, a.cols);
    if (k + 1 < n) QrStep(team, rows, work.right_taus, k, rows.cols);
  }
  team.ForEach(0, n, [&](int i) { values[i] = Re(a(i, i)); });
  team.ForEach(0, n - 1, [&](int i) { work.e[i] = Re(a(i, i + 1)); });

  const Matrix<Real> x = RealColumns(team, left.Block(0, 0, n, n)), y = RealColumns(team, right);
  if (want_vectors) {
    SetIdentity(team, left);
    SetIdentity(team, right);
  }
  ColumnRotations of_x(team, x, work.left_waiting), of_y(team, y, work.right_waiting);
  failed =
      failed | BidiagonalQr(team, values, work.e, [&](int k, Rotation<Real> l, Rotation<Real> r) {
        if (want_vectors) {
          of_x.Add(k, l);
          of_y.Add(k, r);
        }
      });
  of_x.Finish();
  of_y.Finish();
  if (want_vectors) Assign(team, y, [&](int i, int j) { return TimesSignOf(y(i, j), values[j]); });
  team.ForEach(0, n, [&](int i) { values[i] = Abs(values[i]); });
  Sort<Order::kDescending>(team, values, [&](const RowExchange<Real>& exchange) {
    if (want_vectors) {
      exchange.Apply(team, x.Transposed());
      exchange.Apply(team, y.Transposed());
    }
  });

  scale.Undo(team, AsRow(values));
  Finish(team, AsRow(values), failed);
  if (want_vectors) {
    MultiplyByQ(team, a, work.left_taus, left);
    MultiplyByQ(team, rows, work.right_taus, right.From(1, 0));
    Finish(team, u, failed);
    Finish(team, vh, failed);
  }
}

}  // namespace jax_linalg::JL_ISA
