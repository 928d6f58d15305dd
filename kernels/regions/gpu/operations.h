// What each operation of format.h does to a cell that holds one number.
#pragma once

#include "kernels/regions/format.h"
#include "kernels/regions/operations.h"

namespace jax_linalg::gpu {

using namespace JL_ISA;

// `Bits` are those of a cell. In 64 of them, a 32-bit number stands twice.
template <class T, class Bits>
JL_INLINE T FromBits(Bits bits) {
  return __builtin_bit_cast(T, static_cast<BitsOf<T>>(bits));
}

template <class Bits, class T>
JL_INLINE Bits ToBits(T x) {
  const uint64_t bits = __builtin_bit_cast(std::make_unsigned_t<BitsOf<T>>, x);
  return static_cast<Bits>(sizeof(T) == 4 ? bits << 32 | bits : bits);
}

// See kernels/regions/operations.h.
struct OnScalars {
  template <class T>
  using Lanes = T;
};

// A real number saturates, and NaN becomes zero.
template <class To, class From>
JL_INLINE To Convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To kLeast = std::numeric_limits<To>::min(), kMost = std::numeric_limits<To>::max();
    if (x >= From(kMost / 2 + 1) * 2) return kMost;
    if (!(x >= From(kLeast))) return x == x ? kLeast : 0;
  }
  return static_cast<To>(x);
}

template <int kOperation, class T, class Bits>
JL_INLINE Bits Evaluate(Bits first, Bits second, Bits third) {
  constexpr int kTargetType = kOperation - OperationNamed("to_float32");
  const T x = FromBits<T>(first), y = FromBits<T>(second);
  if constexpr (kOperation == OperationNamed("copy")) {
    return first;
  } else if constexpr (kOperation == OperationNamed("select")) {
    return FromBits<int32_t>(first) < 0 ? second : third;
  } else if constexpr (kOperation >= OperationNamed("and") && kOperation <= OperationNamed("not")) {
    return OnIntegers<OnScalars, kOperation, Bits>(first, second);  // On the whole cell.
  } else if constexpr (kOperation == OperationNamed("equal")) {
    return x == y ? ~Bits{} : Bits{};
  } else if constexpr (kOperation == OperationNamed("less")) {
    return x < y ? ~Bits{} : Bits{};
  } else if constexpr (kOperation == OperationNamed("less_equal")) {
    return x <= y ? ~Bits{} : Bits{};
  } else if constexpr (kTargetType >= 0 && kTargetType < regions::kTypeCount) {
    return ToBits<Bits>(Convert<TypeWithCode<kTargetType>>(x));
  } else if constexpr (std::is_integral_v<T>) {
    return ToBits<Bits>(OnIntegers<OnScalars, kOperation, T>(x, y));
  } else {
    return ToBits<Bits>(OnReals<kOperation>(x, y, FromBits<T>(third)));
  }
}

// Applies one of the functions [kFirst, kEnd), which it finds by bisection. One that is too wide
// for these bits, gives zero.
template <class Bits, int kFirst = 0, int kEnd = regions::kFunctionCount>
JL_INLINE Bits ApplyFunction(regions::Word function, Bits x, Bits y, Bits z) {
  using T = TypeWithCode<kFirst % regions::kTypeCount>;
  constexpr int kMiddle = (kFirst + kEnd) / 2;
  if constexpr (kMiddle > kFirst) {
    return function < kMiddle ? ApplyFunction<Bits, kFirst, kMiddle>(function, x, y, z)
                              : ApplyFunction<Bits, kMiddle, kEnd>(function, x, y, z);
  } else if constexpr (regions::ArityOf(kFirst) > 0 && sizeof(T) <= sizeof(Bits)) {
    return Evaluate<kFirst / regions::kTypeCount, T>(x, y, z);
  } else {
    return 0;
  }
}

}  // namespace jax_linalg::gpu
