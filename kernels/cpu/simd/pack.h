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
  JL_INLINE friend Pack Abs(Pack x) { return (Native)((Bits)x.lanes & ~kSignBit); }
  JL_INLINE friend Pack CopySign(Pack x, Pack sign) {
    return (Native)(((Bits)x.lanes & ~kSignBit) | ((Bits)sign.lanes & kSignBit));
  }
  JL_INLINE friend Pack FloorPowerOfTwo(Pack x) {
    return (Native)((Bits)x.lanes & kExponentBits<T>);
  }
  JL_INLINE friend Pack ExponentOf(Pack x) {
    return (Native)((Bits)x.lanes >> kFractionBits<T> | (Bits)Pack(kLowestBitIsOne<T>).lanes) -
           kExponentShift<T>;
  }
  JL_INLINE friend Pack TwoToThe(Pack x) {
    return (Native)((Bits)(x.lanes + kExponentShift<T>) << kFractionBits<T>);
  }
  JL_INLINE friend Pack InvertPowerOfTwo(Pack x) {
    return (Native)(2 * kBitsOfOne<T> - (Bits)x.lanes);
  }

 private:
  static constexpr BitsOf<T> kSignBit = std::numeric_limits<BitsOf<T>>::min();
};

}  // namespace jax_linalg::JL_ISA
