// What each operation of format.h does to a cell. Special cases are as XLA defines them.
#pragma once

#include <utility>

#include "kernels/algorithms/scaling.h"
#include "kernels/regions/scalar_functions.h"
#include "kernels/regions/simd/cells.h"
#include "kernels/regions/simd/functions.h"

namespace jax_linalg::JL_ISA {

using regions::OperationNamed;

template <class Vector>
JL_INLINE Bits AsBits(Vector x) {
  return __builtin_bit_cast(Bits, x);
}

template <class T>
JL_INLINE Pack<T> ByLibrary(int operation, Pack<T> x, Pack<T> y) {
  regions::ApplyToEach(operation, reinterpret_cast<T*>(&x), reinterpret_cast<T*>(&y), kSlots<T>);
  return x;
}

template <int kOperation, class T>
JL_INLINE Pack<T> SineOrCosine(Pack<T> x) {
  const Pack<T> reduced = ShiftedSine<kOperation == OperationNamed("cos")>(x);
  const auto is_large = Abs(x) > kLargestReducedAngle<T>;
  return AnyLane(is_large) ? Select(is_large, ByLibrary(kOperation, x, x), reduced) : reduced;
}

// Either NaN wins, and zero is larger than minus zero.
template <bool kLarger, class T>
JL_INLINE Pack<T> Extreme(Pack<T> x, Pack<T> y) {
  const Bits one = AsBits(kLarger ? Max(x, y) : Min(x, y));
  const Bits other = AsBits(kLarger ? Max(y, x) : Min(y, x));
  const auto merged = __builtin_bit_cast(Pack<T>, kLarger ? one & other : one | other);
  return Select((x == x) & (y == y), merged, x + y);
}

template <int kOperation, class T>
JL_INLINE Pack<T> OnReals(Pack<T> x, Pack<T> y, Pack<T> z) {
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
    case OperationNamed("floor"): return Floor(x);
    case OperationNamed("round_to_even"): return RoundToEven(x);
    case OperationNamed("sqrt"): return Sqrt(x);
    case OperationNamed("hypot"): return Hypot(x, y);
    case OperationNamed("exp"): return Exp(x);
    case OperationNamed("expm1"): return Expm1(x);
    case OperationNamed("log"): return Log(x);
    case OperationNamed("log1p"): return Log1p(x);
    case OperationNamed("tanh"): return Tanh(x);
    case OperationNamed("sin"):
    case OperationNamed("cos"): return SineOrCosine<kOperation>(x);
    default: return ByLibrary(kOperation, x, y);
  }
  // clang-format on
}

// x / 0 has all bits set and leaves x over. A quotient that overflows wraps around.
template <bool kRemainder, class T>
JL_INLINE NativeVector<T> DivideIntegers(NativeVector<T> x, NativeVector<T> y) {
  const auto overflows = (x == std::numeric_limits<T>::min()) & (y == static_cast<T>(-1));
  const auto is_special = std::is_signed_v<T> ? (y == 0) | overflows : y == 0;
  const NativeVector<T> divisor = is_special ? NativeVector<T>{} + 1 : y;
  if constexpr (kRemainder)
    return y == 0 ? x : x % divisor;
  else
    return y == 0 ? ~NativeVector<T>{} : x / divisor;
}

