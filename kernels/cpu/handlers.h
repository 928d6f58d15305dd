// XLA FFI handlers for the kernels in a table.
#pragma once

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/cpu/tables.h"
#include "kernels/ffi/target.h"
#include "xla/ffi/api/ffi.h"

namespace jax_linalg::cpu {

std::unique_ptr<xla::ffi::Ffi> BindKernel(const Kernel& kernel);

// XLA takes a bare function pointer, so each place in a table needs a function of its own.
template <KernelTable (*kTable)(Isa), int kIndex>
XLA_FFI_Error* Handle(XLA_FFI_CallFrame* frame) {
  static const auto* const bound = BindKernel(kTable(ActiveIsa()).kernels[kIndex]).release();
  return bound->Call(frame);
}

// The targets of a table such as `Solves`, on the active instruction set.
template <KernelTable (*kTable)(Isa)>
std::vector<Target> Targets() {
  constexpr auto kHandlers = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{Handle<kTable, kIndex>...};
  }(std::make_integer_sequence<int, kMaxKernelsInTable>());

  const KernelTable table = kTable(ActiveIsa());
  std::vector<Target> targets;
  for (int i = 0; i < table.size; ++i)
    targets.push_back({table.kernels[i].signature->name, kHandlers[i]});
  return targets;
}

}  // namespace jax_linalg::cpu
