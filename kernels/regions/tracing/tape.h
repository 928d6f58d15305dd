// What a function or a kernel does to one example, as primitive steps. The generator of machine
// code reads tapes, and so shares its mathematics, and its bits, with the interpreter.
//
// A value is a number of the tape's one real type, or a mask. It is named by its step's index.
// Inputs and constants come first. Branches and loops may hold others:
//
//   if_any mask                       loop
//     …                                 carried (first value)…
//   end_if                              …
//   merge (if taken, otherwise)…        break_unless mask
//                                       …
//                                       next (carried step, new value)…
//                                     end_loop
//
// A branch is rare, and taking it changes nothing for the lanes outside its mask. A loop is
// bounded, and ends when its mask holds for no lane. What it computes before `break_unless` stays
// visible after it. All of its `next` steps take effect at once.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace jax_linalg::tracing {

enum class Op {
  kInput,     // The literal is its index.
  kConstant,  // The literal is its bits.
  kTruth,     // A constant mask. The literal is 0 or 1.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kNegate,
  kMultiplyAdd,
  kSqrt,
  kAbs,
  kLess,  // Comparisons are false for NaN.
  kLessEqual,
  kEqual,
  kAnd,
  kOr,
  kNot,
  kSelect,  // mask, if true, if false
  kBitsAnd,
  kBitsOr,
  kBitsXor,
  kBitsAdd,
  kBitsSubtract,
  kShiftLeft,  // The literal is the distance. Zeros come in.
  kShiftRight,
  kBitsNonzero,
  kIfAny,
  kEndIf,
  kMerge,
  kLoop,
  kCarried,
  kBreakUnless,
  kNext,
  kEndLoop,
};

// In the order of `Op`.
inline constexpr const char* kOpNames[] = {
    "input",       "constant",     "truth",        "add",      "subtract",      "multiply",
    "divide",      "negate",       "multiply_add", "sqrt",     "abs",           "less",
    "less_equal",  "equal",        "and",          "or",       "not",           "select",
    "bits_and",    "bits_or",      "bits_xor",     "bits_add", "bits_subtract", "shift_left",
    "shift_right", "bits_nonzero", "if_any",       "end_if",   "merge",         "loop",
    "carried",     "break_unless", "next",         "end_loop"};
static_assert(std::size(kOpNames) == static_cast<std::size_t>(Op::kEndLoop) + 1);

using Value = int32_t;
inline constexpr Value kNone = -1;

struct Step {
  Op op;
  Value x = kNone, y = kNone, z = kNone;
  uint64_t literal = 0;

  auto operator<=>(const Step&) const = default;

  std::vector<Value> Arguments() const {
    std::vector<Value> arguments = {x, y, z};
    std::erase(arguments, kNone);
    return arguments;
  }

  bool IsLeaf() const { return op == Op::kInput || op == Op::kConstant || op == Op::kTruth; }
};

struct Tape {
  std::vector<Step> steps;
  std::vector<Value> outputs;
};

}  // namespace jax_linalg::tracing
