#pragma once

#include "kernels/ops/call.h"
#include "xla/ffi/api/ffi.h"

namespace jax_linalg {

namespace ffi = ::xla::ffi;

// Checks XLA's arguments against a signature and fills in `call`. Shapes come from the buffers,
// because a shard is smaller than what was traced. If every result is empty, so is the batch.
// The last `extra_results` are the platform's own, and are not looked at.
ffi::Error Decode(const Signature& signature, ffi::RemainingArgs args, ffi::RemainingRets rets,
                  ffi::Dictionary attributes, Call& call, size_t extra_results = 0);

}  // namespace jax_linalg
