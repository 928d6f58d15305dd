// The arithmetic of operation_codes.h, with special cases as XLA defines them on a CPU.
//
// The real functions are written once, for packs, a GPU's scalars and the tracer's symbols. No lane
// affects another's bits, and none calls the C library. They are right whether subnormal numbers
// are kept, or count as zero.
#pragma once

#include "kernels/regions/functions/complex_parts.h"
#include "kernels/regions/functions/error_function.h"
#include "kernels/regions/functions/gamma.h"
#include "kernels/regions/functions/inverse_trigonometric.h"
#include "kernels/regions/functions/powers.h"
#include "kernels/regions/functions/remainder.h"
#include "kernels/regions/operation_codes.h"

namespace jax_linalg::JL_ISA {

using regions::OperationNamed;

template <int kType, class First = float, class... Others>
consteval auto ValueOfType() {
  if constexpr (kType == 0)
    return First();
  else
    return ValueOfType<kType - 1, Others...>();
}
template <int kType>
using TypeWithCode =
    decltype(ValueOfType<kType, float, double, int32_t, int64_t, uint32_t, uint64_t>());

// Either NaN wins, and zero is larger than minus zero.
template <bool kLarger, class Real>
JL_INLINE Real Extreme(Real x, Real y) {
  const auto one = PatternOf(kLarger ? Max(x, y) : Min(x, y));
  const auto other = PatternOf(kLarger ? Max(y, x) : Min(y, x));
  const Real merged = FromPattern<Real>(kLarger ? one & other : one | other);
  return Select((x == x) & (y == y), merged, x + y);
}

// Whether `OnReals` computes an operation. The others copy, compare, convert or take integers.
constexpr bool IsRealArithmetic(int operation) {
  return (operation >= OperationNamed("add") && operation <= OperationNamed("min")) ||
         operation >= OperationNamed("floor");
}

template <int kOperation, class Real>
JL_INLINE Real OnReals(Real x, [[maybe_unused]] Real y, [[maybe_unused]] Real z) {
  using namespace elementary;
  // A switch would look up every name for every operation, which doubles the time to compile.
  constexpr std::string_view kName = regions::kOperations[kOperation].name;
  // clang-format off
  if constexpr (kName == "add") return x + y;
  else if constexpr (kName == "subtract") return x - y;
  else if constexpr (kName == "multiply") return x * y;
  else if constexpr (kName == "divide") return x / y;
  else if constexpr (kName == "multiply_add") return MulAdd(x, y, z);
  else if constexpr (kName == "multiply_subtract") return MulAdd(x, y, -z);
  else if constexpr (kName == "subtract_product") return MulAdd(-x, y, z);
  else if constexpr (kName == "negate") return -x;
  else if constexpr (kName == "abs") return Abs(x);
  else if constexpr (kName == "max") return Extreme<true>(x, y);
  else if constexpr (kName == "min") return Extreme<false>(x, y);
  else if constexpr (kName == "floor") return Floor(x);
  else if constexpr (kName == "round_to_even") return RoundToEven(x);
  else if constexpr (kName == "remainder") return Remainder(x, y);
  else if constexpr (kName == "sqrt") return Sqrt(x);
  else if constexpr (kName == "cbrt") return Cbrt(x);
  else if constexpr (kName == "hypot") return Modulus(x, y);
  else if constexpr (kName == "pow") return Pow(x, y);
  else if constexpr (kName == "exp") return elementary::Exp(x);
  else if constexpr (kName == "exp2") return Exp2(x);
  else if constexpr (kName == "expm1") return Expm1(x);
  else if constexpr (kName == "log") return Log(x);
  else if constexpr (kName == "log2") return Log2(x);
  else if constexpr (kName == "log1p") return Log1p(x);
  else if constexpr (kName == "sin") return CosineAndSine(x).im;
  else if constexpr (kName == "cos") return CosineAndSine(x).re;
  else if constexpr (kName == "tan") return Tan(x);
  else if constexpr (kName == "asin") return Asin(x);
  else if constexpr (kName == "acos") return Acos(x);
  else if constexpr (kName == "atan") return Atan(x);
  else if constexpr (kName == "atan2") return Atan2(x, y);
  else if constexpr (kName == "sinh") return Hyperbolic<Real>(x).sinh;
  else if constexpr (kName == "cosh") return Hyperbolic<Real>(x).cosh;
  else if constexpr (kName == "tanh") return Tanh(x);
  else if constexpr (kName == "asinh") return Asinh(x);
  else if constexpr (kName == "acosh") return Acosh(x);
  else if constexpr (kName == "atanh") return Atanh(x);
  else if constexpr (kName == "erf") return Erf(x);
  else if constexpr (kName == "erfc") return Erfc(x);
  else if constexpr (kName == "erf_inv") return ErfInv(x);
  else if constexpr (kName == "lgamma") return LogGamma(x);
  else if constexpr (kName == "digamma") return Digamma(x);
  else if constexpr (kName == "log_real") return LogOfModulus(x, y);
  else if constexpr (kName == "log_imag") return Atan2(y, x);
  else if constexpr (kName == "sqrt_real") return ComplexSqrt(x, y).re;
  else if constexpr (kName == "sqrt_imag") return ComplexSqrt(x, y).im;
  else if constexpr (kName == "sin_real") return ComplexSin(x, y).re;
  else if constexpr (kName == "sin_imag") return ComplexSin(x, y).im;
  else if constexpr (kName == "cos_real") return ComplexCos(x, y).re;
  else if constexpr (kName == "cos_imag") return ComplexCos(x, y).im;
  else if constexpr (kName == "tanh_real") return ComplexTanh(x, y).re;
  else if constexpr (kName == "tanh_imag") return ComplexTanh(x, y).im;
  else static_assert(kOperation < 0, "the operation is not real arithmetic");
  // clang-format on
}

// x / 0 has all bits set and leaves x over. A quotient that overflows wraps around.
template <bool kRemainder, class T, class Lanes>
JL_INLINE Lanes DivideIntegers(Lanes x, Lanes y) {
  constexpr T kLeast = std::numeric_limits<T>::min();
  const auto overflows = (x == kLeast) & (y == static_cast<T>(-1));
  const auto is_special = std::is_signed_v<T> ? (y == 0) | overflows : y == 0;
  const Lanes divisor = is_special ? Lanes{} + 1 : y;
  if constexpr (kRemainder)
    return y == 0 ? x : x % divisor;
  else
    return y == 0 ? ~Lanes{} : x / divisor;
}

// It returns unsigned numbers, whose arithmetic wraps around. `Platform::Lanes<T>` is T or a vector
// of it.
template <class Platform, int kOperation, class T, class Lanes>
JL_INLINE auto OnIntegers(Lanes x, Lanes y) ->
    typename Platform::template Lanes<std::make_unsigned_t<T>> {
  using Unsigned = typename Platform::template Lanes<std::make_unsigned_t<T>>;
  using Signed = typename Platform::template Lanes<std::make_signed_t<T>>;
  const auto u = (Unsigned)x, v = (Unsigned)y;
  constexpr unsigned kLastBit = 8 * sizeof(T) - 1;
  const auto shifts_all_out = v > kLastBit;
  const Unsigned distance = shifts_all_out ? Unsigned{} + kLastBit : v;
  // clang-format off
  switch (kOperation) {
    case OperationNamed("add"): return u + v;
    case OperationNamed("subtract"): return u - v;
    case OperationNamed("multiply"): return u * v;
    case OperationNamed("divide"): return (Unsigned)DivideIntegers<false, T>(x, y);
    case OperationNamed("remainder"): return (Unsigned)DivideIntegers<true, T>(x, y);
    case OperationNamed("negate"): return -u;
    case OperationNamed("abs"): return (Signed)x < 0 ? -u : u;
    case OperationNamed("max"): return x > y ? u : v;
    case OperationNamed("min"): return x < y ? u : v;
    case OperationNamed("and"): return u & v;
    case OperationNamed("or"): return u | v;
    case OperationNamed("xor"): return u ^ v;
    case OperationNamed("shift_left"): return shifts_all_out ? Unsigned{} : u << distance;
    case OperationNamed("shift_right_logical"): return shifts_all_out ? Unsigned{} : u >> distance;
    case OperationNamed("shift_right_arithmetic"): return (Unsigned)((Signed)x >> (Signed)distance);
    default: return ~u;
  }
  // clang-format on
}

}  // namespace jax_linalg::JL_ISA
