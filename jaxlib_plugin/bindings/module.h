// What every extension module offers the loader.
#pragma once

#include <pybind11/pybind11.h>

#include <vector>

#include "jaxlib_plugin/bindings/needs.h"

#if defined(JL_GPU)
#include "kernels/gpu/handlers.h"
#include "kernels/gpu/runtime.h"
#else
#include "kernels/cpu/caches.h"
#include "kernels/cpu/handlers.h"
#endif

namespace jax_linalg {

#if defined(JL_GPU)
namespace platform = gpu;

inline void DescribePlatform(pybind11::module_& module) {
  module.attr("vendor") = gpu::ThisRuntime().vendor;
  module.attr("instruction_set") = gpu::ThisRuntime().architectures;
  module.attr("vector_bytes") = 0;
  module.attr("shared_bytes") = gpu::ThisRuntime().shared_bytes;
}
#else
namespace platform = cpu;

inline void DescribePlatform(pybind11::module_& module) {
  module.attr("vendor") = "cpu";
  module.attr("instruction_set") = cpu::Name(cpu::ActiveIsa());
  module.attr("vector_bytes") = cpu::VectorBytes(cpu::ActiveIsa());
  module.attr("l1_bytes") = cpu::ThisProcessorsCaches().l1_bytes;
  module.attr("l2_bytes") = cpu::ThisProcessorsCaches().l2_bytes;
}
#endif

template <auto... kTables>
void DefineModule(pybind11::module_& module) {
  module.attr("version") = JL_VERSION;
  module.attr("api_version") = 1;  // XLA's typed FFI.
  module.attr("batch_partitionable") = true;
  DescribePlatform(module);

  std::vector<Target> targets;
  for (const std::vector<Target>& table : {platform::Targets<kTables>()...})
    targets.insert(targets.end(), table.begin(), table.end());
  DefineNeeds(module, targets);
  module.def(
      "registrations",
      [targets] {
        pybind11::dict handlers;
        for (const Target& target : targets) {
          handlers[TargetName(target.op).c_str()] =
              pybind11::capsule(reinterpret_cast<void*>(target.handler));
        }
        return handlers;
      },
      "Maps the name of each XLA FFI target to its handler.");
}

}  // namespace jax_linalg
