// Appends steps to a tape, unless their values are known already. No value changes by a bit, with
// subnormal numbers flushed or kept, except for the sign and payload of a NaN.
#pragma once

#include <map>
#include <optional>

#include "kernels/regions/tracing/tape.h"

namespace jax_linalg::tracing {

// The first two values of every tape, so that zeroed memory holds the number zero.
inline constexpr Value kZero = 0, kFalse = 1;

class Builder {
 public:
  explicit Builder(bool is_double);

  const std::vector<Step>& steps() const { return steps_; }
  Value size() const { return static_cast<Value>(steps_.size()); }

  // The value of an arithmetic step.
  Value Add(Step step);
  // Appends any step as it is.
  Value Append(const Step& step);

  // Later steps may not use the values from `first` on, except for inputs and constants.
  void HideFrom(Value first);
  void RemoveFrom(Value first);

  std::optional<bool> KnownTruth(Value mask) const;

 private:
  // These return kNone if they find no simpler form.
  Value Simplified(const Step& step);
  template <class T>
  Value Folded(const Step& step);
  Value SimplifiedSum(Value x, Value y);
  Value SimplifiedProduct(Value x, Value y);
  Value SimplifiedMultiplyAdd(Value x, Value y, Value z);
  Value SimplifiedComparison(const Step& step);
  Value SimplifiedLogic(const Step& step);
  Value SimplifiedSelect(Value mask, Value if_true, Value if_false);

  bool Is(Value value, Op op) const { return steps_[value].op == op; }
  bool IsNumber(Value value, double number) const;
  bool IsChoiceOfConstants(Value value, int depth) const;
  bool IsFlushed(Value value, int depth = 4) const;

  bool is_double_;
  std::vector<Step> steps_;
  std::map<Step, Value> visible_;
};

}  // namespace jax_linalg::tracing
