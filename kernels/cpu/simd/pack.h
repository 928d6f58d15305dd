// A `Real` (see real.h) that holds the same entry of several matrices, one in each SIMD lane.
#pragma once

#include "kernels/cpu/simd/instructions.h"

namespace jax_linalg::JL_ISA {

template <class T>
struct PackMask {
  NativeVector<BitsOf<T>> bits;

  JL_INLINE friend PackMask operator&(PackMask x, PackMask y) { return {x.bits & y.bits}; }
  JL_INLINE friend PackMask operator|(PackMask x, PackMask y) { return {x.bits | y.bits}; }
  JL_INLINE friend PackMask operator!(PackMask x) { return {~x.bits}; }
  JL_INLINE friend bool AnyLane(PackMask x) { return VectorAny<T>(x.bits); }
};

template <class T>
struct Pack {
  using Scalar = T;
  using Native = NativeVector<T>;
  using Bits = NativeVector<BitsOf<T>>;
  using Pattern = NativeVector<std::make_unsigned_t<BitsOf<T>>>;
  using Mask = PackMask<T>;
  static constexpr int kLanes = sizeof(Native) / sizeof(T);

  Native lanes;

  Pack() = default;
  JL_INLINE Pack(Native lanes) : lanes(lanes) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  JL_INLINE Pack(Number x) : lanes(static_cast<T>(x) - Native{}) {}

  JL_INLINE friend Pack operator-(Pack x) { return -x.lanes; }
  JL_INLINE friend Pack operator+(Pack x, Pack y) { return x.lanes + y.lanes; }
  JL_INLINE friend Pack operator-(Pack x, Pack y) { return x.lanes - y.lanes; }
  JL_INLINE friend Pack operator*(Pack x, Pack y) { return x.lanes * y.lanes; }
  JL_INLINE friend Pack operator/(Pack x, Pack y) { return x.lanes / y.lanes; }

  JL_INLINE friend Mask operator==(Pack x, Pack y) { return {(Bits)(x.lanes == y.lanes)}; }
  JL_INLINE friend Mask operator!=(Pack x, Pack y) { return {(Bits)(x.lanes != y.lanes)}; }
  JL_INLINE friend Mask operator<(Pack x, Pack y) { return {(Bits)(x.lanes < y.lanes)}; }
  JL_INLINE friend Mask operator<=(Pack x, Pack y) { return {(Bits)(x.lanes <= y.lanes)}; }
  JL_INLINE friend Mask operator>(Pack x, Pack y) { return y < x; }
  JL_INLINE friend Mask operator>=(Pack x, Pack y) { return y <= x; }

  // Testing the sign bit is what the blend instructions do.
  JL_INLINE friend Pack Select(Mask mask, Pack if_true, Pack if_false) {
    return mask.bits < 0 ? if_true.lanes : if_false.lanes;
  }
  JL_INLINE friend Pack Max(Pack x, Pack y) { return x.lanes > y.lanes ? x.lanes : y.lanes; }
  JL_INLINE friend Pack Min(Pack x, Pack y) { return x.lanes < y.lanes ? x.lanes : y.lanes; }

  JL_INLINE friend Pack MulAdd(Pack x, Pack y, Pack z) {
    return VectorMulAdd<T>(x.lanes, y.lanes, z.lanes);
  }
  JL_INLINE friend Pack Sqrt(Pack x) { return VectorSqrt<T>(x.lanes); }
  JL_INLINE friend Pack Abs(Pack x) { return FromPattern(PatternOf(x) & ~kSignBit<T>); }
  JL_INLINE friend Pack CopySign(Pack x, Pack sign) {
    return FromPattern(PatternOf(Abs(x)) | (PatternOf(sign) & kSignBit<T>));
  }

  JL_INLINE friend Pattern PatternOf(Pack x) { return (Pattern)x.lanes; }
  JL_INLINE static Pack FromPattern(Pattern pattern) { return (Native)pattern; }
  JL_INLINE friend Mask HasAnyBit(Pack x, std::make_unsigned_t<BitsOf<T>> bits) {
    return {(Bits)((PatternOf(x) & bits) != 0)};
  }
};

}  // namespace jax_linalg::JL_ISA
