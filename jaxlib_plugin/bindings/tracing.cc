// Hands Python the tapes (see kernels/regions/tracing/tape.h) of a region's functions and kernels.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "jaxlib_plugin/bindings/needs.h"
#include "kernels/regions/operation_codes.h"
#include "kernels/regions/tracing/tracer.h"

namespace jax_linalg::tracing {
namespace {

namespace py = pybind11;

py::tuple ForPython(const Tape& tape) {
  const std::vector<py::str> names(std::begin(kOpNames), std::end(kOpNames));
  py::list steps;
  for (const Step& step : tape.steps) {
    const py::tuple arguments = py::cast(step.Arguments());
    steps.append(py::make_tuple(names[static_cast<int>(step.op)], arguments, step.literal));
  }
  return py::make_tuple(steps, tape.outputs);
}

py::tuple Function(const std::string& name, const std::string& dtype, bool fused) {
  if (dtype != "float32" && dtype != "float64") throw py::value_error(dtype + " is not real");
  for (const regions::Operation& operation : regions::kOperations) {
    if (name != operation.name) continue;
    const Tape tape = TracerFor(fused).trace_function(operation.code, dtype == "float64");
    if (!tape.outputs.empty()) return ForPython(tape);
  }
  throw py::key_error(name);
}

py::tuple Kernel(const std::string& name, const std::map<std::string, bool>& flags,
                 const NamedTypes& operands, const NamedTypes& results, bool fused, bool panels) {
  for (const TracedKernel& kernel : TracerFor(fused).kernels) {
    if (name != kernel.signature->name) continue;
    Call call;
    const ffi::Error error = DecodeTypes(*kernel.signature, WithBatchOf(1, operands),
                                         WithBatchOf(1, results), flags, call);
    if (error.failure()) throw py::value_error(error.message());
    if (call.batch != 1 || std::ranges::count(call.sizes, 0) > 0)
      throw py::value_error("a kernel must be given one problem, which is not empty");
    return ForPython(kernel.trace(call, panels));
  }
  throw py::key_error(name);
}

std::vector<std::string> KernelNames() {
  std::vector<std::string> names;
  for (const TracedKernel& kernel : TracerFor(true).kernels)
    names.push_back(kernel.signature->name);
  return names;
}

}  // namespace
}  // namespace jax_linalg::tracing

PYBIND11_MODULE(_tracing, module, pybind11::mod_gil_not_used()) {
  using namespace jax_linalg::tracing;
  using pybind11::arg;
  module.attr("version") = JL_VERSION;
  module.attr("kernels") = KernelNames();
  module.def("function", Function, arg("name"), arg("dtype"), arg("fused"),
             "The steps and the outputs of an operation on real numbers. A step is the name of "
             "what it does, the indices of its arguments, and a literal.");
  module.def("kernel", Kernel, arg("name"), arg("flags"), arg("operands"), arg("results"),
             arg("fused"), arg("panels") = true,
             "The same for a kernel on one matrix. An array is a dtype's name and a shape. A "
             "GPU's regions have no panels.");
}
