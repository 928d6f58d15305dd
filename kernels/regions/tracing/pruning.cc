#include "kernels/regions/tracing/pruning.h"

namespace jax_linalg::tracing {
namespace {

// For each step, the others without which it cannot run: its arguments, the branch or loop that
// holds it, and the other parts of a branch or a loop.
std::vector<std::vector<Value>> Dependencies(const std::vector<Step>& steps) {
  std::vector<std::vector<Value>> needs(steps.size());
  std::vector<Value> open;
  Value last_closed = kNone;
  for (Value value = 0; const Step& step : steps) {
    needs[value] = step.Arguments();
    if (!open.empty() && !step.IsLeaf()) needs[value].push_back(open.back());
    if (step.op == Op::kIfAny || step.op == Op::kLoop) open.push_back(value);
    if (step.op == Op::kMerge) needs[value].push_back(last_closed);
    if (step.op == Op::kNext) needs[step.x].push_back(value);
    if (step.op == Op::kBreakUnless) needs[open.back()].push_back(value);
    if (step.op == Op::kEndIf || step.op == Op::kEndLoop) {
      last_closed = open.back();
      needs[last_closed].push_back(value);
      open.pop_back();
    }
    ++value;
  }
  return needs;
}

std::vector<bool> Needed(const Tape& tape) {
  const std::vector<std::vector<Value>> needs = Dependencies(tape.steps);
  std::vector<bool> is_needed(tape.steps.size());
  for (std::vector<Value> waiting = tape.outputs; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    if (!is_needed[value]) waiting.insert(waiting.end(), needs[value].begin(), needs[value].end());
    is_needed[value] = true;
  }
  return is_needed;
}

}  // namespace

Tape Pruned(const Tape& tape) {
  const std::vector<bool> is_needed = Needed(tape);
  std::vector<Value> new_names(tape.steps.size(), kNone);
  const auto renamed = [&](Value value) { return value == kNone ? kNone : new_names[value]; };
  Tape pruned;
  for (const bool leaves : {true, false}) {
    for (std::size_t value = 0; value < tape.steps.size(); ++value) {
      const Step& step = tape.steps[value];
      if (!is_needed[value] || step.IsLeaf() != leaves) continue;
      new_names[value] = static_cast<Value>(pruned.steps.size());
      pruned.steps.push_back(
          {step.op, renamed(step.x), renamed(step.y), renamed(step.z), step.literal});
    }
  }
  for (const Value output : tape.outputs) pruned.outputs.push_back(renamed(output));
  return pruned;
}

}  // namespace jax_linalg::tracing
