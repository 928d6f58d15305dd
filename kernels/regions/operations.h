// The arithmetic of format.h's operations, with special cases as XLA defines them.
//
// A `Platform` gives `Lanes<T>`, which is T or a vector of it, and `ByLibrary<operation>(x, y)`
// for the real functions that are not here.
#pragma once

#include "kernels/algorithms/control.h"
#include "kernels/algorithms/scaling.h"
#include "kernels/regions/functions.h"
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

template <class Platform, int kOperation, class Real>
JL_INLINE Real SineOrCosine(Real x) {
  Real result = elementary::ShiftedSine<kOperation == OperationNamed("cos")>(x);
  const auto is_large = Abs(x) > elementary::kLargestReducedAngle<ScalarOf<Real>>;
  IfAnyLane(is_large, [&] {
    result = Select(is_large, Platform::template ByLibrary<kOperation>(x, x), result);
  });
  return result;
}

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

template <class Platform, int kOperation, class Real>
JL_INLINE Real OnReals(Real x, Real y, Real z) {
  // clang-format off
  switch (kOperation) {
    case OperationNamed("add"): return x + y;
    case OperationNamed("subtract"): return x - y;
    case OperationNamed("multiply"): return x * y;
    case OperationNamed("divide"): return x / y;
    case OperationNamed("multiply_add"): return MulAdd(x, y, z);
    case OperationNamed("multiply_subtract"): return MulAdd(x, y, -z);
    case OperationNamed("subtract_product"): return MulAdd(-x, y, z);
    case OperationNamed("negate"): return -x;
    case OperationNamed("abs"): return Abs(x);
    case OperationNamed("max"): return Extreme<true>(x, y);
    case OperationNamed("min"): return Extreme<false>(x, y);
    case OperationNamed("floor"): return elementary::Floor(x);
    case OperationNamed("round_to_even"): return elementary::RoundToEven(x);
    case OperationNamed("sqrt"): return Sqrt(x);
    case OperationNamed("hypot"): return Hypot(x, y);
    case OperationNamed("exp"): return elementary::Exp(x);
    case OperationNamed("expm1"): return elementary::Expm1(x);
    case OperationNamed("log"): return elementary::Log(x);
    case OperationNamed("log1p"): return elementary::Log1p(x);
    case OperationNamed("tanh"): return elementary::Tanh(x);
    case OperationNamed("sin"):
    case OperationNamed("cos"): return SineOrCosine<Platform, kOperation>(x);
    default: return Platform::template ByLibrary<kOperation>(x, y);
  }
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

// It returns unsigned numbers, whose arithmetic wraps around.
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
