// What every extension module offers the loader.
#pragma once

#include <pybind11/pybind11.h>

#include <vector>

#include "kernels/cpu/handlers.h"

namespace jax_linalg {

template <cpu::KernelTable (*... kTables)(cpu::Isa)>
void DefineModule(pybind11::module_& module) {
  module.attr("version") = JL_VERSION;
  module.attr("api_version") = 1;  // XLA's typed FFI.
  module.attr("batch_partitionable") = true;
  module.attr("instruction_set") = cpu::Name(cpu::ActiveIsa());
  module.attr("vector_bytes") = cpu::VectorBytes(cpu::ActiveIsa());
  module.def(
      "registrations",
      [] {
        pybind11::dict handlers;
        for (const std::vector<Target>& targets : {cpu::Targets<kTables>()...}) {
          for (const Target& target : targets) {
            handlers[TargetName(target.op).c_str()] =
                pybind11::capsule(reinterpret_cast<void*>(target.handler));
          }
        }
        return handlers;
      },
      "Maps the name of each XLA FFI target to its handler.");
}

}  // namespace jax_linalg
