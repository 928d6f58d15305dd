#pragma once

#include <array>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/ffi/versions.h"
#include "kernels/ops/table.h"

namespace jax_linalg {

// An op's entry point on one platform.
struct Target {
  const char* op;
  XLA_FFI_Handler* handler;
  const Signature* signature = nullptr;
  std::function<Needs(const Call&)> needs = nullptr;
};

// The name under which XLA knows an op.
inline std::string TargetName(const char* op) { return std::string("jax_linalg_") + op; }

// XLA takes a bare function pointer, so each place in a table needs a function of its own.
template <auto kBind, class GetTable, int kIndex>
XLA_FFI_Error* Handle(XLA_FFI_CallFrame* frame) {
  static const auto* const bound = kBind(GetTable()().ops[kIndex]).release();
  return CallHandler(*bound, frame);
}

// The targets of the table that `get_table` returns. kBind(op) makes a handler, and
// kNeeds(op, call) tells what a call takes.
template <auto kBind, auto kNeeds, class GetTable>
std::vector<Target> TargetsOf(GetTable get_table) {
  constexpr auto kHandlers = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{Handle<kBind, GetTable, kIndex>...};
  }(std::make_integer_sequence<int, kMaxOpsInTable>());

  const auto table = get_table();
  std::vector<Target> targets;
  for (int i = 0; i < table.size; ++i) {
    const auto& op = table.ops[i];
    targets.push_back({op.signature->name, kHandlers[i], op.signature,
                       [&op](const Call& call) { return kNeeds(op, call); }});
  }
  return targets;
}

}  // namespace jax_linalg
