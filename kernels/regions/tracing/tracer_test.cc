// Tapes give the bits of the kernels and of the interpreter, on each instruction set.

#include "kernels/regions/tracing/tracer.h"

#include <cassert>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <utility>

#include "kernels/cpu/subnormals.h"
#include "kernels/cpu/tables.h"
#include "kernels/regions/cpu/program.h"
#include "kernels/regions/tracing/evaluator.h"

namespace jax_linalg::tracing {
namespace {

using cpu::Isa;
template <class T>
using Examples = std::vector<std::vector<T>>;

std::mt19937_64 generator(2026);
int Below(int bound) { return static_cast<int>(generator() % bound); }
double Normal() { return std::normal_distribution<>()(generator); }

bool IsFused([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return isa != Isa::kBaseline;
#else
  return JL_HAS_FMA;
#endif
}

const regions::Interpreter& InterpreterFor([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx512) return avx512::kInterpreter;
  if (isa == Isa::kAvx2) return avx2::kInterpreter;
#endif
  return baseline::kInterpreter;
}

template <class T>
void ExpectSame(T traced, T compiled, const std::string& what, const std::vector<T>& inputs) {
  if (BitsOfNumber(traced) == BitsOfNumber(compiled)) return;
  if (std::isnan(traced) && std::isnan(compiled)) return;
  std::printf("%s: the tape gives the bits %" PRIx64 ", not %" PRIx64 ", for", what.c_str(),
              BitsOfNumber(traced), BitsOfNumber(compiled));
  for (const T x : inputs) std::printf(" %" PRIx64, BitsOfNumber(x));
  std::printf("\n");
  std::exit(1);
}

// Every value is used only where it is visible, and the parts of branches and loops are in order.
void CheckStructure(const Tape& tape) {
  std::vector<bool> is_visible(tape.steps.size(), true);
  std::vector<Value> hidden_from;
  Op previous = Op::kInput;
  for (Value place = 0; const Step& step : tape.steps) {
    for (const Value argument : step.Arguments()) {
      assert(argument < place);
      assert(is_visible[argument] || (step.op == Op::kMerge && argument == step.x));
    }
    if (step.op == Op::kIfAny || step.op == Op::kBreakUnless) hidden_from.push_back(place);
    if (step.op == Op::kEndIf || step.op == Op::kEndLoop) {
      const Op opening = tape.steps[hidden_from.back()].op;
      assert(opening == (step.op == Op::kEndIf ? Op::kIfAny : Op::kBreakUnless));
      for (Value hidden = hidden_from.back(); hidden < place; ++hidden)
        is_visible[hidden] = tape.steps[hidden].IsLeaf();
      hidden_from.pop_back();
    }
    assert(step.op != Op::kMerge || previous == Op::kEndIf || previous == Op::kMerge);
    assert(step.op != Op::kCarried || previous == Op::kLoop || previous == Op::kCarried);
    assert(previous != Op::kNext || step.op == Op::kNext || step.op == Op::kEndLoop);
    previous = step.op;
    ++place;
  }
  assert(hidden_from.empty());
  for (const Value output : tape.outputs) assert(is_visible[output]);
}

template <class T>
T SpecialNumber() {
  using Limits = std::numeric_limits<T>;
  const T numbers[] = {
      0, 0.5, 1, 2, 3, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity(), NAN};
  return std::copysign(numbers[Below(std::size(numbers))], Below(2) ? T(1) : T(-1));
}

template <class T>
T AnyNumber() {
  switch (Below(5)) {
    case 0:
      return SpecialNumber<T>();
    case 1:
      return NumberWithBits<T>(generator());
    case 2:
      return static_cast<T>(std::ldexp(Normal(), Below(60) - 30));
    default:
      return static_cast<T>(Normal());
  }
}

template <class T>
void TestFunctions(Isa isa) {
  int traced = 0;
  for (const regions::Operation& operation : regions::kOperations) {
    const Tape tape = TracerFor(IsFused(isa)).trace_function(operation.code, sizeof(T) == 8);
    if (tape.outputs.empty()) continue;
    ++traced;
    CheckStructure(tape);
    Examples<T> examples(3000);
    for (auto& example : examples) example = {AnyNumber<T>(), AnyNumber<T>(), AnyNumber<T>()};
    // x86's own maximum flushes a subnormal operand, and a choice between the two does not.
    const bool chooses = !std::strcmp(operation.name, "max") || !std::strcmp(operation.name, "min");
    const Examples<T> results = Evaluate(tape, examples);
    for (size_t i = 0; i < examples.size(); ++i) {
      uint64_t operands[3];
      for (int k = 0; k < 3; ++k)
        operands[k] = BitsOfNumber(examples[i][k]) * (sizeof(T) == 4 ? 0x100000001 : 1);
      const int function = operation.code * regions::kTypeCount + (sizeof(T) == 8);
      const T interpreted = NumberWithBits<T>(InterpreterFor(isa).evaluate(function, operands));
      if (chooses && results[i][0] == 0 && interpreted == 0) continue;
      ExpectSame(results[i][0], interpreted, operation.name, examples[i]);
    }
  }
  assert(traced >= 50);
}

const cpu::CompiledOp& CompiledOpNamed(const char* name, Isa isa) {
  std::vector<cpu::OpTable> tables = cpu::AllTables(isa);
  tables.push_back(*InterpreterFor(isa).own_kernels);
  for (const cpu::OpTable table : tables) {
    for (const cpu::CompiledOp& op : std::span(table.ops, table.size)) {
      if (!std::strcmp(op.signature->name, name)) return op;
    }
  }
  std::abort();
}

bool IsPresent(const BufferSpec& spec, const Call& call) {
  return spec.axes != nullptr && (spec.only_if < 0 || call.flags[spec.only_if]);
}

// With any flags, and orders from 1 to 8. Half are square.
Call RandomCall(const Signature& signature, Dtype dtype) {
  for (;;) {
    Call call = {};
    call.dtype = dtype;
    std::ranges::fill(call.sizes, -1);
    for (int i = 0; i < kMaxFlags && signature.flags[i]; ++i) call.flags[i] = Below(2);
    const int order = 1 + Below(8), sizes[] = {order, Below(2) ? order : 1 + Below(8)};
    for (const auto& specs : {std::span(signature.inputs), std::span(signature.outputs)}) {
      for (const BufferSpec& spec : specs) {
        for (const char* axis = spec.axes; IsPresent(spec, call) && *axis; ++axis)
          call.sizes[*axis - 'a'] = *axis == 'o' ? 1 : sizes[Below(2)];
      }
    }
    for (int i = 0; i < kMaxFlags; ++i) {
      for (const char* axis = signature.axes_of_flag[i]; !call.flags[i] && axis && *axis; ++axis)
        call.sizes[*axis - 'a'] = 1;
    }
    if (!signature.accepts || signature.accepts(call)) return call;
  }
}

// Of one matrix in a buffer.
struct Shape {
  int rows = 1, cols = 1, parts = 1;

  Shape(const BufferSpec& spec, const Call& call) {
    for (const char* axis = spec.axes; *axis; ++axis) rows = std::exchange(cols, call.size(*axis));
    if (spec.holds == Holds::kValues && call.dtype >= Dtype::kC64) parts = 2;
  }
  int numbers() const { return rows * cols * parts; }
};

enum Kind { kOrdinary, kDefinite, kSmallIntegers, kRankOne, kGraded, kExtreme, kSpecial, kKinds };

template <class T>
void AppendMatrix(Kind kind, Shape shape, std::vector<T>& numbers) {
  constexpr int kMostExponent = std::numeric_limits<T>::max_exponent;
  const int grading = (Below(2) ? 1 : -1) * Below(kMostExponent / 8);
  const int scale = Below(2 * kMostExponent) - kMostExponent;
  double factors[16];
  for (double& factor : factors) factor = Normal();
  for (int i = 0; i < shape.rows; ++i) {
    for (int j = 0; j < shape.cols; ++j) {
      for (int part = 0; part < shape.parts; ++part) {
        double x = Normal();
        if (kind == kDefinite && i == j) x += 12;
        if (kind == kSmallIntegers) x = std::round(x);
        if (kind == kRankOne) x = factors[i] * factors[8 + j];
        if (kind == kGraded) x = std::ldexp(x, grading * (i + j - shape.rows));
        if (kind == kExtreme) x = std::ldexp(x, scale);
        if (kind == kSpecial && Below(shape.numbers()) < 2) x = SpecialNumber<T>();
        numbers.push_back(static_cast<T>(x));
      }
    }
  }
}

template <class T>
void TestKernel(const TracedKernel& kernel, Dtype dtype, Isa isa) {
  const Signature& signature = *kernel.signature;
  Call call = RandomCall(signature, dtype);
  const Tape tape = kernel.trace(call, /*panels=*/true);
  CheckStructure(tape);

  call.batch = 3 * kKinds;
  Examples<T> examples(call.batch);
  std::vector<T> operands[kMaxBuffers], results[kMaxBuffers];
  for (int place = 0; place < kMaxBuffers; ++place) {
    if (IsPresent(signature.inputs[place], call)) {
      const Shape shape(signature.inputs[place], call);
      std::vector<T>& numbers = operands[place];
      for (int i = 0; i < call.batch; ++i) {
        AppendMatrix(static_cast<Kind>(i % kKinds), shape, numbers);
        examples[i].insert(examples[i].end(), numbers.end() - shape.numbers(), numbers.end());
      }
      call.inputs[place] = numbers.data();
    }
    if (IsPresent(signature.outputs[place], call)) {
      results[place].resize(call.batch * Shape(signature.outputs[place], call).numbers());
      call.outputs[place] = results[place].data();
    }
  }
  const cpu::TypedKernel& compiled =
      CompiledOpNamed(signature.name, isa).by_dtype[static_cast<int>(dtype)];
  void* scratch = nullptr;
  assert(posix_memalign(&scratch, 64, compiled.plan(call).scratch_bytes) == 0);
  compiled.run(call, 0, call.batch, scratch);
  std::free(scratch);

  const Examples<T> traced = Evaluate(tape, examples);
  for (int i = 0; i < call.batch; ++i) {
    size_t output = 0;
    for (int place = 0; place < kMaxBuffers; ++place) {
      const int count = static_cast<int>(results[place].size() / call.batch);
      const bool holds_indices = signature.outputs[place].holds == Holds::kIndices;
      for (int k = i * count; k < (i + 1) * count; ++k) {
        int32_t index;
        std::memcpy(&index, reinterpret_cast<char*>(results[place].data()) + 4 * k, 4);
        ExpectSame(traced[i].at(output++), holds_indices ? T(index) : results[place][k],
                   signature.name, examples[i]);
      }
    }
    assert(output == tape.outputs.size());
  }
}

void TestKernels(Isa isa) {
  for (const TracedKernel& kernel : TracerFor(IsFused(isa)).kernels) {
    for (int trial = 0; trial < 40; ++trial) {
      TestKernel<float>(kernel, Dtype::kF32, isa);
      TestKernel<double>(kernel, Dtype::kF64, isa);
      TestKernel<float>(kernel, Dtype::kC64, isa);
      TestKernel<double>(kernel, Dtype::kC128, isa);
    }
  }
}

}  // namespace
}  // namespace jax_linalg::tracing

int main() {
  using namespace jax_linalg;
  const cpu::FlushSubnormals flush;
  for (int isa = 0; isa <= static_cast<int>(cpu::SupportedIsa()); ++isa) {
    tracing::TestFunctions<float>(static_cast<cpu::Isa>(isa));
    tracing::TestFunctions<double>(static_cast<cpu::Isa>(isa));
    tracing::TestKernels(static_cast<cpu::Isa>(isa));
  }
}
