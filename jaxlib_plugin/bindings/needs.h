// Tells Python whether a kernel accepts a call, and what it takes, so that Python need not guess.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "kernels/ffi/decode.h"
#include "kernels/ffi/target.h"

namespace jax_linalg {

// For each array, NumPy's name for its dtype, and its shape after the batch axes.
using NamedTypes = std::vector<std::pair<std::string, std::vector<int64_t>>>;

inline std::vector<ArrayType> WithBatchOf(int64_t batch, const NamedTypes& arrays) {
  static const std::map<std::string, ffi::DataType> kTypes = {{"float32", ffi::DataType::F32},
                                                              {"float64", ffi::DataType::F64},
                                                              {"complex64", ffi::DataType::C64},
                                                              {"complex128", ffi::DataType::C128},
                                                              {"int32", ffi::DataType::S32}};
  std::vector<ArrayType> types;
  for (auto [dtype, shape] : arrays) {
    shape.insert(shape.begin(), batch);
    types.push_back({kTypes.contains(dtype) ? kTypes.at(dtype) : ffi::DataType::INVALID, shape});
  }
  return types;
}

inline pybind11::dict DescribeNeeds(const Target& target, const NamedTypes& operands,
                                    const NamedTypes& results,
                                    const std::map<std::string, bool>& flags) {
  // The batch is empty, since no answer depends on it and there is no data.
  Call call;
  const ffi::Error error = DecodeTypes(*target.signature, WithBatchOf(0, operands),
                                       WithBatchOf(0, results), flags, call);
  if (error.failure()) throw pybind11::value_error(error.message());
  const Needs needs = target.needs(call);
  pybind11::dict answer;
  answer["scratch_bytes"] = needs.scratch_bytes;
  answer["work"] = needs.work;
  answer["in_registers"] = needs.in_registers;
  answer["takes_workspace"] = needs.takes_workspace;
  return answer;
}

inline void DefineNeeds(pybind11::module_& module, const std::vector<Target>& targets) {
  module.def(
      "needs",
      [targets](const std::string& name, const NamedTypes& operands, const NamedTypes& results,
                const std::map<std::string, bool>& flags) {
        for (const Target& target : targets) {
          if (TargetName(target.op) == name) return DescribeNeeds(target, operands, results, flags);
        }
        throw pybind11::key_error(name);
      },
      "needs(target, operands, results, flags) tells what one matrix of such a call takes. An "
      "array is a dtype's name and a shape without batch axes. Raises ValueError if the handler "
      "would refuse the call.");
}

}  // namespace jax_linalg
