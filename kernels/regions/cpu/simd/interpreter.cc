// Takes one pack of examples after another through a region's program.

#include "kernels/regions/cpu/program.h"
#include "kernels/regions/cpu/simd/arithmetic.h"
#include "kernels/regions/cpu/simd/indexing.h"
#include "kernels/regions/cpu/simd/products.h"
#include "kernels/regions/cpu/simd/transfers.h"

namespace jax_linalg::JL_ISA {
namespace {

using regions::Opcode;

class PackRun {
 public:
  JL_INLINE PackRun(const regions::Invocation& invocation, void* scratch, int64_t first, int count)
      : program_(*invocation.program),
        buffers_(invocation.buffers),
        cells_(scratch),
        examples_(program_, first, count) {}

  // Returns false if the enclosing loop is to end.
  [[gnu::noinline]] bool Execute(const Word* words, const Word* end, Step step) const {
    const Cells cells = cells_;
    while (words != end) {
      const auto opcode = static_cast<Opcode>(*words++);
      // Most instructions are maps, which this spares one of two indirect jumps.
      if (__builtin_expect_with_probability(opcode == Opcode::kMap, true, 0.9)) {
        words = Map</*kStrided=*/false>(words, cells);
        continue;
      }
      switch (opcode) {
        case Opcode::kStridedMap:
          words = Map</*kStrided=*/true>(words, cells);
          break;
        case Opcode::kSum:
          words = Sum</*kFactors=*/1>(words, cells);
          break;
        case Opcode::kSumOfProducts:
          words = Sum</*kFactors=*/2>(words, cells);
          break;
        case Opcode::kProduct:
          words = MultiplyMatrices(words, cells);
          break;
        case Opcode::kKernel:
          words = CallKernel(words);
          break;
        case Opcode::kLoad:
          words = Load(words, cells, examples_, TypeOf(words), buffers_[words[0]], step);
          break;
        case Opcode::kStore:
          words = Store(words, cells, examples_, TypeOf(words), buffers_[words[0]], step);
          break;
        case Opcode::kGather:
          words = WithType(words[0], [&]<class T>() { return Gather<T>(words, cells); });
          break;
        case Opcode::kScatter:
          words = WithType(words[0], [&]<class T>() { return Scatter<T>(words, cells); });
          break;
        case Opcode::kFetch: {
          const auto fetch = TypeOf(words).number_bytes == 4 ? Fetch<float> : Fetch<double>;
          words = fetch(words, cells, buffers_[words[0]], TypeOf(words).size);
          break;
        }
        case Opcode::kTake:
          words = Take(words, step.index);
          break;
        case Opcode::kPut:
          words = Put(words, step.index);
          break;
        case Opcode::kMarkFirst:
          *cells.At<Examples::PerSlot>(*words++) = examples_.is_first();
          break;
        case Opcode::kLoop:
          words = Loop(words);
          break;
        case Opcode::kBreakUnless:
          if (!cells.HoldsForAny(*words++)) return false;
          break;
        case Opcode::kIf: {
          const Word *body = words + 2, *after = body + words[1];
          if (cells.HoldsForAny(words[0]) && !Execute(body, after, step)) return false;
          words = after;
          break;
        }
        case Opcode::kMap:
        case Opcode::kOnBuffers:  // The decoder allows it nowhere that gets here.
          return false;
      }
    }
    return true;
  }

 private:
  JL_INLINE const regions::BoundBuffer& TypeOf(const Word* words) const {
    return program_.buffers[words[0]];
  }

  JL_INLINE const Word* Loop(const Word* words) const {
    const int64_t steps = words[0];
    const bool counts_down = words[1];
    const Word *body = words + 3, *after = body + words[2];
    if (steps < 0) {
      while (Execute(body, after, Step())) continue;
    }
    for (int64_t i = 0; i < steps; ++i) {
      if (!Execute(body, after, counts_down ? Step{steps - 1 - i, -1} : Step{i, 1})) break;
    }
    return after;
  }

  JL_INLINE const Word* Take(const Word* words, int64_t step) const {
    const Cells cells = cells_;
    Bits* to = cells.At(words[1]);
    const Word *entry = words + 2, *const end = entry + 2 * words[0];
    for (; entry != end; entry += 2) *to++ = *cells.At(entry[0] + entry[1] * step);
    return end;
  }

  JL_INLINE const Word* Put(const Word* words, int64_t step) const {
    const Cells cells = cells_;
    Bits* to = cells.At(words[1]) + words[0] * step;
    const Word *entry = words + 2, *const end = entry + words[0];
    for (; entry != end; ++entry) *to++ = *cells.At(*entry);
    return end;
  }

  JL_INLINE const Word* CallKernel(const Word* words) const {
    const regions::BoundKernel& kernel = program_.kernels[*words++];
    Call call = kernel.call;
    call.cells = cells_.At(0);
    for (int i = 0; i < kernel.operand_count; ++i) {
      call.inputs[i] = words;
      words += kernel.operand_cells[i];
    }
    for (int i = 0; i < kernel.result_count; ++i)
      call.outputs[kernel.result_places[i]] = cells_.At(*words++);
    kernel.run(call, 0, 1, cells_.At(0) + program_.cell_count);
    return words;
  }

  const regions::Program& program_;
  void* const* buffers_;
  Cells cells_;
  Examples examples_;
};

JL_INLINE Bits Repeated(uint64_t bits) { return AsBits(NativeVector<uint64_t>{} + bits); }

void Run(const Call& call, int64_t begin, int64_t end, void* scratch) {
  const auto& invocation = *static_cast<const regions::Invocation*>(call.inputs[0]);
  const regions::Program& program = *invocation.program;
  if (const regions::BoundKernel* kernel = program.only_kernel) {
    Call own = kernel->call;
    void* const* buffer = invocation.buffers;
    for (int i = 0; i < kernel->operand_count; ++i) own.inputs[i] = *buffer++;
    for (int i = 0; i < kernel->result_count; ++i)
      own.outputs[kernel->result_places[i]] = *buffer++;
    return kernel->run(own, begin, end, scratch);
  }
  for (int i = 0; i < program.constant_count; ++i) {
    uint64_t bits;
    __builtin_memcpy(&bits, program.constants + 2 * i, sizeof(bits));
    static_cast<Bits*>(scratch)[i] = Repeated(bits);
  }
  const int lanes = program.is_wide ? kSlots<uint64_t> : kSlots<uint32_t>;
  for (int64_t first = begin; first < end; first += lanes) {
    const int count = static_cast<int>(Min<int64_t>(end - first, lanes));
    PackRun(invocation, scratch, first, count).Execute(program.code, program.code_end, Step());
  }
}

uint64_t EvaluateOne(Word function, const uint64_t* operands) {
  Bits cells[] = {Repeated(operands[0]), Repeated(operands[1]), Repeated(operands[2]), {}};
  constexpr Word kStep = kCellStep;
  const Word words[] = {function, 1, 3 * kStep, 0, kStep, 2 * kStep};
  Map</*kStrided=*/false>(words, Cells(cells));
  return ((NativeVector<uint64_t>)cells[3])[0];
}

}  // namespace

constinit const regions::Interpreter kInterpreter = {Run, EvaluateOne, &kRegionKernels};

}  // namespace jax_linalg::JL_ISA
