// The real functions are accurate over their whole ranges, with fused multiply-adds and without,
// and with subnormal numbers flushed or kept. It runs their tapes, which tracer_test.cc ties to the
// packs, and ties those to the scalars that a GPU uses.
//
// An argument multiplies the count of samples.

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <random>
#include <utility>

#include "kernels/cpu/subnormals.h"
#include "kernels/regions/operations.h"
#include "kernels/regions/tracing/evaluator.h"
#include "kernels/regions/tracing/references.h"
#include "kernels/regions/tracing/tracer.h"

namespace jax_linalg::tracing {
namespace {

using regions::Long;
template <class T>
using Examples = std::vector<std::vector<T>>;

int samples_of_each_kind = 1000;
bool has_failed = false;

// In units in the last place.
template <class T>
double AllowedError(const std::string& name, Long x) {
  if (name == "remainder") return 0;
  if (name == "exp" || name == "exp2" || name == "log" || name == "cbrt") return 1.25;
  if (name == "sin" || name == "cos" || name == "pow" || name == "hypot") return 1.5;
  // For these three, XLA's errors are over 4.
  if (name == "tanh" || name == "erfc" || (name == "erf" && sizeof(T) == 4)) return 3;
  if (name.ends_with("gamma") && x < 0) return 6;
  if (name.starts_with("sqrt_")) return 2.5;
  if (name.starts_with("sin_") || name.starts_with("cos_")) return 4;
  return name.starts_with("tanh_") ? 8 : 2;
}

// The error is counted in the last place of this number, if the result is smaller.
Long LeastScale(const std::string& name, Long x) {
  if (name.ends_with("gamma") && x < 0) return 8;  // The reflection cancels near each zero.
  return name == "digamma" ? 0x1p-4 : 0;           // The reference does, near the positive one.
}

template <class T>
double Error(T result, Long exact, Long least_scale) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(result) || std::isnan(exact))
    return std::isnan(result) && std::isnan(exact) ? 0 : INFINITY;
  const Long beyond = std::ldexp(1.0L, Limits::max_exponent);
  const Long scale =
      std::clamp<Long>(std::max(std::abs(exact), least_scale), Limits::min(), Limits::max());
  const Long distance =
      std::clamp<Long>(result, -beyond, beyond) - std::clamp(exact, -beyond, beyond);
  return static_cast<double>(
      std::ldexp(std::abs(distance), Limits::digits - 1 - std::ilogb(scale)));
}

template <class T>
class Sampler {
 public:
  static constexpr int kKinds = 8;

  Examples<T> Operands(const std::string& name) {
    Examples<T> examples;
    for (int i = 0; i < samples_of_each_kind * kKinds; ++i) {
      const T x = Number(i % kKinds);
      examples.push_back({x, Number(i % 3 ? i / kKinds % kKinds : i % kKinds)});
      if (name == "pow") {  // Results over the whole range, and whole powers of negative numbers.
        examples.push_back({std::abs(x), T(Within(1.2) * kMostExponent / std::log2(std::abs(x)))});
        examples.push_back({x, T(std::round(Within(20)))});
      }
      if (name == "log_real") examples.push_back({std::cos(x), std::sin(x)});
    }
    // The numbers that are nearest to a multiple of π/2.
    examples.push_back({T(sizeof(T) == 4 ? 16367173 * 0x1p72 : 6381956970095103 * 0x1p797), 1});
    // Likewise, among the angles that `ReduceMiddling` takes.
    for (const T x : {T(0x1.4ac55cp21), T(0x1.27a94ap29)}) examples.push_back({x, 1});
    if (name.starts_with("sin_") || name.starts_with("cos_")) {
      // As in XLA, the result is infinite once cosh y is.
      std::erase_if(examples, [](auto& z) { return std::isinf(std::cosh(z[1])); });
    }
    std::erase_if(examples, [](auto& z) { return !std::isfinite(z[0]) || !std::isfinite(z[1]); });
    return examples;
  }

 private:
  using Limits = std::numeric_limits<T>;
  static constexpr int kMostExponent = Limits::max_exponent;

  double Between(double least, double most) {
    return std::uniform_real_distribution<>(least, most)(generator_);
  }
  double Within(double bound) { return Between(-bound, bound); }
  double SignedPowerOfTwo(double least, double most) {
    return std::copysign(std::exp2(Between(least, most)), Within(1));
  }

  T Number(int kind) {
    const double numbers[kKinds] = {
        Within(1),
        Within(2.5),
        Within(10),
        Within(1.1 * kMostExponent),
        SignedPowerOfTwo(-30, 45),
        SignedPowerOfTwo(Limits::min_exponent - Limits::digits, kMostExponent),
        std::copysign(1 + SignedPowerOfTwo(-Limits::digits, 0), Within(1)),
        std::round(SignedPowerOfTwo(0, 42)) * std::numbers::pi / 2};
    return static_cast<T>(numbers[kind]);
  }

  std::mt19937_64 generator_{2026};
};

