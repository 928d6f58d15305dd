// Plane rotations (Golub & Van Loan, §5.1.8).
#pragma once

#include "kernels/algorithms/control.h"
#include "kernels/algorithms/matrix.h"
#include "kernels/algorithms/scaling.h"

namespace jax_linalg::JL_ISA {

// Maps (x, y) to (c x + s y, c y - conj(s) x).
template <class Sine>
struct Rotation {
  RealOf<Sine> c;
  Sine s;

  template <class Element>
  JL_INLINE void Turn(Element& x, Element& y) const {
    const Element first = x, second = y;
    x = MulAdd(s, second, c * first);
    y = MulSub(Conj(s), first, c * second);
  }

  template <class Team, class Element>
  JL_INLINE void Apply(Team team, Vector<Element> x, Vector<Element> y) const {
    const Rotation by = *this;  // A copy cannot be aliased by the stores.
    team.ForEach(0, x.size, [&](int i) { by.Turn(x[i], y[i]); });
  }

  // On columns k and k + 1.
  template <class Team, class Element>
  JL_INLINE void ApplyToColumns(Team team, Matrix<Element> a, int k) const {
    Apply(team, a.Column(k), a.Column(k + 1));
  }

  // T ← Gᴴ T G for quasi-triangular T, but for the 2 × 2 block at (k, k), which the caller sets.
  template <class Team, class Element>
  JL_INLINE void ApplyAroundBlock(Team team, Matrix<Element> t, int k) const {
    ApplyToColumns(team, t.Block(0, 0, k, t.cols), k);
    Rotation{c, Conj(s)}.Apply(team, t.Row(k).From(k + 2), t.Row(k + 1).From(k + 2));
  }
};

// The rotation that maps (x, y) to (r, 0), for numbers whose squares do not overflow.
//
// For y = 0 it is exactly the identity, so a lane with no bulge to chase needs no mask.
template <class Real>
struct Givens : Rotation<Real> {
  Real r;

  JL_INLINE Givens(Real x, Real y) {
    const auto too_small = !Set(x, y) & (y != 0);
    // A branch, because scaling every time would lengthen the chain that a sweep waits for.
    IfAnyLane(too_small, [&] {
      const Real factor = Select(too_small, Scale(Max(Abs(x), Abs(y))).down, Real(1));
      Set(x * factor, y * factor);
      r = r * InvertPowerOfTwo(factor);
    });
  }

 private:
  // Returns where the squares were large enough. Elsewhere it sets the identity.
  JL_INLINE MaskOf<Real> Set(Real x, Real y) {
    const Real square = MulAdd(x, x, y * y), length = Sqrt(square);
    const auto usable = square > 8 * kTiny<Real> / kEpsilon<Real>;
    this->c = Select(usable, Abs(x) / length, Real(1));
    this->s = Select(usable, TimesSignOf(y, x) / length, Real(0));
    r = Select(usable, TimesSignOf(length, x), x);
    return usable;
  }
};

}  // namespace jax_linalg::JL_ISA
