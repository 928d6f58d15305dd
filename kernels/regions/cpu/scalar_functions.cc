#include "kernels/regions/cpu/scalar_functions.h"

#include <cmath>
#include <complex>
#include <cstdlib>

namespace jax_linalg::regions {
namespace {

template <class T>
T Apply(int operation, T x, T y) {
  const std::complex<T> z(x, y);
  // clang-format off
  switch (operation) {
    case OperationNamed("remainder"): return std::fmod(x, y);
    case OperationNamed("sin"): return std::sin(x);
    case OperationNamed("cos"): return std::cos(x);
    case OperationNamed("pow"): return std::pow(x, y);
    case OperationNamed("atan2"): return std::atan2(x, y);
    case OperationNamed("tan"): return std::tan(x);
    case OperationNamed("asin"): return std::asin(x);
    case OperationNamed("acos"): return std::acos(x);
    case OperationNamed("atan"): return std::atan(x);
    case OperationNamed("sinh"): return std::sinh(x);
    case OperationNamed("cosh"): return std::cosh(x);
    case OperationNamed("asinh"): return std::asinh(x);
    case OperationNamed("acosh"): return std::acosh(x);
    case OperationNamed("atanh"): return std::atanh(x);
    case OperationNamed("exp2"): return std::exp2(x);
    case OperationNamed("log2"): return std::log2(x);
    case OperationNamed("cbrt"): return std::cbrt(x);
    case OperationNamed("erf"): return std::erf(x);
    case OperationNamed("erfc"): return std::erfc(x);
    case OperationNamed("sqrt_real"): return std::sqrt(z).real();
    // Adding zero puts both sides of the cut above it, as XLA does.
    case OperationNamed("sqrt_imag"): return std::sqrt(std::complex<T>(x, y + 0)).imag();
    case OperationNamed("log_real"): return std::log(z).real();
    case OperationNamed("log_imag"): return std::arg(z);
    case OperationNamed("sin_real"): return std::sin(z).real();
    case OperationNamed("sin_imag"): return std::sin(z).imag();
    case OperationNamed("cos_real"): return std::cos(z).real();
    case OperationNamed("cos_imag"): return std::cos(z).imag();
    case OperationNamed("tanh_real"): return std::tanh(z).real();
    case OperationNamed("tanh_imag"): return std::tanh(z).imag();
  }
  // clang-format on
  return NAN;
}

}  // namespace

void ApplyToEach(int operation, float* x, const float* y, int count) {
  for (int i = 0; i < count; ++i) x[i] = Apply(operation, x[i], y[i]);
}

void ApplyToEach(int operation, double* x, const double* y, int count) {
  for (int i = 0; i < count; ++i) x[i] = Apply(operation, x[i], y[i]);
}

}  // namespace jax_linalg::regions
