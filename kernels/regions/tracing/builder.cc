#include "kernels/regions/tracing/builder.h"

#include <algorithm>

#include "kernels/regions/tracing/arithmetic.h"

namespace jax_linalg::tracing {
namespace {

bool Commutes(Op op) {
  using enum Op;
  return std::ranges::count(std::initializer_list<Op>{kAdd, kMultiply, kMultiplyAdd, kEqual, kAnd,
                                                      kOr, kBitsAnd, kBitsOr, kBitsXor, kBitsAdd},
                            op) > 0;
}

bool Rounds(Op op) { return op >= Op::kAdd && op <= Op::kSqrt && op != Op::kNegate; }

bool Compares(Op op) { return op >= Op::kLess && op <= Op::kEqual; }

template <class T>
bool IsSubnormal(uint64_t bits) {
  const uint64_t magnitude = BitsOfNumber(std::abs(NumberWithBits<T>(bits)));
  return magnitude > 0 && magnitude < BitsOfNumber(std::numeric_limits<T>::min());
}

}  // namespace

Builder::Builder(bool is_double) : is_double_(is_double) {
  Add({Op::kConstant});
  Add({Op::kTruth});
}

Value Builder::Add(Step step) {
  if (!step.IsLeaf()) {
    if (const Value simpler = Simplified(step); simpler != kNone) return simpler;
  }
  if (Commutes(step.op) && step.x > step.y) std::swap(step.x, step.y);
  const auto [entry, is_new] = visible_.try_emplace(step, size());
  return is_new ? Append(step) : entry->second;
}

Value Builder::Append(const Step& step) {
  steps_.push_back(step);
  return size() - 1;
}

void Builder::HideFrom(Value first) {
  for (Value value = first; value < size(); ++value) {
    if (!steps_[value].IsLeaf()) visible_.erase(steps_[value]);
  }
}

void Builder::RemoveFrom(Value first) {
  for (Value value = first; value < size(); ++value) visible_.erase(steps_[value]);
  steps_.resize(first);
}

std::optional<bool> Builder::KnownTruth(Value mask) const {
  return Is(mask, Op::kTruth) ? std::optional(steps_[mask].literal != 0) : std::nullopt;
}

bool Builder::IsNumber(Value value, double number) const {
  const uint64_t bits = is_double_ ? BitsOfNumber(number) : BitsOfNumber<float>(number);
  return Is(value, Op::kConstant) && steps_[value].literal == bits;
}

bool Builder::IsChoiceOfConstants(Value value, int depth) const {
  const Step& step = steps_[value];
  return step.op == Op::kConstant ||
         (step.op == Op::kSelect && depth > 0 && IsChoiceOfConstants(step.y, depth - 1) &&
          IsChoiceOfConstants(step.z, depth - 1));
}

// Whether multiplying by one would leave the value as it is, on a thread that flushes subnormals.
bool Builder::IsFlushed(Value value, int depth) const {
  const Step& step = steps_[value];
  if (Rounds(step.op)) return true;
  if (step.op == Op::kConstant)
    return !(is_double_ ? IsSubnormal<double>(step.literal) : IsSubnormal<float>(step.literal));
  if (step.op == Op::kNegate || step.op == Op::kAbs) return IsFlushed(step.x, depth);
  return step.op == Op::kSelect && depth > 0 && IsFlushed(step.y, depth - 1) &&
         IsFlushed(step.z, depth - 1);
}

Value Builder::Simplified(const Step& step) {
  using enum Op;
  if (step.op == kSelect) return SimplifiedSelect(step.x, step.y, step.z);
  if (const Value folded = is_double_ ? Folded<double>(step) : Folded<float>(step); folded != kNone)
    return folded;
  const Step first = steps_[step.x];
  switch (step.op) {
    case kAdd:
      if (const Value sum = SimplifiedSum(step.x, step.y); sum != kNone) return sum;
      return SimplifiedSum(step.y, step.x);
    case kSubtract:
      if (IsNumber(step.y, 0) && IsFlushed(step.x)) return step.x;
      return Is(step.y, kNegate) ? Add({kAdd, step.x, steps_[step.y].x}) : kNone;
    case kMultiply:
      if (const Value product = SimplifiedProduct(step.x, step.y); product != kNone) return product;
      return SimplifiedProduct(step.y, step.x);
    case kDivide:
      return Is(step.y, kConstant) ? SimplifiedProduct(step.x, step.y) : kNone;
    case kMultiplyAdd:
      if (const Value sum = SimplifiedMultiplyAdd(step.x, step.y, step.z); sum != kNone) return sum;
      return SimplifiedMultiplyAdd(step.y, step.x, step.z);
    case kNegate:
    case kNot:
      return first.op == step.op ? first.x : kNone;
    case kAbs:
      return first.op == kAbs || first.op == kNegate ? Add({kAbs, first.x}) : kNone;
    case kLess:
    case kLessEqual:
    case kEqual:
      return SimplifiedComparison(step);
    case kAnd:
    case kOr:
      return SimplifiedLogic(step);
    default:
      return kNone;
  }
}

template <class T>
Value Builder::Folded(const Step& step) {
  uint64_t bits[3] = {};
  for (int i = 0; const Value argument : step.Arguments()) {
    if (!Is(argument, Op::kConstant) && !Is(argument, Op::kTruth)) return kNone;
    bits[i++] = steps_[argument].literal;
  }
  const uint64_t result = Compute<T>(step, bits[0], bits[1], bits[2]);
  // What meets a subnormal number depends on the thread that will run it.
  if (Rounds(step.op) || Compares(step.op)) {
    if (std::ranges::any_of(bits, IsSubnormal<T>)) return kNone;
    if (Rounds(step.op) && IsSubnormal<T>(result)) return kNone;
  }
  const bool is_mask = (step.op >= Op::kLess && step.op <= Op::kNot) || step.op == Op::kBitsNonzero;
  return Add({.op = is_mask ? Op::kTruth : Op::kConstant, .literal = result});
}

Value Builder::SimplifiedSum(Value x, Value y) {
  using enum Op;
  if (IsNumber(y, -0.0) && IsFlushed(x)) return x;
  const Step term = steps_[y];
  if (term.op == kNegate) return Add({kSubtract, x, term.x});
  if (term.op != kMultiply) return kNone;
  for (const auto& [factor, other] : {std::pair(term.x, term.y), std::pair(term.y, term.x)}) {
    if (Is(factor, kNegate)) return Add({kSubtract, x, Add({kMultiply, steps_[factor].x, other})});
  }
  return kNone;
}

Value Builder::SimplifiedProduct(Value x, Value y) {
  using enum Op;
  if (IsNumber(y, 1) && IsFlushed(x)) return x;
  if (IsNumber(y, -1) && IsFlushed(x)) return Add({kNegate, x});
  return Is(x, kNegate) && Is(y, kNegate) ? Add({kMultiply, steps_[x].x, steps_[y].x}) : kNone;
}

Value Builder::SimplifiedMultiplyAdd(Value x, Value y, Value z) {
  using enum Op;
  if (IsNumber(y, 1)) return Add({kAdd, z, x});
  if (IsNumber(y, -1)) return Add({kSubtract, z, x});
  if (x == y && IsNumber(z, 0)) return Add({kMultiply, x, x});
  if (Is(x, kNegate) && Is(y, kNegate)) return Add({kMultiplyAdd, steps_[x].x, steps_[y].x, z});
  return kNone;
}

Value Builder::SimplifiedComparison(const Step& step) {
  using enum Op;
  const Step left = steps_[step.x];
  if (step.op == kLess && step.x == step.y) return kFalse;
  if (step.op == kEqual && left.op == kAbs && step.y == kZero) return Add({kEqual, left.x, kZero});
  // An index that was chosen from two or three is compared through the masks that chose it.
  if (left.op == kSelect && IsChoiceOfConstants(step.x, 2) && Is(step.y, kConstant))
    return Add({kSelect, left.x, Add({step.op, left.y, step.y}), Add({step.op, left.z, step.y})});
  return kNone;
}

Value Builder::SimplifiedLogic(const Step& step) {
  const bool neutral = step.op == Op::kAnd;
  if (const auto truth = KnownTruth(step.x)) return *truth == neutral ? step.y : step.x;
  if (const auto truth = KnownTruth(step.y)) return *truth == neutral ? step.x : step.y;
  return step.x == step.y ? step.x : kNone;
}

Value Builder::SimplifiedSelect(Value mask, Value if_true, Value if_false) {
  using enum Op;
  if (const auto truth = KnownTruth(mask)) return *truth ? if_true : if_false;
  if (if_true == if_false) return if_true;
  if (Is(mask, kNot)) return Add({kSelect, steps_[mask].x, if_false, if_true});
  const auto is_same_choice = [&](Value x) { return Is(x, kSelect) && steps_[x].x == mask; };
  if (is_same_choice(if_true)) return Add({kSelect, mask, steps_[if_true].y, if_false});
  if (is_same_choice(if_false)) return Add({kSelect, mask, if_true, steps_[if_false].z});
  if (const auto truth = KnownTruth(if_true))
    return *truth ? Add({kOr, mask, if_false}) : Add({kAnd, Add({kNot, mask}), if_false});
  if (const auto truth = KnownTruth(if_false))
    return *truth ? Add({kOr, Add({kNot, mask}), if_true}) : Add({kAnd, mask, if_true});
  return kNone;
}

}  // namespace jax_linalg::tracing
