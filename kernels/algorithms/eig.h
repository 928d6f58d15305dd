// The general eigenproblem: balancing, the Schur form, and back-substitution, as in xGEEV.
#pragma once

#include "kernels/algorithms/eigenvectors.h"
#include "kernels/algorithms/schur.h"

namespace jax_linalg::JL_ISA {

// The matrices are n × n, or have no rows if no vectors are wanted.
template <class Element>
struct EigWork {
  using Real = RealOf<Element>;
  SchurWork<Element> schur;
  Vector<Real> balance;
  Matrix<Element> z;
  Matrix<Complex<Real>> x;
  Matrix<Complex<Real>> complex_t, complex_z;  // Only for a real matrix.
};

enum class Side { kLeft, kRight };

// The eigenvalues of a matrix, from which its vectors can then be had, one side at a time.
// A complex pair of a real matrix is adjacent, with the positive imaginary part first.
template <class Team, class Element>
class Eig {
 public:
  using Real = RealOf<Element>;

  // Destroys A. The values do not depend on whether vectors are wanted.
  JL_INLINE Eig(Team team, Matrix<Element> a, Vector<Complex<Real>> values, EigWork<Element> work)
      : team_(team), work_(work), failed_(ZeroNonFinite(team, a)) {
    const bool want_vectors = work.z.rows > 0;
    const Core<Real> core = Isolate(team, a, work.schur.order, work.schur.row);
    Equilibrate(team, a, core, work.balance, work.schur.row);
    const WorkingScale<Real> scale(team, a);
    failed_ = failed_ | Triangularise(team, a, work.z, want_vectors, work.schur);
    StandardiseBlocks(team, a, work.z);
    ReadEigenvalues(a, values);
    if (want_vectors) {
      if (core.IsPermuted(team, a.rows)) {
        Sort<Order::kAscending>(team, work.schur.order, [&](const RowExchange<Real>& exchange) {
          exchange.Apply(team, work.z);
          exchange.Apply(team, AsColumn(work.balance));
        });
      }
      MakeComplex(a, values);
    }
    if constexpr (!kIsComplex<Element>) {
      // A pair must stay a pair, however narrow, since its vectors are complex.
      const Real least = scale.LeastKept();
      team.ForEach(0, values.size, [&](int i) {
        const Real im = values[i].im;
        values[i].im = Select(im == 0, im, CopySign(Max(Abs(im), least), im));
      });
    }
    scale.Undo(team, AsRow(values));
    Finish(team, AsRow(values), failed_);
  }

  // A V = V Λ on the right, and Vᴴ A = Λ Vᴴ on the left.
  JL_INLINE void Vectors(Side side, Matrix<Complex<Real>> v) const {
    // The left vectors of T are the conjugated right vectors of Tᵀ, which is upper when reversed.
    const bool left = side == Side::kLeft;
    TriangularEigenvectors(team_, left ? t_.Transposed().Reversed() : t_, work_.x);
    if (left) ConjugateInPlace(team_, work_.x);
    TriangularProduct(team_, left ? z_.ColumnsReversed() : z_, work_.x,
                      left ? v.ColumnsReversed() : v);
    Assign(team_, v, [&](int i, int j) {
      return v(i, j) * (left ? InvertPowerOfTwo(work_.balance[i]) : work_.balance[i]);
    });

    team_.ForEach(0, v.cols, [&](int j) {
      NormaliseEigenvector(v.Column(j), kIsComplex<Element> ? MaskOf<Real>{} : t_(j, j).im == 0);
    });
    if constexpr (!kIsComplex<Element>) {
      Assign(team_, v.From(0, 1),
             [&](int i, int j) { return Select(t_(j, j).im > 0, Conj(v(i, j)), v(i, j + 1)); });
    }
    Finish(team_, v, failed_);
  }

 private:
  JL_INLINE void ReadEigenvalues(Matrix<Element> t, Vector<Complex<Real>> values) const {
    team_.ForEach(0, t.rows, [&](int i) {
      values[i] = {Re(t(i, i)), Im(t(i, i))};
      if constexpr (!kIsComplex<Element>) {
        const auto part = [&](int k) {
          return k >= 0 && k + 1 < t.rows ? GeometricCoupling(TwoByTwo<Real>::Load(t, k)) : Real(0);
        };
        values[i].im = part(i) - part(i - 1);
      }
    });
  }

  JL_INLINE void MakeComplex(Matrix<Element> t, Vector<Complex<Real>> values) {
    if constexpr (kIsComplex<Element>) {
      t_ = t;
      z_ = work_.z;
    } else {
      t_ = work_.complex_t;
      z_ = work_.complex_z;
      Assign(team_, t_, [&](int i, int j) { return Complex<Real>(t(i, j)); });
      Assign(team_, z_, [&](int i, int j) { return Complex<Real>(work_.z(i, j)); });
      SplitBlocks(team_, t_, z_, values);
    }
  }

  Team team_;
  EigWork<Element> work_;
  MaskOf<Real> failed_;
  Matrix<Complex<Real>> t_ = {}, z_ = {};
};

}  // namespace jax_linalg::JL_ISA
