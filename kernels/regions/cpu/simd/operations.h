// What each operation of format.h does to a cell.
#pragma once

#include <utility>

#include "kernels/regions/cpu/simd/cells.h"
#include "kernels/regions/operations.h"

namespace jax_linalg::JL_ISA {

template <class Vector>
JL_INLINE Bits AsBits(Vector x) {
  return __builtin_bit_cast(Bits, x);
}

// See kernels/regions/operations.h.
struct OnPacks {
  template <class T>
  using Lanes = NativeVector<T>;
};

// The long functions that programs seldom call are compiled once, for both kinds of map.
constexpr bool IsLongAndRare(int operation) {
  return operation == OperationNamed("remainder") ||
         (operation >= OperationNamed("pow") && regions::kOperations[operation].arity < 3);
}

template <int kOperation, class T>
JL_ROUTINE Pack<T> CallOnReals(Pack<T> x, Pack<T> y) {
  return OnReals<kOperation>(x, y, y);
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
    return AsBits(OnIntegers<OnPacks, kOperation, T>(x, y));
  } else if constexpr (IsLongAndRare(kOperation)) {
    return AsBits(CallOnReals<kOperation, T>(x, y));
  } else {
    return AsBits(OnReals<kOperation, Pack<T>>(x, y, (NativeVector<T>)third));
  }
}

}  // namespace jax_linalg::JL_ISA
