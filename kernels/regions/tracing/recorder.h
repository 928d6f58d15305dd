// Records C++ code that runs on symbols. A *variable* is the place in which a symbol keeps its
// value. The recorder hears of every assignment, and so knows what a branch or a loop changes.
#pragma once

#include <functional>

#include "kernels/regions/tracing/builder.h"

namespace jax_linalg::tracing {

class Recorder {
 public:
  // While it lives, it is the `Current` one of its thread.
  explicit Recorder(bool is_double);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  static Recorder& Current();

  Value Add(const Step& step) { return builder_.Add(step); }
  Value NextInput() { return Add({.op = Op::kInput, .literal = input_count_++}); }
  Tape Finish(const std::vector<Value>& outputs) const;

  void Assign(Value* variable, Value value);
  // To be called when a variable's life ends.
  void Forget(Value* variable);

  void IfAny(Value mask, const std::function<void()>& body);
  // The body calls `BreakUnless` once. It is run several times, of which the last is kept.
  void Loop(const std::function<void()>& body);
  void BreakUnless(Value mask);

 private:
  struct Binding {
    Value* variable;
    Value value;
  };
  using Bindings = std::vector<Binding>;

  // An open branch or loop.
  struct Scope {
    Bindings before;    // The variables that it has assigned, with their values at its start.
    Bindings at_break;  // Those that a loop had assigned by its `break_unless`, as they were then.
    Value break_step = kNone;
  };

  // Ends the innermost scope, and undoes its assignments. Returns the values that it changed.
  Bindings CloseScope();

  Builder builder_;
  std::vector<Scope> scopes_;
  uint64_t input_count_ = 0;
};

}  // namespace jax_linalg::tracing
