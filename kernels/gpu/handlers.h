// XLA FFI handlers for the kernels in a table.
//
// Besides an op's flags they take the optional integer attributes of a `Preference`. With
// `workspace_bytes`, there is one more result, of that many bytes for each matrix.
#pragma once

#include <memory>
#include <vector>

#include "kernels/ffi/target.h"
#include "kernels/gpu/kernel.h"
#include "xla/ffi/api/ffi.h"

namespace jax_linalg::gpu {

std::unique_ptr<xla::ffi::Ffi> BindOp(const CompiledOp& op);
Needs NeedsOf(const CompiledOp& op, Call call);

template <OpTable (*kTable)()>
std::vector<Target> Targets() {
  return TargetsOf<BindOp, NeedsOf>([] { return kTable(); });
}

}  // namespace jax_linalg::gpu
