// Discrete Fourier transforms of any length, complex and real.
#pragma once

#include "kernels/algorithms/fft_plan.h"
#include "kernels/algorithms/scaling.h"

namespace jax_linalg::JL_ISA {

// Transforms of one length, in place. Inverses divide by the length. `kPoints` is zero, or else
// that of a plan which is one butterfly of an even radix.
template <class Team, class Real, int kPoints = 0>
class Fft {
 public:
  using Scalar = ScalarOf<Real>;
  using Point = Complex<Real>;

  // `work` holds plan.work_size() points, and for a real signal of odd length that many more.
  JL_INLINE Fft(Team team, const FftPlan& plan, const Complex<Scalar>* table, Vector<Point> work)
      : team_(team), plan_(plan), table_(table), work_(work) {}

  JL_INLINE void Transform(Vector<Point> x, bool inverse) const {
    Run(x, {.inverse = inverse, .scale = inverse ? InverseLength() : 1});
  }

  // Contiguous x holds n real numbers before, and the n / 2 + 1 points of their spectrum after.
  JL_INLINE void RealForward(Vector<Point> x) const {
    const int half = x.size - 1;
    const Vector<Point> z = plan_.pairs ? x.First(half) : Widened();
    if (!plan_.pairs) team_.ForEach(0, z.size, [&](int j) { z[j] = Point(Reals(x)[j]); });
    Run(z, {.real_input = !plan_.pairs});
    if (!plan_.pairs) {
      return team_.ForEach(0, x.size, [&](int k) { x[k] = k == 0 ? Point(z[0].re) : z[k]; });
    }
    team_.Once([&] {
      x[half] = Point(x[0].re - x[0].im);
      x[0] = Point(x[0].re + x[0].im);
    });
    SeparatePairs(x, /*inverse=*/false);
  }

  // The reverse. As in NumPy, the imaginary parts that symmetry makes zero are not read.
  JL_INLINE void RealInverse(Vector<Point> x) const {
    const int half = x.size - 1, n = plan_.length;
    const Vector<Point> z = plan_.pairs ? x.First(half) : Widened();
    if (plan_.pairs) {
      team_.Once([&] { x[0] = Point(x[0].re + x[half].re, x[0].re - x[half].re) * Real(0.5); });
      SeparatePairs(x, /*inverse=*/true);
    } else {
      // Re - Im of a spectrum is the Hartley transform, which is real and its own inverse.
      team_.ForEach(0, x.size, [&](int k) {
        z[k] = Point(k == 0 ? x[0].re : x[k].re - x[k].im);
        if (k > 0) z[n - k] = Point(x[k].re + x[k].im);
      });
    }
    Run(z, {.inverse = plan_.pairs, .scale = InverseLength(), .real_input = !plan_.pairs});
    if (plan_.pairs) return;
    team_.ForEach(0, x.size, [&](int j) {
      Reals(x)[j] = j == 0 ? z[0].re : z[j].re - z[j].im;
      if (j > 0) Reals(x)[n - j] = z[j].re + z[j].im;
    });
  }

 private:
  JL_INLINE Scalar InverseLength() const { return Scalar(1) / Scalar(plan_.points); }
  JL_INLINE Point Constant(int index) const { return Broadcast<Real>(table_[index]); }
  JL_INLINE Vector<Point> Widened() const {
    return work_.From(plan_.work_size()).First(plan_.length);
  }
  JL_INLINE static Real* Reals(Vector<Point> x) { return reinterpret_cast<Real*>(x.data); }

  // Between the spectrum Z of the pairs and the spectrum X of the signal, but for their ends:
  // Xₖ = E + ωᵏ O, where E = (Zₖ + conj Zₕ₋ₖ) / 2 and O = (Zₖ - conj Zₕ₋ₖ) / 2i.
  JL_INLINE void SeparatePairs(Vector<Point> x, bool inverse) const {
    const int half = x.size - 1;
    team_.ForEach(1, half / 2 + 1, [&](int k) {
      const Complex<Scalar> root = TimesMinusI(table_[plan_.pair_roots() + k]);
      const Point twiddle = Broadcast<Real>(inverse ? Conj(root) : root);
      const Point upper = x[k] * Real(0.5), lower = Conj(x[half - k]) * Real(0.5);
      const Point even = upper + lower, odd = (upper - lower) * twiddle;
      x[k] = even + odd;
      x[half - k] = Conj(even - odd);
    });
  }

