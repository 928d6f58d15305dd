// The module of jax_linalg_region. It also tells Python the codes of a program's format.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#if defined(JL_GPU)
#include "kernels/regions/decode.h"
#include "kernels/regions/gpu/handler.h"
#else
#include "kernels/cpu/subnormals.h"
#include "kernels/regions/cpu/handler.h"
#include "kernels/regions/cpu/program.h"
#endif

namespace jax_linalg::regions {
namespace {

template <size_t kCount>
std::vector<std::string> Listed(const char* const (&names)[kCount]) {
  return {names, names + kCount};
}

std::map<std::pair<std::string, std::string>, Word> Functions() {
  std::map<std::pair<std::string, std::string>, Word> functions;
  for (Word code = 0; code < kFunctionCount; ++code) {
    if (ArityOf(code) > 0)
      functions[{kOperations[code / kTypeCount].name, kTypeNames[code % kTypeCount]}] = code;
  }
  return functions;
}

#if defined(JL_GPU)
constexpr auto EvaluateOne = EvaluateAsOnDevice;

void DescribePlatform(pybind11::module_& module) {
  pybind11::register_local_exception<MalformedProgram>(module, "Refusal");
  module.attr("kernels") = KernelNames();
  module.def(
      "scratch_bytes", [](const std::vector<Word>& words) { return ScratchBytes(words); },
      "What one example of a program takes. Raises Refusal if the handler would not run it.");
}
#else
// The baseline's code, so that every process of a job folds a constant to the same bits.
uint64_t EvaluateOne(Word function, const uint64_t* operands) {
  const cpu::FlushSubnormals flush;
  return baseline::kInterpreter.evaluate(function, operands);
}

void DescribePlatform(pybind11::module_&) {}
#endif

std::vector<uint64_t> Evaluate(Word function, const std::vector<std::vector<uint64_t>>& operands) {
  if (ArityOf(function) == 0 || std::ssize(operands) != ArityOf(function))
    throw pybind11::value_error("no function takes these operands");
  std::vector<uint64_t> results(operands[0].size());
  for (size_t i = 0; i < results.size(); ++i) {
    uint64_t bits[3] = {};
    for (size_t k = 0; k < operands.size(); ++k) bits[k] = operands[k].at(i);
    results[i] = EvaluateOne(function, bits);
  }
  return results;
}

}  // namespace
}  // namespace jax_linalg::regions

PYBIND11_MODULE(_region, module, pybind11::mod_gil_not_used()) {
  using namespace jax_linalg::regions;
  module.attr("version") = JL_VERSION;
  module.attr("api_version") = 1;
  module.attr("handler") = pybind11::capsule(reinterpret_cast<void*>(Handler));
  module.attr("format_version") = kFormatVersion;
  module.attr("cell_step") = jax_linalg::kCellStep;
  module.attr("most_cells") = kMostCells;
  module.attr("most_batch_axes") = kMostBatchAxes;
  module.attr("opcodes") = Listed(kOpcodeNames);
  module.attr("types") = Listed(kTypeNames);
  module.attr("dtypes") = Listed(kDtypeNames);
  module.attr("functions") = Functions();
  DescribePlatform(module);
  module.def("evaluate", Evaluate, "Applies a function to the bits of constants.");
}
