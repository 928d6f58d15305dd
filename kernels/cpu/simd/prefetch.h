// Fetching memory during the arithmetic. An FFT would otherwise wait for its operand, then compute,
// and then wait for the cache lines of its result.
#pragma once

#include "kernels/algorithms/team.h"
#include "kernels/cpu/simd/instructions.h"

namespace jax_linalg::JL_ISA {

// The part of a range that is yet to be asked for. It may pass the end of a buffer, since a
// prefetch never faults.
class PrefetchRange {
 public:
  JL_INLINE PrefetchRange(const void* buffer, size_t offset, size_t bytes)
      : next_(reinterpret_cast<uintptr_t>(buffer) + offset), end_(next_ + bytes) {}

  // As much as a butterfly of radix 8 in two passes accounts for.
  JL_INLINE void FetchSome() {
    if (next_ >= end_) return;
    JL_UNROLL for (int offset = 0; offset < kStep; offset += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<const void*>(next_ + offset), 0, /*locality=*/2);
    }
    next_ += kStep;
  }

 private:
  static constexpr int kLineBytes = 64, kStep = 8 * JL_VECTOR_BYTES;
  uintptr_t next_, end_;
};

// One thread that fetches a little of both ranges at each step of its loops over pairs.
struct FetchingTeam : SoloTeam<kVectorRegisters> {
  PrefetchRange* ranges;

  JL_INLINE explicit FetchingTeam(PrefetchRange (&both)[2]) : ranges(both) {}

  template <class Body>
  JL_INLINE void ForEachPair(int rows, int cols, const Body& body) const {
    SoloTeam::ForEachPair(rows, cols, [&](int i, int j) {
      ranges[0].FetchSome();
      ranges[1].FetchSome();
      body(i, j);
    });
  }
};

}  // namespace jax_linalg::JL_ISA
