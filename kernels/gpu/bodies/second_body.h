// A second body is another way for a GPU's team to do an op. It is a kernel with a name of its own,
// which takes the op's operands, results and flags, and gives the op's pivots, signs and order.
// Besides what ops/op.h lists, it may have:
//
//   TeamThreads()   the one size of team that it works with
#pragma once

#include "kernels/ops/op.h"

namespace jax_linalg::gpu {

constexpr Signature Renamed(Signature signature, const char* name) {
  signature.name = name;
  return signature;
}

// `accepts` takes the place of the signature's own test.
constexpr Signature Restricted(Signature signature, bool (*accepts)(const Call&),
                               const char* requirement) {
  signature.accepts = accepts;
  signature.requirement = requirement;
  return signature;
}

}  // namespace jax_linalg::gpu
