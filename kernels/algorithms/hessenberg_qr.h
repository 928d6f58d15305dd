// Francis's implicit QR iteration on a Hessenberg matrix (Golub & Van Loan, §7.5): double shifts
// for a real matrix and single shifts for a complex one.
#pragma once

#include "kernels/algorithms/active_block.h"
#include "kernels/algorithms/householder.h"
#include "kernels/algorithms/two_by_two.h"
#include "kernels/algorithms/working_range.h"

namespace jax_linalg::JL_ISA {

// The rows that a bulge spans, which is also the least block that needs iteration.
template <class Element>
inline constexpr int kBulge = kIsComplex<Element> ? 2 : 3;

// Whether h(k + 1, k) may be set to zero. The test is LAPACK's (Ahues & Tisseur), which respects
// small eigenvalues.
template <class Element, class Real = RealOf<Element>>
JL_INLINE MaskOf<Real> IsNegligibleCoupling(Matrix<Element> h, int k) {
  const auto m = TwoByTwo<Element>::Load(h, k);
  const Real b = Abs1(m.b), c = Abs1(m.c), gap = Abs1(m.a - m.d), corner = Abs1(m.d);
  Real local = Abs1(m.a) + corner;
  const Real neighbours =
      (k > 0 ? Abs1(h(k, k - 1)) : Real(0)) + (k + 2 < h.rows ? Abs1(h(k + 2, k + 1)) : Real(0));
  local = Select(local == 0, neighbours, local);
  const Real down = Scale(local).down;  // Or the products could underflow.
  const auto small = c <= local * kEpsilon<Real>;
  const auto harmless = b * (c * down) <= (gap * down) * corner * kEpsilon<Real>;
  return (c <= kNegligible<Real>) | (small & harmless);
}

// A shift as a complex number. For a real matrix its conjugate is the second shift.
template <class Element>
JL_INLINE Complex<RealOf<Element>> FrancisShift(const TwoByTwo<Element>& m) {
  if constexpr (kIsComplex<Element>) {
    return NearerEigenvalue(m);
  } else {
    // Of two real eigenvalues, the nearer one twice: using both can stall.
    const RealEigenvalues values(m);
    return {m.d + Select(values.are_real, values.near, m.HalfGap()),
            Select(values.are_real, Element(0), values.imaginary)};
  }
}

// The first column of the shift polynomial of h[k:, k:], up to a factor.
template <class Element, class Real>
JL_INLINE void StartBulge(Matrix<Element> h, int k, Complex<Real> shift,
                          Element (&x)[kBulge<Element>]) {
  if constexpr (kIsComplex<Element>) {
    x[0] = h(k, k) - shift;
    x[1] = h(k + 1, k);
  } else {
    const Real top = h(k, k) - shift.re;
    const Real down = Scale(Abs(top) + Abs(shift.im) + Abs(h(k + 1, k))).down;
    const Real below = h(k + 1, k) * down;
    x[0] = MulAdd(below, h(k, k + 1), MulAdd(top, top * down, shift.im * (shift.im * down)));
    x[1] = below * (top + (h(k + 1, k + 1) - shift.re));
    x[2] = below * h(k + 2, k + 1);
  }
}

// C ← C H in the first kSize columns, for the reflector with vector (1, v₁, …).
template <int kSize, class Team, class Element>
JL_INLINE void ReflectColumns(Team team, Matrix<Element> c, const Element* v, Element tau) {
  Element vector[kSize], scaled[kSize];
  JL_UNROLL for (int j = 0; j < kSize; ++j) {
    vector[j] = v[j];
    scaled[j] = j == 0 ? tau : tau * Conj(v[j]);
  }
  team.ForEach(0, c.rows, [&](int i) {
    auto row = Tile<Element, 1, kSize>::Load(c.From(i, 0));
    Element sum = row(0, 0);
    JL_UNROLL for (int j = 1; j < kSize; ++j) sum = MulAdd(row(0, j), vector[j], sum);
    row.ForEachIndex([&](int, int j) { row(0, j) = MulSub(sum, scaled[j], row(0, j)); });
    row.Store(c.From(i, 0));
  });
}

// Moves each lane's bulge from column k - 1 to column k, or starts it. Rows before `top` and
// columns from `right` on are left out of date.
template <int kSize, class Team, class Element, class Block, class Real>
JL_INLINE void ChaseBulge(Team team, Matrix<Element> h, Matrix<Element> z, int k,
                          const Block& block, Complex<Real> shift, int top, int right) {
  const MaskOf<Real> starts = block.first == k, chases = (block.first < k) & (block.last > k);
  Element x[kBulge<Element>] = {};
  if constexpr (kSize == kBulge<Element>) {
    if (team.Any(starts)) StartBulge(h, k, shift, x);
  }
  JL_UNROLL for (int i = 0; i < kSize; ++i) {
    // Adding zero keeps the sign of a zero, which other lanes can change, out of the reflector.
    x[i] = Select(starts, x[i], k > 0 ? Select(chases, h(k + i, k - 1), Element(0)) : Element(0)) +
           Element(0);
  }
  const Element tau = MakeReflector(SoloTeam<0>(), Vector<Element>{x, kSize, 1});
  if (k > 0) {
    team.Once([&] {
      JL_UNROLL for (int i = 0; i < kSize; ++i) h(k + i, k - 1) =
          Select(chases, i == 0 ? x[0] : Element(0), h(k + i, k - 1));
    });
  }
  Element conjugate[kSize];
  JL_UNROLL for (int i = 0; i < kSize; ++i) conjugate[i] = Conj(x[i]);
  ReflectColumns<kSize>(team, h.Block(k, k, kSize, right - k).Transposed(), conjugate, Conj(tau));
  ReflectColumns<kSize>(team, h.Block(top, k, Min(k + kSize + 1, h.rows) - top, kSize), x, tau);
  ReflectColumns<kSize>(team, z.From(0, k), x, tau);
}

// H ← Gᴴ H G and Z ← Z G, until H is triangular, but for 2 × 2 blocks if it is real. H is in the
// working range, and Z may have no rows. Without `whole`, only the diagonal blocks are right, and
// they have the same bits. Returns which matrices did not converge.
template <class Team, class Element>
JL_INLINE MaskOf<Element> HessenbergQr(Team team, Matrix<Element> h, Matrix<Element> z,
                                       bool whole) {
  using Real = RealOf<Element>;
  const int n = h.rows;
  Stalls<Real> stalls;
  Real next_exception = 0;
  for (int sweep = 0, end = n - 1;; ++sweep) {
    stalls.ForEachStuck(team, end, [&](int k, MaskOf<Real> stuck) {
      const auto small = Abs1(h(k + 1, k)) <= kEpsilon<Real> * kWorkingNorm<Real>;
      h(k + 1, k) = Select(stuck & small, Element(0), h(k + 1, k));
    });
    ActiveBlock<Real, kBulge<Element>> block;
    for (int k = 0; k < end; ++k) {
      const auto negligible = IsNegligibleCoupling(h, k) & (stalls.last_row > k);
      team.Once([&] { h(k + 1, k) = Select(negligible, Element(0), h(k + 1, k)); });
      block.Extend(team, k, !IsZero(h(k + 1, k)));
    }
    end = block.end;
    if (end == 0 || sweep == MostSweeps(n)) return block.Exists();
    stalls.Record(block);

    const int begin = block.Begin(team);
    TwoByTwo<Element> corner = {Element(0), Element(0), Element(0), Element(0)};
    Real size = 0;  // Of the last two subdiagonal entries.
    for (int k = end - 1; k >= begin; --k) {
      const auto ends = block.last == k + 1;
      if (!team.Any(ends)) continue;
      const auto m = TwoByTwo<Element>::Load(h, k);
      corner = {Select(ends, m.a, corner.a), Select(ends, m.b, corner.b),
                Select(ends, m.c, corner.c), Select(ends, m.d, corner.d)};
      size = Select(ends, Abs1(m.c) + (k > 0 ? Abs1(h(k, k - 1)) : Real(0)), size);
    }
    Complex<Real> shift = FrancisShift(corner);

    // After every ten fruitless sweeps, Wilkinson's exceptional shift breaks whatever symmetry
    // holds the iteration still. It moves a little each time, so that it cannot become part of a
    // cycle.
    const auto exceptional = (stalls.count == next_exception) & (stalls.count > 0);
    next_exception = Select(exceptional | (stalls.count == 0), stalls.count + 10, next_exception);
    if (team.Any(exceptional)) {
      const Complex<Real> direction(Real(7.5) / stalls.count, Real(0.66));
      shift =
          Select(exceptional, Complex<Real>(Re(corner.d), Im(corner.d)) + direction * size, shift);
    }

    const int top = whole ? 0 : begin, right = whole ? n : end + 1;
    for (int k = begin; k + kBulge<Element> <= end + 1; ++k) {
      ChaseBulge<kBulge<Element>>(team, h, z, k, block, shift, top, right);
    }
    if constexpr (!kIsComplex<Element>)
      ChaseBulge<2>(team, h, z, end - 1, block, shift, top, right);
  }
}

}  // namespace jax_linalg::JL_ISA
