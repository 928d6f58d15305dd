// The module of jax_linalg_region. It also tells Python the layout and the codes of a program.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "kernels/regions/calls.h"

#if defined(JL_GPU)
#include "kernels/gpu/runtime.h"
#include "kernels/regions/gpu/handler.h"
#else
#include "kernels/cpu/subnormals.h"
#include "kernels/regions/cpu/binding.h"
#endif

namespace jax_linalg::regions {
namespace {

template <size_t kCount>
std::vector<std::string> Listed(const char* const (&names)[kCount]) {
  return {names, names + kCount};
}

// For each record of format.h: its opcode or None, and its fields with commas between.
template <class... Records>
pybind11::dict Layouts(const std::tuple<Records...>&) {
  pybind11::dict layouts;
  const auto add = [&]<class Record>() {
    std::optional<Word> opcode;
    if constexpr (requires { Record::kOpcode; }) opcode = Record::kOpcode;
    layouts[Record::kName] = std::pair(opcode, Record::kFields);
  };
  (add.template operator()<Records>(), ...);
  return layouts;
}

template <class Pointee>
pybind11::capsule Capsule(Pointee* pointer) {
  return pybind11::capsule(reinterpret_cast<const void*>(pointer));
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
  module.attr("kernels") = KernelNames();
  module.attr("most_blocks") = gpu::ThisRuntime().most_blocks;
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

void DescribePlatform(pybind11::module_& module) {
  module.attr("has_avx2") = cpu::IsBuilt(cpu::Isa::kAvx2);
  module.def(
      "scratch_bytes",
      [](const std::vector<Word>& words) {
        return BoundProgram(words, {}, cpu::Isa::kBaseline).plan.scratch_bytes;
      },
      "What one pack of a program takes. Raises Refusal if the handler would not run it.");
}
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
  const Handlers& handlers = ThisPlatformsHandlers();
  using pybind11::literals::operator""_a;
  module.attr("handlers") = pybind11::dict("instantiate"_a = Capsule(handlers.instantiate),
                                           "execute"_a = Capsule(handlers.execute));
  if (handlers.initialize) module.attr("handlers")["initialize"] = Capsule(handlers.initialize);
  module.attr("state_type") = pybind11::dict("type_id"_a = Capsule(handlers.state_id),
                                             "type_info"_a = Capsule(handlers.state_info));
  module.attr("format_version") = kFormatVersion;
  module.attr("cell_step") = jax_linalg::kCellStep;
  module.attr("most_cells") = kMostCells;
  module.attr("most_batch_axes") = kMostBatchAxes;
  module.attr("layouts") = Layouts(format::Records());
  module.attr("sums") = pybind11::dict("none"_a = static_cast<Word>(Sums::kNone),
                                       "plain"_a = static_cast<Word>(Sums::kPlain),
                                       "with errors"_a = static_cast<Word>(Sums::kWithErrors));
  module.attr("architectures") = pybind11::dict("x86_64"_a = static_cast<Word>(Architecture::kX86),
                                                "aarch64"_a = static_cast<Word>(Architecture::kArm),
                                                "cuda"_a = static_cast<Word>(Architecture::kCuda),
                                                "rocm"_a = static_cast<Word>(Architecture::kRocm));
  module.attr("types") = Listed(kTypeNames);
  module.attr("dtypes") = Listed(kDtypeNames);
  module.attr("functions") = Functions();
  pybind11::register_local_exception<MalformedProgram>(module, "Refusal");
  DescribePlatform(module);
  module.def("evaluate", Evaluate, "Applies a function to the bits of constants.");
}
