// Sines and cosines of large angles, since device code is built without a vendor's library.
#pragma once

#include "kernels/regions/functions.h"

namespace jax_linalg::JL_ISA::elementary {

// 64 bits of 2/π, of which the first has the value 2^-place.
JL_INLINE uint64_t BitsOfTwoOverPi(int place) {
  // The first word stands for the zeros before the point.
  static constexpr uint64_t kBits[] = {
      0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
      0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
      0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
      0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
      0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
  const int word = (place + 63) / 64, shift = (place + 63) % 64;
  return kBits[word] << shift | kBits[word + 1] >> 1 >> (63 - shift);
}

// sin(x + kQuarterTurns π/2) for |x| ≥ 1, by Payne and Hanek's reduction. With |x| = m 2ᵉ for an
// integer m, the bits of 2/π that are worth 2²⁻ᵉ or more add only whole turns, and are left out.
template <int kQuarterTurns>
JL_INLINE double ShiftedSineOfLargeAngle(double x) {
  if (!(Abs(x) < kInfinity<double>)) return kNaN<double>;
  using Long = unsigned __int128;
  const auto bits = __builtin_bit_cast(uint64_t, Abs(x));
  const uint64_t leading_one = uint64_t{1} << kFractionBits<double>;
  const Long m = (bits & (leading_one - 1)) | leading_one;
  const int e = static_cast<int>(bits >> kFractionBits<double>) - 1023 - kFractionBits<double>;

  // Quarter turns modulo four, with two bits before the point and 126 after it.
  const Long turns = (m * BitsOfTwoOverPi(e - 1) << 64) + m * BitsOfTwoOverPi(e + 63) +
                     (m * BitsOfTwoOverPi(e + 127) >> 64);
  const int nearest = static_cast<int>((turns + (Long{1} << 125)) >> 126);
  const bool is_short = (turns >> 125 & 1) != 0;  // Of the nearest whole number.
  const Long distance = (is_short ? -turns : turns) << 2;

  // The product with π/2 is in integers too, so that the angle is rounded only once.
  constexpr Long kQuarterPi = 0xc90fdaa22168c235;  // Times 2⁶⁴.
  const Long half_angle =
      (distance >> 64) * kQuarterPi + (static_cast<uint64_t>(distance) * kQuarterPi >> 64);
  const double high = static_cast<double>(static_cast<uint64_t>(half_angle >> 64));
  const double low = static_cast<double>(static_cast<uint64_t>(half_angle));
  const double angle = MulAdd(low, 0x1p-64, high) * (is_short ? -0x1p-63 : 0x1p-63);

  const int quadrant = nearest + kQuarterTurns;
  const double value = quadrant & 1 ? ShiftedSine<1>(angle) : ShiftedSine<0>(angle);
  const bool is_odd_and_mirrored = kQuarterTurns == 0 && x < 0;
  return ((quadrant & 2) != 0) != is_odd_and_mirrored ? -value : value;
}

}  // namespace jax_linalg::JL_ISA::elementary
