// The axes of a call of an FFT, for the ops and for a platform that caches their constants.
#pragma once

#include "kernels/ops/call.h"

namespace jax_linalg {

enum class FftKind { kComplex, kRealForward, kRealInverse };

// A transform runs along these. Each has the entry of `Call::tables` at its own place.
inline constexpr char kFftAxes[] = "abn";

// The last is real if the call has a half spectrum, of size 'h'.
JL_INLINE bool IsRealFftAxis(const Call& call, int axis) {
  return axis == 2 && call.size('h') >= 0;
}

}  // namespace jax_linalg