  JL_INLINE void Run(Vector<Point> x, FftOptions<Real> options) const {
    if constexpr (kPoints > 0)
      OneButterfly(x, options);
    else if (plan_.convolves())
      Convolve(x, options);
    else
      Passes(options, x, work_);
  }

  JL_INLINE void OneButterfly(Vector<Point> x, FftOptions<Real> options) const {
    Point points[kPoints];
    JL_UNROLL for (int j = 0; j < kPoints; ++j) points[j] = x[j];
    EvenButterfly(Roots<Real>{table_, kPoints, 1}, points);
    if (options.inverse) {
      JL_UNROLL for (int k = 0; k < kPoints; ++k) {
        x[k] = points[(kPoints - k) % kPoints] * Real(options.scale);
      }
    } else {
      JL_UNROLL for (int k = 0; k < kPoints; ++k) x[k] = points[k];
    }
  }

  JL_INLINE void Passes(FftOptions<Real> options, Vector<Point> x, Vector<Point> work) const {
    Stockham(team_, plan_.radices, Roots<Real>{table_, plan_.size + 1, 1}, options, x, work);
  }

  JL_INLINE void Convolve(Vector<Point> x, FftOptions<Real> options) const {
    const Vector<Point> y = work_.First(plan_.size), rest = work_.From(plan_.size);
    // The convolution passes through numbers well below and well above its result.
    const Scale scale(team_.Largest(x.size, [&](int j) { return AbsMax(x[j]); }));
    if (plan_.is_raders()) return ConvolvePermuted(x, options, scale);
    team_.ForEach(0, x.size,
                  [&](int j) { y[j] = (x[j] * scale.down) * Constant(plan_.chirp() + j); });
    team_.ForEach(x.size, y.size, [&](int j) { y[j] = Point(0); });
    Passes({}, y, rest);
    team_.ForEach(0, y.size, [&](int k) { y[k] = y[k] * Constant(plan_.chirp_spectrum() + k); });
    Passes({.inverse = true, .scale = options.scale}, y, rest);
    team_.ForEach(0, plan_.outputs, [&](int k) {
      x[options.inverse && k > 0 ? x.size - k : k] =
          (y[k] * Constant(plan_.chirp() + k)) * scale.up;
    });
  }

  JL_INLINE void ConvolvePermuted(Vector<Point> x, FftOptions<Real> options,
                                  Scale<Real> scale) const {
    const Vector<Point> y = work_.First(plan_.size), rest = work_.From(plan_.size);
    const auto power = [&](int q) { return static_cast<int>(table_[plan_.chirp() + q].re); };
    const Point first = x[0] * scale.down;
    team_.ForEach(0, y.size, [&](int q) { y[q] = x[power(q)] * scale.down; });
    Passes({}, y, rest);
    team_.Once([&] { x[0] = ((first + y[0]) * Real(options.scale)) * scale.up; });
    team_.ForEach(0, y.size, [&](int k) { y[k] = y[k] * Constant(plan_.chirp_spectrum() + k); });
    team_.Once([&] { y[0] = y[0] + first; });  // That adds it to every result.
    Passes({.inverse = true, .scale = options.scale}, y, rest);
    team_.ForEach(0, y.size, [&](int p) {
      const int k = power(y.size - p);
      x[options.inverse ? x.size - k : k] = y[p] * scale.up;
    });
  }

  Team team_;
  FftPlan plan_;
  const Complex<Scalar>* table_;
  Vector<Point> work_;
};

}  // namespace jax_linalg::JL_ISA
