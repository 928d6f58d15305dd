// Eigenvalues and the real Schur form of a 2 × 2 matrix, at any scale.
#pragma once

#include "kernels/algorithms/rotation.h"
#include "kernels/algorithms/scaling.h"

namespace jax_linalg::JL_ISA {

// [a b; c d]
template <class Element>
struct TwoByTwo {
  Element a, b, c, d;

  JL_INLINE static TwoByTwo Load(Matrix<Element> m, int k) {
    return {m(k, k), m(k, k + 1), m(k + 1, k), m(k + 1, k + 1)};
  }
  JL_INLINE void Store(Matrix<Element> m, int k) const {
    m(k, k) = a;
    m(k, k + 1) = b;
    m(k + 1, k) = c;
    m(k + 1, k + 1) = d;
  }

  JL_INLINE Element HalfGap() const { return a * RealOf<Element>(0.5) - d * RealOf<Element>(0.5); }
};

// √|b c|, the imaginary part of the eigenvalues of a real block in standard form.
template <class Element>
JL_INLINE RealOf<Element> GeometricCoupling(const TwoByTwo<Element>& m) {
  return Sqrt(Abs1(m.b)) * Sqrt(Abs1(m.c));
}

// The eigenvalues of a real matrix: d + far and d + near, or (a + d)/2 ± i imaginary.
template <class Real>
struct RealEigenvalues {
  MaskOf<Real> are_real;
  Real far, near, imaginary;

  JL_INLINE explicit RealEigenvalues(const TwoByTwo<Real>& m) {
    const Scale scale(Max(Abs(m.HalfGap()), GeometricCoupling(m)));
    const Real p = m.HalfGap() * scale.down;
    const Real product =
        Select((m.b == 0) | (m.c == 0), Real(0), (m.b * scale.down) * (m.c * scale.down));
    const Real discriminant = MulAdd(p, p, product), root = Sqrt(Abs(discriminant));
    const Real sum = p + TimesSignOf(root, p);
    are_real = discriminant >= 0;
    far = sum * scale.up;
    near = Select(sum == 0, Real(0), -product / sum) * scale.up;
    imaginary = root * scale.up;
  }
};

// The eigenvalue of a complex matrix that is closer to d.
template <class Real>
JL_INLINE Complex<Real> NearerEigenvalue(const TwoByTwo<Complex<Real>>& m) {
  const Scale scale(Max(AbsMax(m.HalfGap()), GeometricCoupling(m)));
  const Complex<Real> p = m.HalfGap() * scale.down;
  const Complex<Real> product =
      Select(IsZero(m.b) | IsZero(m.c), Complex<Real>(0), (m.b * scale.down) * (m.c * scale.down));
  const Complex<Real> root = PrincipalRoot(MulAdd(p, p, product));
  const Complex<Real> sum = p + Select(Re(Conj(p) * root) < 0, -root, root);
  return m.d - Select(IsZero(sum), Complex<Real>(0), Divide(product, sum)) * scale.up;
}

// Brings a real matrix to LAPACK's standard form, M ← Gᵀ M G, and returns G. The form is
// triangular if the eigenvalues are real, and otherwise has a = d and b c < 0.
template <class Real>
JL_INLINE Rotation<Real> Standardise(TwoByTwo<Real>& m) {
  // For complex eigenvalues, rotate by θ with tan 2θ = (d - a) / (b + c), to equalise the diagonal.
  const Real p = m.HalfGap(), q = m.b * Real(0.5) + m.c * Real(0.5), length = Hypot(p, q);
  const auto equalise = !RealEigenvalues(m).are_real & (m.a != m.d) & (length > 0);
  const Real cosine = Sqrt(Real(0.5) + Real(0.5) * (Abs(q) / length));
  const Rotation<Real> first = {
      Select(equalise, cosine, Real(1)),
      Select(equalise, -TimesSignOf(p / length, q) / (cosine + cosine), Real(0))};
  // The off-diagonal entries gain alike, since b - c is invariant. This form keeps the smaller one
  // accurate: the gain is ±(length - |q|), without its cancellation.
  const Real gain = Select(equalise, TimesSignOf(p * (p / (length + Abs(q))), q), Real(0));
  const Real mean = m.d + p;
  m = {Select(equalise, mean, m.a), m.b + gain, m.c + gain, Select(equalise, mean, m.d)};

  // For real ones, which rounding may have made them by now, rotate an eigenvector to the front.
  const RealEigenvalues values(m);
  const auto split = (m.c != 0) & values.are_real;
  const Real norm = Hypot(values.far, m.c);
  const Rotation<Real> second = {Select(split, values.far / norm, Real(1)),
                                 Select(split, m.c / norm, Real(0))};
  m = {Select(split, m.d + values.far, m.a), Select(split, m.b - m.c, m.b),
       Select(split, Real(0), m.c), Select(split, m.d + values.near, m.d)};
  return {MulSub(first.s, second.s, first.c * second.c),
          MulAdd(first.s, second.c, first.c * second.s)};
}

}  // namespace jax_linalg::JL_ISA
