// A `Real` (see algorithms/real.h) that computes nothing, and records what is done to it.
#pragma once

#include "kernels/algorithms/control.h"
#include "kernels/regions/tracing/recorder.h"

namespace jax_linalg::JL_ISA {

using tracing::Op;
using tracing::Recorder;

// Holds one of a tape's values, and tells the recorder when that changes.
class Variable {
 public:
  explicit Variable(tracing::Value value) : value_(value) {}
  explicit Variable(const tracing::Step& step) : value_(Recorder::Current().Add(step)) {}
  Variable(const Variable&) = default;
  Variable& operator=(const Variable& other) {
    Recorder::Current().Assign(&value_, other.value_);
    return *this;
  }
  ~Variable() { Recorder::Current().Forget(&value_); }

  tracing::Value value() const { return value_; }

 private:
  tracing::Value value_;
};

template <class Result, class... Arguments>
Result Recorded(Op op, const Arguments&... arguments) {
  return Result(Variable(tracing::Step{op, arguments.value()...}));
}

struct SymbolicMask : Variable {
  using Mask = SymbolicMask;

  SymbolicMask() : Variable(tracing::kFalse) {}
  explicit SymbolicMask(const Variable& variable) : Variable(variable) {}

  friend Mask operator&(Mask x, Mask y) { return Recorded<Mask>(Op::kAnd, x, y); }
  friend Mask operator|(Mask x, Mask y) { return Recorded<Mask>(Op::kOr, x, y); }
  friend Mask operator!(Mask x) { return Recorded<Mask>(Op::kNot, x); }
};

template <class T>
struct SymbolicPattern : Variable {
  using Pattern = SymbolicPattern;

  SymbolicPattern(std::make_unsigned_t<BitsOf<T>> bits)
      : Variable({.op = Op::kConstant, .literal = bits}) {}
  explicit SymbolicPattern(const Variable& variable) : Variable(variable) {}

  friend Pattern operator&(Pattern x, Pattern y) { return Recorded<Pattern>(Op::kBitsAnd, x, y); }
  friend Pattern operator|(Pattern x, Pattern y) { return Recorded<Pattern>(Op::kBitsOr, x, y); }
  friend Pattern operator^(Pattern x, Pattern y) { return Recorded<Pattern>(Op::kBitsXor, x, y); }
  friend Pattern operator+(Pattern x, Pattern y) { return Recorded<Pattern>(Op::kBitsAdd, x, y); }
  friend Pattern operator-(Pattern x, Pattern y) {
    return Recorded<Pattern>(Op::kBitsSubtract, x, y);
  }
  friend Pattern operator<<(Pattern x, int distance) { return x.Shifted(Op::kShiftLeft, distance); }
  friend Pattern operator>>(Pattern x, int distance) {
    return x.Shifted(Op::kShiftRight, distance);
  }

 private:
  Pattern Shifted(Op op, uint64_t distance) const {
    return Pattern(Variable({.op = op, .x = value(), .literal = distance}));
  }
};

template <class T>
struct Symbol : Variable {
  using Scalar = T;
  using Mask = SymbolicMask;
  using Pattern = SymbolicPattern<T>;
  static constexpr int kLanes = 1;

  Symbol() : Variable(tracing::kZero) {}
  explicit Symbol(const Variable& variable) : Variable(variable) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Symbol(Number x) : Variable(Pattern(PatternOf(static_cast<T>(x)))) {}

  static Symbol NextInput() { return Symbol(Variable(Recorder::Current().NextInput())); }

  friend Symbol operator-(Symbol x) { return Recorded<Symbol>(Op::kNegate, x); }
  friend Symbol operator+(Symbol x, Symbol y) { return Recorded<Symbol>(Op::kAdd, x, y); }
  friend Symbol operator-(Symbol x, Symbol y) { return Recorded<Symbol>(Op::kSubtract, x, y); }
  friend Symbol operator*(Symbol x, Symbol y) { return Recorded<Symbol>(Op::kMultiply, x, y); }
  friend Symbol operator/(Symbol x, Symbol y) { return Recorded<Symbol>(Op::kDivide, x, y); }

  friend Mask operator==(Symbol x, Symbol y) { return Recorded<Mask>(Op::kEqual, x, y); }
  friend Mask operator!=(Symbol x, Symbol y) { return !(x == y); }
  friend Mask operator<(Symbol x, Symbol y) { return Recorded<Mask>(Op::kLess, x, y); }
  friend Mask operator<=(Symbol x, Symbol y) { return Recorded<Mask>(Op::kLessEqual, x, y); }
  friend Mask operator>(Symbol x, Symbol y) { return y < x; }
  friend Mask operator>=(Symbol x, Symbol y) { return y <= x; }

  friend Symbol Select(Mask mask, Symbol if_true, Symbol if_false) {
    return Recorded<Symbol>(Op::kSelect, mask, if_true, if_false);
  }
  friend Symbol Max(Symbol x, Symbol y) { return Select(x > y, x, y); }
  friend Symbol Min(Symbol x, Symbol y) { return Select(x < y, x, y); }

  friend Symbol MulAdd(Symbol x, Symbol y, Symbol z) {
    return JL_HAS_FMA ? Recorded<Symbol>(Op::kMultiplyAdd, x, y, z) : x * y + z;
  }
  friend Symbol Sqrt(Symbol x) { return Recorded<Symbol>(Op::kSqrt, x); }
  friend Symbol Abs(Symbol x) { return Recorded<Symbol>(Op::kAbs, x); }
  friend Symbol CopySign(Symbol x, Symbol sign) {
    const Pattern magnitude(Abs(x));
    return Symbol(magnitude | (Pattern(sign) & kSignBit<T>));
  }

  friend Pattern PatternOf(Symbol x) { return Pattern(x); }
  static Symbol FromPattern(Pattern pattern) { return Symbol(pattern); }
  friend Mask HasAnyBit(Symbol x, std::make_unsigned_t<BitsOf<T>> bits) {
    return Recorded<Mask>(Op::kBitsNonzero, Pattern(x) & bits);
  }
};

// See algorithms/control.h.
template <class Body>
void IfAnyLane(SymbolicMask mask, const Body& body) {
  Recorder::Current().IfAny(mask.value(), std::cref(body));
}

template <class Team, class Body>
void IfAny(Team, SymbolicMask mask, const Body& body) {
  IfAnyLane(mask, body);
}

template <class T>
class BoundedLoop<Symbol<T>> {
 public:
  explicit BoundedLoop(int most_steps) : steps_left_(most_steps) {}

  SymbolicMask Run(const std::function<void()>& step) {
    Recorder::Current().Loop(step);
    return unfinished_;
  }

  // The rest of the step has to be recorded too, so to the caller the loop never ends.
  bool Ends(SymbolicMask unfinished, bool = true) {
    unfinished_ = unfinished;
    Recorder::Current().BreakUnless((unfinished & (steps_left_ > 0)).value());
    steps_left_ = steps_left_ - 1;
    return false;
  }

 private:
  Symbol<T> steps_left_;
  SymbolicMask unfinished_;
};

}  // namespace jax_linalg::JL_ISA
