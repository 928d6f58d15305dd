// XLA FFI handlers for the kernels in a table.
#pragma once

#include <memory>
#include <vector>

#include "kernels/cpu/tables.h"
#include "kernels/ffi/target.h"
#include "xla/ffi/api/ffi.h"

namespace jax_linalg::cpu {

std::unique_ptr<xla::ffi::Ffi> BindOp(const CompiledOp& op);
Needs NeedsOf(const CompiledOp& op, Call call);

// The targets of a table such as `Substitutions`, on the active instruction set.
template <OpTable (*kTable)(Isa)>
std::vector<Target> Targets() {
  return TargetsOf<BindOp, NeedsOf>([] { return kTable(ActiveIsa()); });
}

}  // namespace jax_linalg::cpu