template <class T>
void Fail(const std::string& name, const std::vector<T>& operands, const char* problem,
          double size) {
  std::printf("\nFAILED: %s(%a, %a) %s %g\n", name.c_str(), operands[0], operands[1], problem,
              size);
  has_failed = true;
}

// Returns the worst error.
template <class T>
double CheckTape(const regions::Operation& operation, const Examples<T>& examples,
                 const std::vector<Long>& exact, bool fused, bool flushes) {
  const std::string name = operation.name;
  const Tape tape = TracerFor(fused).trace_function(operation.code, sizeof(T) == 8);
  std::optional<cpu::FlushSubnormals> flush;
  if (flushes) flush.emplace();
  const Examples<T> results = Evaluate(tape, examples);
  flush.reset();

  constexpr T kTiny = std::numeric_limits<T>::min();
  double worst = 0;
  for (size_t i = 0; i < examples.size(); ++i) {
    const T x = examples[i][0], y = examples[i][operation.arity - 1], result = results[i][0];
    const bool is_lost = std::min(std::abs(x), std::abs(y)) < kTiny ||
                         (std::abs(exact[i]) < 2 * kTiny && std::abs(result) < 2 * kTiny);
    if (flushes && is_lost) continue;
    const double error = Error(result, exact[i], LeastScale(name, x));
    if (error > AllowedError<T>(name, x) && error > worst)
      Fail(name, examples[i], "is off by", error);
    worst = std::max(worst, error);
  }
  return worst;
}

template <class T>
void CheckScalars(const regions::Operation& operation, const Examples<T>& examples,
                  T (*on_scalars)(T, T, T)) {
  const Examples<T> results =
      Evaluate(TracerFor(true).trace_function(operation.code, sizeof(T) == 8), examples);
  for (size_t i = 0; i < examples.size(); ++i) {
    const T traced = results[i][0], scalar = on_scalars(examples[i][0], examples[i][1], 0);
    if (BitsOfNumber(traced) != BitsOfNumber(scalar) && !(std::isnan(traced) && std::isnan(scalar)))
      return Fail(operation.name, examples[i], "differs from its tape by", scalar - traced);
  }
}

template <class T>
void TestFunction(const regions::Operation& operation, T (*on_scalars)(T, T, T)) {
  const Examples<T> examples = Sampler<T>().Operands(operation.name);
  const regions::Reference reference = regions::References().at(operation.name);
  std::vector<Long> exact;
  for (const std::vector<T>& operands : examples)
    exact.push_back(reference(operands[0], operands[1]));
  CheckScalars(operation, examples, on_scalars);
  const double fused = std::max(CheckTape(operation, examples, exact, true, /*flushes=*/false),
                                CheckTape(operation, examples, exact, true, /*flushes=*/true));
  const double unfused = CheckTape(operation, examples, exact, false, /*flushes=*/true);
  std::printf("%-10s float%zu: %.2f ulp fused, %.2f unfused\n", operation.name, 8 * sizeof(T),
              fused, unfused);
}

// Programs round such powers down, and compare them with integers.
template <class T>
void TestWholePowers(bool fused) {
  Examples<T> examples;
  for (int base = 2; base < 2000; ++base) {
    for (int n = 1; std::pow(base, n) < 2 / std::numeric_limits<T>::epsilon(); ++n)
      examples.push_back({T(base), T(n)});
    examples.push_back({T(base * base), T(0.5)});
  }
  const Tape tape = TracerFor(fused).trace_function(regions::OperationNamed("pow"), sizeof(T) == 8);
  const Examples<T> results = Evaluate(tape, examples);
  for (size_t i = 0; i < examples.size(); ++i) {
    const T error = results[i][0] - std::pow(examples[i][0], examples[i][1]);
    if (error != 0) Fail("pow", examples[i], "is off by", error);
  }
}

template <int kOperation>
void TestOperation() {
  using regions::OperationNamed;
  constexpr bool kIsElementary =
      kOperation == OperationNamed("remainder") ||
      (kOperation >= OperationNamed("hypot") && regions::kOperations[kOperation].arity < 3);
  if constexpr (kIsElementary) {
    TestFunction(regions::kOperations[kOperation], JL_ISA::OnReals<kOperation, float>);
    TestFunction(regions::kOperations[kOperation], JL_ISA::OnReals<kOperation, double>);
  }
}

}  // namespace
}  // namespace jax_linalg::tracing

int main(int count, char** arguments) {
  using namespace jax_linalg::tracing;
  if (count > 1) samples_of_each_kind *= std::atoi(arguments[1]);
  []<int... kOperation>(std::integer_sequence<int, kOperation...>) {
    (TestOperation<kOperation>(), ...);
  }(std::make_integer_sequence<int, std::size(jax_linalg::regions::kOperations)>());
  for (const bool fused : {false, true}) {
    TestWholePowers<float>(fused);
    TestWholePowers<double>(fused);
  }
  return has_failed;
}
