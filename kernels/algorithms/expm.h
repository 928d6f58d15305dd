// The matrix exponential by scaling and squaring of a Taylor polynomial.
//
// Scaling too far would round away what the diagonal adds to the identity, and squaring would then
// double that error each time (Al-Mohy & Higham, SIAM J. Matrix Anal. Appl. 31, 2009). So that part
// is carried apart. Nothing is solved or pivoted, and so the rounding errors are the same however
// the matrix is balanced or permuted. `_functions/exponential.py` has the same method.
#pragma once

#include "kernels/algorithms/exponential.h"
#include "kernels/algorithms/product.h"
#include "kernels/algorithms/working_range.h"

namespace jax_linalg::JL_ISA {

// The polynomial has degree kTaylorStep², and is exact to rounding for √‖A²‖₁ ≤ kTaylorReach.
template <class Number>
inline constexpr int kTaylorStep = sizeof(ScalarOf<Number>) == 4 ? 3 : 4;
inline constexpr double kTaylorReach = 0.75;

template <class Element>
struct ExpmWork {
  Matrix<Element> higher_powers[3];  // A², A³ and, in double precision, A⁴.
  Matrix<Element> x, spare;
  Vector<Element> excess;  // The diagonal of X, less one.
};

// Divides A by a power of two that brings it within reach, and sets `square` to A². Returns the
// exponent.
template <class Team, class Element, class Real = RealOf<Element>>
JL_INLINE Real ScaleForTaylor(Team team, Matrix<Element> a, Matrix<Element> square) {
  const auto multiply = [&](Matrix<Element> m, Real factor) {
    Assign(team, m, [&](int i, int j) { return m(i, j) * factor; });
  };
  const Real largest = team.Largest(a.rows, [&](int i) { return LargestPart(a.Row(i)); });
  const Scale first(Max(largest * (1 / kWorkingNorm<Real>), Real(1)));  // Or A² could overflow.
  if (team.Any(first.up > 1)) multiply(a, first.down);
  Product(team, a, a, square);

  const Real norm = team.Largest(a.cols, [&](int j) {
    Real sum = 0;
    for (int i = 0; i < a.rows; ++i) sum = sum + Abs1(square(i, j));
    return sum;
  });
  const Scale second(Max(Sqrt(norm) * Real(2 / kTaylorReach), Real(1)));
  if (team.Any(second.up > 1)) {
    multiply(a, second.down);
    multiply(square, second.down * second.down);
  }
  return ExponentOf(first.up) + ExponentOf(second.up);
}

// X = exp(A) - I by Horner's rule in A³ or A⁴ (Paterson & Stockmeyer), given A².
template <class Team, class Element>
JL_INLINE void TaylorPolynomial(Team team, Matrix<Element> a, const ExpmWork<Element>& work) {
  using Real = RealOf<Element>;
  constexpr int kStep = kTaylorStep<Real>;
  constexpr InverseFactorials kTerms;
  const auto power = [&](int p) { return p == 1 ? a : work.higher_powers[p - 2]; };
  JL_UNROLL for (int p = 3; p <= kStep; ++p) Product(team, power(p - 1), a, power(p));

  // Each round makes X the terms after `degree`, divided by A to that power.
  JL_UNROLL for (int degree = kStep * (kStep - 1); degree >= 0; degree -= kStep) {
    const bool has_tail = degree < kStep * (kStep - 1);
    if (has_tail) Product(team, power(kStep), work.x, work.spare);
    Assign(team, work.x, [&](int i, int j) {
      Element sum = has_tail ? work.spare(i, j) : Element(0);
      JL_UNROLL for (int p = kStep; p > 0; --p) {
        sum = MulAdd(Real(kTerms.of[degree + p]), power(p)(i, j), sum);
      }
      return sum;
    });
  }
}

// Sets `square` to X², where X = exp(A time / 2), and updates the diagonal's `excess` over one.
template <class Team, class Element, class Real>
JL_INLINE void SquareExponential(Team team, Matrix<Element> a, Real time, Matrix<Element> x,
                                 Matrix<Element> square, Vector<Element> excess) {
  Product(team, x, x, square);
  team.ForEach(0, x.rows, [&](int i) {
    Element coupling(0);
    for (int k = 0; k < x.rows; ++k) {
      if (k != i) coupling = MulAdd(x(i, k), x(k, i), coupling);
    }
    const Element next = MulAdd(excess[i], excess[i], coupling) + (excess[i] + excess[i]);
    const auto near_one = Abs1(next) < Real(0.5);
    Element entry = Select(near_one, next + Element(1), square(i, i));

    // In a triangular matrix, however permuted, the entry is a scalar's exponential. Agreement
    // shows that the coupling has not vanished by chance.
    const auto uncoupled = IsZero(coupling) & !near_one;
    if (AnyLane(uncoupled)) {
      const Element exact = Exp(a(i, i) * time);
      const auto agrees = Abs1(exact - entry) < Abs1(entry) * (32 * kEpsilon<Real>);
      entry = Select(uncoupled & agrees, exact, entry);
    }
    square(i, i) = entry;
    excess[i] = Select(near_one, next, entry - Element(1));
  });
}

// Destroys A, and returns the matrix of `work` that holds its exponential. That is NaN if A holds
// NaN or Inf.
template <class Team, class Element>
JL_INLINE Matrix<Element> Expm(Team team, Matrix<Element> a, const ExpmWork<Element>& work) {
  using Real = RealOf<Element>;
  const auto failed = ZeroNonFinite(team, a);
  const Real squarings = ScaleForTaylor(team, a, work.higher_powers[0]);
  TaylorPolynomial(team, a, work);

  Matrix<Element> x = work.x, square = work.spare;
  team.ForEach(0, x.rows, [&](int i) {
    work.excess[i] = x(i, i);
    x(i, i) = x(i, i) + Element(1);
  });
  Real time = 1;
  for (int done = 0; team.Any(squarings > done); ++done) {
    const auto active = squarings > done;
    time = time + time;
    SquareExponential(team, a, time, x, square, work.excess);
    if (team.Any(!active))
      Assign(team, square, [&](int i, int j) { return Select(active, square(i, j), x(i, j)); });
    const Matrix<Element> old_x = x;
    x = square;
    square = old_x;
  }
  Invalidate(team, x, failed);
  return x;
}

}  // namespace jax_linalg::JL_ISA
