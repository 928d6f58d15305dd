#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/ops/call.h"
#include "xla/ffi/api/ffi.h"

namespace jax_linalg {

namespace ffi = ::xla::ffi;

// Checks XLA's arguments against a signature and fills in `call`. Shapes come from the buffers,
// because a shard is smaller than what was traced. If every result is empty, so is the batch.
// The last `extra_results` are the platform's own, and are not looked at.
ffi::Error Decode(const Signature& signature, ffi::RemainingArgs args, ffi::RemainingRets rets,
                  ffi::Dictionary attributes, Call& call, size_t extra_results = 0);

struct ArrayType {
  ffi::DataType type;
  std::vector<int64_t> shape;
};

// The same for a call that is only being planned, and so has no data.
ffi::Error DecodeTypes(const Signature& signature, const std::vector<ArrayType>& operands,
                       const std::vector<ArrayType>& results,
                       const std::map<std::string, bool>& flags, Call& call);

}  // namespace jax_linalg
