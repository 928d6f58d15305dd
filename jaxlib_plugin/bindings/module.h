// What every extension module offers the loader.
#pragma once

#include <pybind11/pybind11.h>

#include <vector>

#if defined(JL_GPU)
#include "kernels/gpu/handlers.h"
#include "kernels/gpu/runtime.h"
#else
#include "kernels/cpu/handlers.h"
#endif

namespace jax_linalg {

#if defined(JL_GPU)
namespace platform = gpu;

inline void DescribePlatform(pybind11::module_& module) {
  module.attr("vendor") = gpu::ThisRuntime().vendor;
  module.attr("instruction_set") = gpu::ThisRuntime().architectures;
  module.attr("vector_bytes") = 0;
}
#else
namespace platform = cpu;

inline void DescribePlatform(pybind11::module_& module) {
  module.attr("vendor") = "cpu";
  module.attr("instruction_set") = cpu::Name(cpu::ActiveIsa());
  module.attr("vector_bytes") = cpu::VectorBytes(cpu::ActiveIsa());
}
#endif

template <auto... kTables>
void DefineModule(pybind11::module_& module) {
  module.attr("version") = JL_VERSION;
  module.attr("api_version") = 1;  // XLA's typed FFI.
  module.attr("batch_partitionable") = true;
  DescribePlatform(module);
  module.def(
      "registrations",
      [] {
        pybind11::dict handlers;
        for (const std::vector<Target>& targets : {platform::Targets<kTables>()...}) {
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