template <int kOperation, class T>
JL_INLINE Bits OnIntegers(NativeVector<T> x, NativeVector<T> y) {
  // Unsigned arithmetic wraps around.
  using Unsigned = NativeVector<std::make_unsigned_t<T>>;
  using Signed = NativeVector<std::make_signed_t<T>>;
  const auto u = (Unsigned)x, v = (Unsigned)y;
  constexpr unsigned kLastBit = 8 * sizeof(T) - 1;
  const auto shifts_all_out = v > kLastBit;
  const Unsigned distance = shifts_all_out ? Unsigned{} + kLastBit : v;
  // clang-format off
  switch (kOperation) {
    case OperationNamed("add"): return AsBits(u + v);
    case OperationNamed("subtract"): return AsBits(u - v);
    case OperationNamed("multiply"): return AsBits(u * v);
    case OperationNamed("divide"): return AsBits(DivideIntegers<false, T>(x, y));
    case OperationNamed("remainder"): return AsBits(DivideIntegers<true, T>(x, y));
    case OperationNamed("negate"): return AsBits(-u);
    case OperationNamed("abs"): return AsBits((Signed)x < 0 ? -u : u);
    case OperationNamed("max"): return AsBits(x > y ? x : y);
    case OperationNamed("min"): return AsBits(x < y ? x : y);
    case OperationNamed("and"): return AsBits(u & v);
    case OperationNamed("or"): return AsBits(u | v);
    case OperationNamed("xor"): return AsBits(u ^ v);
    case OperationNamed("shift_left"): return AsBits(u << distance) & ~AsBits(shifts_all_out);
    case OperationNamed("shift_right_logical"):
      return AsBits(u >> distance) & ~AsBits(shifts_all_out);
    case OperationNamed("shift_right_arithmetic"): return AsBits((Signed)x >> (Signed)distance);
    default: return AsBits(~u);
  }
  // clang-format on
}

// A real number saturates, and NaN becomes zero.
template <class To, class From, int kLanes>
JL_INLINE NativeVector<To, kLanes> ConvertLanes(NativeVector<From, kLanes> x) {
  using Result = NativeVector<To, kLanes>;
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To kLeast = std::numeric_limits<To>::min(), kMost = std::numeric_limits<To>::max();
    constexpr From kBeyond = From(kMost / 2 + 1) * 2;
    const auto fits = (x >= From(kLeast)) & (x < kBeyond);
    const auto as_mask = [](auto holds) { return __builtin_convertvector(holds, Result); };
    return __builtin_convertvector(fits ? x : decltype(x){}, Result) |
           (as_mask(x >= kBeyond) & kMost) | (as_mask(x < From(kLeast)) & kLeast);
  } else {
    return __builtin_convertvector(x, Result);
  }
}

// Types of two widths meet only in a wide program, where each 32-bit value stands twice.
template <class To, class From, int... kSlot>
JL_INLINE Bits Convert(NativeVector<From> x, std::integer_sequence<int, kSlot...>) {
  if constexpr (sizeof(To) == sizeof(From)) {
    return AsBits(ConvertLanes<To, From, kSlots<To>>(x));
  } else if constexpr (sizeof(To) == 8) {
    return AsBits(ConvertLanes<To, From, kSlots<To>>(__builtin_shufflevector(x, x, 2 * kSlot...)));
  } else {
    const auto once = ConvertLanes<To, From, kSlots<From>>(x);
    return AsBits(__builtin_shufflevector(once, once, kSlot / 2 ...));
  }
}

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

// Operands that the function does not take may be anything.
template <int kFunction>
JL_INLINE Bits Evaluate(Bits first, Bits second, Bits third) {
  constexpr int kOperation = kFunction / regions::kTypeCount;
  constexpr int kTargetType = kOperation - OperationNamed("to_float32");
  using T = TypeWithCode<kFunction % regions::kTypeCount>;
  const auto x = (NativeVector<T>)first, y = (NativeVector<T>)second;
  if constexpr (kOperation == OperationNamed("copy")) {
    return first;
  } else if constexpr (kOperation == OperationNamed("select")) {
    return (NativeVector<int32_t>)first < 0 ? second : third;
  } else if constexpr (kOperation == OperationNamed("equal")) {
    return AsBits(x == y);
  } else if constexpr (kOperation == OperationNamed("less")) {
    return AsBits(x < y);
  } else if constexpr (kOperation == OperationNamed("less_equal")) {
    return AsBits(x <= y);
  } else if constexpr (kTargetType >= 0 && kTargetType < regions::kTypeCount) {
    using To = TypeWithCode<kTargetType>;
    return Convert<To, T>(x, std::make_integer_sequence<int, kSlots<To>>());
  } else if constexpr (std::is_integral_v<T>) {
    return OnIntegers<kOperation, T>(x, y);
  } else {
    return AsBits(OnReals<kOperation, T>(x, y, (NativeVector<T>)third));
  }
}

}  // namespace jax_linalg::JL_ISA
