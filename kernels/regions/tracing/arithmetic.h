// What each step of a tape computes, for folding constants and for testing tapes.
#pragma once

#include <cmath>
#include <stdexcept>
#include <type_traits>

#include "kernels/regions/tracing/tape.h"

namespace jax_linalg::tracing {

template <class T>
using Unsigned = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class T>
T NumberWithBits(uint64_t bits) {
  return __builtin_bit_cast(T, static_cast<Unsigned<T>>(bits));
}

template <class T>
uint64_t BitsOfNumber(T x) {
  return __builtin_bit_cast(Unsigned<T>, x);
}

// From the bits of a step's arguments to those of its value. A mask is 0 or 1.
template <class T>
uint64_t Compute(const Step& step, Unsigned<T> a, Unsigned<T> b, Unsigned<T> c) {
  const T x = NumberWithBits<T>(a), y = NumberWithBits<T>(b), z = NumberWithBits<T>(c);
  // clang-format off
  switch (step.op) {
    case Op::kConstant:
    case Op::kTruth: return step.literal;
    case Op::kAdd: return BitsOfNumber(x + y);
    case Op::kSubtract: return BitsOfNumber(x - y);
    case Op::kMultiply: return BitsOfNumber(x * y);
    case Op::kDivide: return BitsOfNumber(x / y);
    case Op::kNegate: return BitsOfNumber(-x);
    case Op::kMultiplyAdd: return BitsOfNumber(std::fma(x, y, z));
    case Op::kSqrt: return BitsOfNumber(std::sqrt(x));
    case Op::kAbs: return BitsOfNumber(std::abs(x));
    case Op::kLess: return x < y;
    case Op::kLessEqual: return x <= y;
    case Op::kEqual: return x == y;
    case Op::kNot: return !a;
    case Op::kSelect: return a ? b : c;
    case Op::kAnd:
    case Op::kBitsAnd: return a & b;
    case Op::kOr:
    case Op::kBitsOr: return a | b;
    case Op::kBitsXor: return a ^ b;
    case Op::kBitsAdd: return a + b;
    case Op::kBitsSubtract: return a - b;
    case Op::kShiftLeft: return a << step.literal;
    case Op::kShiftRight: return a >> step.literal;
    case Op::kBitsNonzero: return a != 0;
    default: throw std::logic_error("the step is not arithmetic");
  }
  // clang-format on
}

}  // namespace jax_linalg::tracing
