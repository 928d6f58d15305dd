// Runs a tape slowly, on several lanes at once, for tests.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/regions/tracing/arithmetic.h"

namespace jax_linalg::tracing {

// Fewer than any pack has, and no divisor of a pack's, so that lanes meet other neighbours.
inline constexpr int kEvaluatedLanes = 3;

template <class T>
class Evaluator {
 public:
  using Lanes = std::array<Unsigned<T>, kEvaluatedLanes>;

  explicit Evaluator(const Tape& tape) : tape_(tape) {}

  std::vector<Lanes> Run(const std::vector<Lanes>& inputs) {
    values_.assign(tape_.steps.size(), {});
    for (size_t place = 0; place < tape_.steps.size();) place = Execute(place, inputs);
    std::vector<Lanes> outputs;
    for (const Value output : tape_.outputs) outputs.push_back(Read(output));
    return outputs;
  }

 private:
  // Returns the place of the next step.
  size_t Execute(size_t place, const std::vector<Lanes>& inputs) {
    const Step& step = tape_.steps[place];
    switch (step.op) {
      case Op::kInput:
        values_[place] = inputs.at(step.literal);
        break;
      case Op::kIfAny:
        if (HoldsForAny(step.x)) break;
        was_taken_ = false;
        return After(place, Op::kIfAny, Op::kEndIf);
      case Op::kEndIf:
        was_taken_ = true;
        break;
      case Op::kMerge:
        values_[place] = Read(was_taken_ ? step.x : step.y);
        break;
      case Op::kLoop:
        loops_.push_back(place);
        break;
      case Op::kCarried:
        values_[place] = Read(step.x);
        break;
      case Op::kBreakUnless:
        if (HoldsForAny(step.x)) break;
        loops_.pop_back();
        return After(place, Op::kLoop, Op::kEndLoop);
      case Op::kNext:
        values_[place] = Read(step.y);
        break;
      case Op::kEndLoop:
        return StartAgain(place);
      default:
        const Lanes x = Read(step.x), y = Read(step.y), z = Read(step.z);
        for (int lane = 0; lane < kEvaluatedLanes; ++lane)
          values_[place][lane] = Compute<T>(step, x[lane], y[lane], z[lane]);
    }
    return place + 1;
  }

  size_t StartAgain(size_t end) {
    for (size_t next = end - 1; tape_.steps[next].op == Op::kNext; --next)
      values_[tape_.steps[next].x] = values_[next];
    size_t body = loops_.back() + 1;
    while (tape_.steps[body].op == Op::kCarried) ++body;
    return body;
  }

  // The place after the end of the branch or loop that `place` opens or is in.
  size_t After(size_t place, Op opens, Op closes) const {
    for (int depth = 1; depth > 0;) {
      const Op op = tape_.steps[++place].op;
      depth += (op == opens) - (op == closes);
    }
    return place + 1;
  }

  Lanes Read(Value value) const { return value == kNone ? Lanes{} : values_[value]; }
  bool HoldsForAny(Value mask) const { return Read(mask) != Lanes{}; }

  const Tape& tape_;
  std::vector<Lanes> values_;
  std::vector<size_t> loops_;
  bool was_taken_ = false;
};

// Applies a tape to each example's inputs.
template <class T>
std::vector<std::vector<T>> Evaluate(const Tape& tape,
                                     const std::vector<std::vector<T>>& examples) {
  Evaluator<T> evaluator(tape);
  std::vector<std::vector<T>> results(examples.size());
  std::vector<typename Evaluator<T>::Lanes> inputs(examples[0].size());
  for (size_t first = 0; first < examples.size(); first += kEvaluatedLanes) {
    const size_t count = std::min<size_t>(kEvaluatedLanes, examples.size() - first);
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (size_t lane = 0; lane < count; ++lane)
        inputs[i][lane] = BitsOfNumber(examples[first + lane][i]);
    }
    for (const auto& output : evaluator.Run(inputs)) {
      for (size_t lane = 0; lane < count; ++lane)
        results[first + lane].push_back(NumberWithBits<T>(output[lane]));
    }
  }
  return results;
}

}  // namespace jax_linalg::tracing
