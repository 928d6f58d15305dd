#include "kernels/regions/tracing/recorder.h"

#include <algorithm>

#include "kernels/regions/tracing/pruning.h"

namespace jax_linalg::tracing {
namespace {

thread_local Recorder* current = nullptr;

template <class Bindings>
auto* Find(Bindings& bindings, const Value* variable) {
  const auto found =
      std::ranges::find_if(bindings, [&](const auto& entry) { return entry.variable == variable; });
  return found == bindings.end() ? nullptr : &*found;
}

}  // namespace

Recorder::Recorder(bool is_double) : builder_(is_double) { current = this; }
Recorder::~Recorder() { current = nullptr; }
Recorder& Recorder::Current() { return *current; }

Tape Recorder::Finish(const std::vector<Value>& outputs) const {
  return Pruned({builder_.steps(), outputs});
}

void Recorder::Assign(Value* variable, Value value) {
  if (!scopes_.empty() && !Find(scopes_.back().before, variable))
    scopes_.back().before.push_back({variable, *variable});
  *variable = value;
}

void Recorder::Forget(Value* variable) {
  const auto is_it = [&](const Binding& binding) { return binding.variable == variable; };
  for (Scope& scope : scopes_) {
    std::erase_if(scope.before, is_it);
    std::erase_if(scope.at_break, is_it);
  }
}

Recorder::Bindings Recorder::CloseScope() {
  Bindings changes;
  for (const auto [variable, before] : scopes_.back().before) {
    if (*variable != before) changes.push_back({variable, *variable});
    *variable = before;
  }
  scopes_.pop_back();
  return changes;
}

void Recorder::IfAny(Value mask, const std::function<void()>& body) {
  if (const std::optional<bool> truth = builder_.KnownTruth(mask)) {
    if (*truth) body();
    return;
  }
  const Value start = builder_.Append({Op::kIfAny, mask});
  scopes_.emplace_back();
  body();
  const Bindings changes = CloseScope();
  builder_.HideFrom(start);
  builder_.Append({Op::kEndIf});
  for (const auto [variable, value] : changes)
    Assign(variable, builder_.Append({Op::kMerge, value, *variable}));
}

void Recorder::Loop(const std::function<void()>& body) {
  const Value start = builder_.size();
  // Each try finds more of the variables that the loop carries, until there are no more.
  Bindings carried;
  for (;; builder_.RemoveFrom(start)) {
    builder_.Append({Op::kLoop});
    scopes_.emplace_back();
    for (auto& [variable, step] : carried) {
      step = builder_.Append({Op::kCarried, *variable});
      Assign(variable, step);
    }
    body();
    const Scope scope = scopes_.back();
    const Bindings changes = CloseScope();
    const size_t known = carried.size();
    for (const Binding& change : changes) {
      if (!Find(carried, change.variable)) carried.push_back(change);
    }
    if (carried.size() > known) continue;

    for (const auto [variable, step] : carried) {
      const Binding* change = Find(changes, variable);
      builder_.Append({Op::kNext, step, change ? change->value : *variable});
    }
    builder_.Append({Op::kEndLoop});
    builder_.HideFrom(scope.break_step);
    for (const auto [variable, value] : scope.at_break) Assign(variable, value);
    return;
  }
}

void Recorder::BreakUnless(Value mask) {
  Scope& scope = scopes_.back();
  scope.break_step = builder_.Append({Op::kBreakUnless, mask});
  for (const Binding& binding : scope.before)
    scope.at_break.push_back({binding.variable, *binding.variable});
}

}  // namespace jax_linalg::tracing
