// The functions in long double, for tests. They are the C library's, or slow and plain.
#pragma once

#include <cmath>
#include <complex>
#include <map>
#include <numbers>
#include <string>

namespace jax_linalg::regions {

using Long = long double;
using Reference = Long (*)(Long, Long);

// By Newton's method, on whichever of erf and erfc has the more digits.
inline Long InverseErf(Long x) {
  const Long a = std::abs(x);
  if (!(a < 1)) return a == 1 ? x * INFINITY : NAN;
  Long y = a < 0.5 ? a : std::sqrt(-std::log(1 - a)) * 0.9L;
  for (int step = 0; step < 20; ++step) {
    const Long excess = a < 0.5 ? std::erf(y) - a : (1 - a) - std::erfc(y);
    y -= excess * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi_v<Long>);
  }
  return std::copysign(y, x);
}

// By recurrence up to 64, and then the asymptotic series.
inline Long DigammaByRecurrence(Long x) {
  constexpr Long kPi = std::numbers::pi_v<Long>;
  if (x < 0) {
    const Long r = x - std::round(x);
    return r == 0 ? NAN : DigammaByRecurrence(1 - x) - kPi / std::tan(kPi * r);
  }
  Long sum = 0;
  for (; x < 64; x += 1) sum += 1 / x;
  const Long z = 1 / (x * x);
  const Long series = 1.0L / 12 - z * (1.0L / 120 - z * (1.0L / 252 - z * (1.0L / 240 - z / 132)));
  return std::log(x) - 0.5L / x - z * series - sum;
}

inline Long LogOfModulus(Long x, Long y) {
  const Long larger = std::fmax(std::abs(x), std::abs(y));
  const Long smaller = std::fmin(std::abs(x), std::abs(y));
  if (!(larger > 0.5 && larger < 2)) return std::log(std::hypot(x, y));
  const Long square = smaller * smaller;
  return std::log1p(std::fma(larger - 1, larger + 1, square) +
                    std::fma(smaller, smaller, -square)) /
         2;
}

inline const std::map<std::string, Reference>& References() {
  using Z = std::complex<Long>;
  static const std::map<std::string, Reference> references = {
      {"exp", [](Long x, Long) { return std::exp(x); }},
      {"exp2", [](Long x, Long) { return std::exp2(x); }},
      {"expm1", [](Long x, Long) { return std::expm1(x); }},
      {"log", [](Long x, Long) { return std::log(x); }},
      {"log2", [](Long x, Long) { return std::log2(x); }},
      {"log1p", [](Long x, Long) { return std::log1p(x); }},
      {"sin", [](Long x, Long) { return std::sin(x); }},
      {"cos", [](Long x, Long) { return std::cos(x); }},
      {"tan", [](Long x, Long) { return std::tan(x); }},
      {"asin", [](Long x, Long) { return std::asin(x); }},
      {"acos", [](Long x, Long) { return std::acos(x); }},
      {"atan", [](Long x, Long) { return std::atan(x); }},
      {"sinh", [](Long x, Long) { return std::sinh(x); }},
      {"cosh", [](Long x, Long) { return std::cosh(x); }},
      {"tanh", [](Long x, Long) { return std::tanh(x); }},
      {"asinh", [](Long x, Long) { return std::asinh(x); }},
      {"acosh", [](Long x, Long) { return std::acosh(x); }},
      {"atanh", [](Long x, Long) { return std::atanh(x); }},
      {"cbrt", [](Long x, Long) { return std::cbrt(x); }},
      {"erf", [](Long x, Long) { return std::erf(x); }},
      {"erfc", [](Long x, Long) { return std::erfc(x); }},
      {"lgamma", [](Long x, Long) { return std::lgamma(x); }},
      {"erf_inv", [](Long x, Long) { return InverseErf(x); }},
      {"digamma", [](Long x, Long) { return DigammaByRecurrence(x); }},
      {"pow", [](Long x, Long y) { return std::pow(x, y); }},
      {"atan2", [](Long x, Long y) { return std::atan2(x, y); }},
      {"hypot", [](Long x, Long y) { return std::hypot(x, y); }},
      {"remainder", [](Long x, Long y) { return std::fmod(x, y); }},
      {"log_real", LogOfModulus},
      {"log_imag", [](Long x, Long y) { return std::atan2(y, x); }},
      {"sqrt_real", [](Long x, Long y) { return std::sqrt(Z(x, y)).real(); }},
      {"sqrt_imag", [](Long x, Long y) { return std::sqrt(Z(x, y)).imag(); }},
      {"sin_real", [](Long x, Long y) { return std::sin(Z(x, y)).real(); }},
      {"sin_imag", [](Long x, Long y) { return std::sin(Z(x, y)).imag(); }},
      {"cos_real", [](Long x, Long y) { return std::cos(Z(x, y)).real(); }},
      {"cos_imag", [](Long x, Long y) { return std::cos(Z(x, y)).imag(); }},
      {"tanh_real", [](Long x, Long y) { return std::tanh(Z(x, y)).real(); }},
      {"tanh_imag", [](Long x, Long y) { return std::tanh(Z(x, y)).imag(); }},
  };
  return references;
}

}  // namespace jax_linalg::regions
