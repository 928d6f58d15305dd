// XLA FFI handlers for the kernels in a table.
#pragma once

#include <memory>
#include <vector>

#include "kernels/cpu/tables.h"
#include "kernels/ffi/target.h"
#include "xla/ffi/api/ffi.h"

namespace jax_linalg::cpu {

std::unique_ptr<xla::ffi::Ffi> BindKernel(const Kernel& kernel);
Needs NeedsOf(const Kernel& kernel, Call call);

// The targets of a table such as `Solves`, on the active instruction set.
template <KernelTable (*kTable)(Isa)>
std::vector<Target> Targets() {
  return TargetsOf<BindKernel, NeedsOf>([] { return kTable(ActiveIsa()); });
}

}  // namespace jax_linalg::cpu
