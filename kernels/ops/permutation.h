#pragma once

#include "kernels/algorithms/permutation.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// pivots → permutation. There is no arithmetic to share, so each matrix is done where it lies.
template <class>
class PivotsToPermutationOp {
 public:
  static constexpr Signature kSignature = {
      .name = "lu_pivots_to_permutation",
      .inputs = {{"k", Holds::kIndices}},
      .outputs = {{"m", Holds::kIndices}},
      .accepts =
          [](const Call& call) {
            const bool in_place =
                call.inputs[0] == call.outputs[0] && call.batch * call.size('k') > 0;
            return call.size('k') <= call.size('m') && !in_place;
          },
      .requirement = "the permutation must be at least as long as the pivots, and apart from them"};

  JL_INLINE PivotsToPermutationOp(const Call& call, Arena&)
      : pivots_(static_cast<const int32_t*>(call.inputs[0])),
        permutations_(static_cast<int32_t*>(call.outputs[0])),
        count_(call.size('k')),
        size_(call.size('m')) {}

  JL_INLINE double Work() const { return 32.0 * size_; }

  template <class Team, class Io>
  JL_INLINE void Run(Team, const Io& io) const {
    io.ForEachMatrix([&](int64_t index) {
      PivotsToPermutation(pivots_ + index * count_, count_, permutations_ + index * size_, size_);
    });
  }

 private:
  const int32_t* pivots_;
  int32_t* permutations_;
  int count_, size_;
};

}  // namespace jax_linalg::JL_ISA
