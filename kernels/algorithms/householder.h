// Householder reflectors H = I - τ v vᴴ in LAPACK's conventions: v₀ = 1 is not stored, Hᴴ x is
// real, and τ = 0 stands for the identity. Reflector k of a product Q = H₀ H₁ … lies in column k
// of a matrix, below the diagonal.
#pragma once

#include "kernels/algorithms/elementwise.h"
#include "kernels/algorithms/team.h"
#include "kernels/algorithms/tile.h"

namespace jax_linalg::JL_ISA {

// Finds H with Hᴴ x = β e₀, overwrites x with (β, v₁, v₂, …) and returns τ.
template <class Team, class Element>
JL_INLINE Element MakeReflector(Team team, Vector<Element> x) {
  using Real = RealOf<Element>;
  if (!kIsComplex<Element> && x.size == 1) return Element(0);
  const Element head = x[0];
  const Vector<Element> tail = x.From(1);
  const Real largest = LargestPart(tail);
  const Scale scale(Max(AbsMax(head), largest));
  const Real squares = ScaledSumOfSquares(tail, scale.down);
  // `squares` alone would miss a tail that underflows, and `largest` alone a NaN.
  const auto identity = largest + squares + Abs(Im(head)) == 0;

  const Element alpha = head * scale.down;
  const Real beta = -CopySign(Sqrt(AddSquare(alpha, squares)), Re(alpha));
  const Element gap = Select(identity, Element(1), alpha - Element(beta));
  Element inverse_gap;
  if constexpr (kIsComplex<Element>)
    inverse_gap = Conj(gap) / AddSquare(gap, 0);
  else
    inverse_gap = 1 / gap;

  // v = x / (α - β) and τ = (β - α) / β
  team.ForEach(0, tail.size, [&](int i) { tail[i] = (tail[i] * scale.down) * inverse_gap; });
  team.Once([&] { x[0] = Select(identity, head, Element(beta * scale.up)); });
  return Select(identity, Element(0), -gap / beta);
}

// Whether Q or Qᴴ is applied.
enum class Apply { kPlain, kAdjoint };

// C ← Q C or Qᴴ C for the kSize reflectors in the leading columns of `v`, in two passes over C.
//
// The result is C - V W. Row p of W is τₚ vₚᴴ times C as the reflectors applied before have left
// it, and the inner products between reflectors account for those (the compact WY form).
template <int kSize, Apply kApply, class Team, class Element>
JL_INLINE void ApplyPanel(Team team, Matrix<Element> v, Vector<Element> taus, Matrix<Element> c) {
  // Completes the wanted entries of Vᴴ X in a tile that starts as the leading rows of X.
  const auto project = [&](auto& tile, const auto& x, const auto& wanted) {
    tile.ForEachIndex([&](int p, int j) {
      JL_UNROLL for (int i = 1; i < kSize; ++i) {
        if (i > p && wanted(p, j)) tile(p, j) = MulAdd(Conj(v(i, p)), x(i, j), tile(p, j));
      }
    });
    for (int i = kSize; i < v.rows; ++i) {
      tile.ForEachIndex([&](int p, int j) {
        if (wanted(p, j)) tile(p, j) = MulAdd(Conj(v(i, p)), x(i, j), tile(p, j));
      });
    }
  };

  // gram(p, q) = vₚᴴ v_q for q < p
  Tile<Element, kSize, kSize> gram;
  if constexpr (kSize > 1) {
    gram.ForEachIndex([&](int p, int q) { gram(p, q) = q < p ? v(p, q) : Element(0); });
    project(gram, v, [](int p, int q) { return q < p; });
  }

  team.ForEachStrip(kStrip<Team, Element, kSize>, 0, c.cols, [&](int col, auto width) {
    const Matrix<Element> strip = c.From(0, col);
    auto w = Tile<Element, kSize, width>::Load(strip);
    project(w, strip, [](int, int) { return true; });

    w.ForEachIndex([&](int step, int j) {
      const int p = kApply == Apply::kAdjoint ? step : kSize - 1 - step;
      JL_UNROLL for (int q = 0; q < kSize; ++q) {
        if (kApply == Apply::kAdjoint && q < p) w(p, j) = MulSub(gram(p, q), w(q, j), w(p, j));
        if (kApply == Apply::kPlain && q > p) w(p, j) = MulSub(Conj(gram(q, p)), w(q, j), w(p, j));
      }
      // The identity must not turn an infinity into NaN.
      const Element tau = kApply == Apply::kAdjoint ? Conj(taus[p]) : taus[p];
      w(p, j) = Select(IsZero(tau), Element(0), tau * w(p, j));
    });

    const auto update_row = [&](int i, int reflectors, auto row) {
      JL_UNROLL for (int p = 0; p < kSize; ++p) {
        if (p >= reflectors) break;
        row.ForEachIndex([&](int, int j) { row(0, j) = MulSub(v(i, p), w(p, j), row(0, j)); });
      }
      row.Store(strip.From(i, 0));
    };
    using Row = Tile<Element, 1, width>;
    JL_UNROLL for (int i = 0; i < kSize; ++i) {
      Row row;
      row.ForEachIndex([&](int, int j) { row(0, j) = strip(i, j) - w(i, j); });
      update_row(i, i, row);
    }
    for (int i = kSize; i < v.rows; ++i) update_row(i, kSize, Row::Load(strip.From(i, 0)));
  });
}

// `ApplyPanel` for a full panel, compiled once.
template <Apply kApply, class Team, class Element>
JL_ROUTINE void ApplyFullPanel(Team team, const Matrix<Element>& v, const Vector<Element>& taus,
                               const Matrix<Element>& c) {
  ApplyPanel<kPanel<Team, Element>, kApply>(team, v, taus, c);
}

// C ← H C, for the reflector with the given τ whose vector is `v`. Pass conj(τ) for Hᴴ.
template <class Team, class Element>
JL_INLINE void Reflect(Team team, Vector<Element> v, Element tau, Matrix<Element> c) {
  ApplyPanel<1, Apply::kPlain>(team, AsColumn(v), Vector<Element>{&tau, 1, 1}, c);
}

// Whether to leave out the trailing zeros of reflectors, which makes a matrix that is nearly in its
// final form cheap. The sign of a zero in the result then depends on the other lanes.
enum class Zeros { kKeep, kSkip };

// How many leading rows of the reflectors in the columns of `v` have to be applied.
template <class Team, class Element>
JL_INLINE int RowsToApply(Team team, Matrix<Element> v, Zeros zeros) {
  if (zeros == Zeros::kKeep) return v.rows;
  for (int rows = v.rows; rows > v.cols; --rows) {
    MaskOf<Element> nonzero{};
    for (int j = 0; j < v.cols; ++j) nonzero = nonzero | !IsZero(v(rows - 1, j));
    if (team.Any(nonzero)) return rows;
  }
  return v.cols;
}

// C ← Qᴴ C
template <class Team, class Element>
JL_INLINE void MultiplyByAdjointQ(Team team, Matrix<Element> v, Vector<Element> taus,
                                  Matrix<Element> c) {
  constexpr int kWidth = kPanel<Team, Element>;
  int k = 0;
  for (; k + kWidth <= taus.size; k += kWidth) {
    ApplyFullPanel<Apply::kAdjoint>(team, v.From(k, k), taus.From(k), c.From(k, 0));
  }
  for (; k < taus.size; ++k) Reflect(team, v.Column(k).From(k), Conj(taus[k]), c.From(k, 0));
}

// C ← Q C. If C is `upper_triangular`, reflector k leaves its first k columns alone.
template <class Team, class Element>
JL_INLINE void MultiplyByQ(Team team, Matrix<Element> v, Vector<Element> taus, Matrix<Element> c,
                           bool upper_triangular = false, Zeros zeros = Zeros::kKeep) {
  constexpr int kWidth = kPanel<Team, Element>;
  const auto target = [&](int k) { return c.From(k, upper_triangular ? k : 0); };
  int k = taus.size;
  while (k % kWidth != 0) {
    --k;
    Reflect(team, v.Column(k).From(k), taus[k], target(k));
  }
  while (k > 0) {
    k -= kWidth;
    const int rows = RowsToApply(team, v.Block(k, k, v.rows - k, kWidth), zeros);
    ApplyFullPanel<Apply::kPlain>(team, v.Block(k, k, rows, kWidth), taus.From(k), target(k));
  }
}

// Writes the leading columns of Q to `q`, which has at least one for each reflector.
template <class Team, class Element>
JL_INLINE void FormQ(Team team, Matrix<Element> v, Vector<Element> taus, Matrix<Element> q) {
  SetIdentity(team, q);
  MultiplyByQ(team, v, taus, q, /*upper_triangular=*/true);
}

}  // namespace jax_linalg::JL_ISA
