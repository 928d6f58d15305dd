#pragma once

#include "kernels/ops/call.h"
#include "xla/ffi/api/ffi.h"

namespace jax_linalg {

namespace ffi = ::xla::ffi;

// Checks XLA's arguments against a signature and fills in `call`. Shapes come from the buffers,
// because a shard is smaller than what was traced. If every result is empty, so is the batch.
ffi::Error Decode(const Signature& signature, ffi::RemainingArgs args, ffi::RemainingRets rets,
                  ffi::Dictionary attributes, Call& call);

}  // namespace jax_linalg
