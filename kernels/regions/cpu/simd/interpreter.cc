// Takes one pack of examples after another through a region's program.

#include "kernels/regions/cpu/program.h"
#include "kernels/regions/cpu/simd/arithmetic.h"
#include "kernels/regions/cpu/simd/indexing.h"
#include "kernels/regions/cpu/simd/products.h"
#include "kernels/regions/cpu/simd/transfers.h"

namespace jax_linalg::JL_ISA {
namespace {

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
      const Word opcode = *words++;
      // Most instructions are maps, which this spares one of two indirect jumps.
      if (__builtin_expect_with_probability(opcode == format::Map::kOpcode, true, 0.9)) {
        words = Map</*kStrided=*/false>(words, cells);
        continue;
      }
      switch (opcode) {
        case format::StridedMap::kOpcode:
          words = Map</*kStrided=*/true>(words, cells);
          break;
        case format::Sum::kOpcode:
          words = Sum</*kFactors=*/1>(words, cells);
          break;
        case format::SumOfProducts::kOpcode:
          words = Sum</*kFactors=*/2>(words, cells);
          break;
        case format::Product::kOpcode:
          words = MultiplyMatrices(words, cells);
          break;
        case format::Kernel::kOpcode:
          words = CallKernel(words);
          break;
        case format::Load::kOpcode:
        case format::Store::kOpcode:
          words = Transfer(opcode, words, step);
          break;
        case format::AtStep::kOpcode: {
          const auto at = Read<format::AtStep>(words);
          const Word transfer = Read<Word>(words);
          words = Transfer(transfer, words, {Max(Min(*cells.At<Word>(at.cell), at.last), 0), 0});
          break;
        }
        case format::Fetch::kOpcode:
          words = WithBuffer(Peek<format::Fetch>(words).buffer, [&](auto& type, auto* buffer) {
            return Fetch(words, cells, examples_, type, buffer);
          });
          break;
        case format::Deposit::kOpcode:
          words = WithBuffer(Peek<format::Deposit>(words).buffer, [&](auto& type, auto* buffer) {
            return Deposit(words, cells, examples_, type, buffer);
          });
          break;
        case format::Gather::kOpcode:
          words = WithType(Peek<format::Gather>(words).type,
                           [&]<class T>() { return Gather<T>(words, cells); });
          break;
        case format::Scatter::kOpcode:
          words = WithType(Peek<format::Scatter>(words).type,
                           [&]<class T>() { return Scatter<T>(words, cells); });
          break;
        case format::Take::kOpcode:
          words = Take(words, step.index);
          break;
        case format::Put::kOpcode:
          words = Put(words, step.index);
          break;
        case format::MarkFirst::kOpcode:
          *cells.At<Examples::PerSlot>(Read<format::MarkFirst>(words).to) = examples_.is_first();
          break;
        case format::ExampleIndex::kOpcode: {
          const auto [axis, to] = Read<format::ExampleIndex>(words);
          *cells.At<Examples::PerSlot>(to) = examples_.index_along(axis);
          break;
        }
        case format::StepIndex::kOpcode:
          *cells.At(Read<format::StepIndex>(words).to) = Bits{} + static_cast<uint32_t>(step.index);
          break;
        case format::Loop::kOpcode:
          words = Loop(words);
          break;
        case format::BreakUnless::kOpcode:
          if (!cells.HoldsForAny(Read<format::BreakUnless>(words).cell)) return false;
          break;
        case format::If::kOpcode: {
          const auto [cell, length] = Read<format::If>(words);
          if (cells.HoldsForAny(cell) && !Execute(words, words + length, step)) return false;
          words += length;
          break;
        }
        default:  // The decoder lets no other through.
          __builtin_unreachable();
      }
    }
    return true;
  }

 private:
  // Calls body(the buffer's type, its address as that of truths, floats or doubles).
  template <class Body>
  JL_INLINE const Word* WithBuffer(Word number, const Body& body) const {
    const regions::BoundBuffer& type = program_.buffers[number];
    if (type.number_bytes == 4) return body(type, static_cast<float*>(buffers_[number]));
    if (type.number_bytes == 8) return body(type, static_cast<double*>(buffers_[number]));
    return body(type, static_cast<uint8_t*>(buffers_[number]));
  }

  JL_INLINE const Word* Transfer(Word opcode, const Word* words, Step step) const {
    const bool loads = opcode == format::Load::kOpcode;
    const Word number =
        loads ? Peek<format::Load>(words).buffer : Peek<format::Store>(words).buffer;
    return WithBuffer(number, [&](auto& type, auto* buffer) {
      return loads ? Load(words, cells_, examples_, type, buffer, step)
                   : Store(words, cells_, examples_, type, buffer, step);
    });
  }

  JL_INLINE const Word* Loop(const Word* words) const {
    const auto [steps, counts_down, length] = Read<format::Loop>(words);
    const Word* const after = words + length;
    if (steps < 0) {
      while (Execute(words, after, Step())) continue;
    }
    for (int64_t i = 0; i < steps; ++i) {
      if (!Execute(words, after, counts_down ? Step{steps - 1 - i, -1} : Step{i, 1})) break;
    }
    return after;
  }

  JL_INLINE const Word* Take(const Word* words, int64_t step) const {
    const Cells cells = cells_;
    const auto head = Read<format::Take>(words);
    const format::Walk* walks = ReadMany<format::Walk>(words, head.count);
    Bits* to = cells.At(head.to);
    for (int i = 0; i < head.count; ++i)
      to[i] = *cells.At(walks[i].first + walks[i].distance * step);
    return words;
  }

  JL_INLINE const Word* Put(const Word* words, int64_t step) const {
    const Cells cells = cells_;
    const auto head = Read<format::Put>(words);
    const Word* sources = ReadMany<Word>(words, head.count);
    Bits* to = cells.At(head.to) + head.count * step;
    for (int i = 0; i < head.count; ++i) to[i] = *cells.At(sources[i]);
    return words;
  }

  JL_INLINE const Word* CallKernel(const Word* words) const {
    const regions::BoundKernel& kernel = program_.kernels[Read<format::Kernel>(words).kernel];
    Call call = kernel.call;
    call.cells = cells_.At(0);
    for (int i = 0; i < kernel.operand_count; ++i)
      call.inputs[i] = ReadMany<Word>(words, kernel.operand_cells[i]);
    for (int i = 0; i < kernel.result_count; ++i)
      call.outputs[kernel.result_places[i]] = cells_.At(Read<Word>(words));
    kernel.run(call, 0, 1, cells_.At(0) + program_.cell_count);
    return words;
  }

  const regions::Program& program_;
  void* const* buffers_;
  Cells cells_;
  Examples examples_;
};

JL_INLINE Bits Repeated(uint64_t bits) { return AsBits(NativeVector<uint64_t>{} + bits); }

void InterpretPart(const regions::Invocation* invocation, void* scratch, int64_t first, int count,
                   int begin, int end, int step, int to_next) {
  const Word* code = invocation->program->code;
  PackRun(*invocation, scratch, first, count).Execute(code + begin, code + end, {step, to_next});
}

JL_INLINE void FillConstants(const regions::Program& program, void* scratch) {
  const Word* words = program.constants;
  for (int i = 0; i < program.constant_count; ++i) {
    const auto [low, high] = Read<format::Constant>(words);
    if (program.cell_bytes == sizeof(Bits)) {
      const uint64_t bits =
          uint64_t{static_cast<uint32_t>(high)} << 32 | static_cast<uint32_t>(low);
      static_cast<Bits*>(scratch)[i] = Repeated(bits);
    } else {  // Generated code may have cells of any width.
      const int width = program.cell_bytes / sizeof(Word);
      for (int k = 0; k < width; ++k)
        static_cast<Word*>(scratch)[i * width + k] = k % 2 ? high : low;
    }
  }
}

// Examples [begin, end) are whole groups.
JL_INLINE void ClearSums(const regions::Invocation& invocation, int64_t begin, int64_t end) {
  const regions::Program& program = *invocation.program;
  for (int i = 0; program.group_size > 0 && i < program.buffer_count; ++i) {
    const regions::BoundBuffer& type = program.buffers[i];
    if (type.sums == regions::Sums::kNone) continue;
    const int64_t row_bytes = int64_t{type.row_size} * type.number_bytes;
    const int64_t first = begin / program.group_size, last = (end - 1) / program.group_size;
    char* const rows = static_cast<char*>(invocation.buffers[i]);
    if (row_bytes > 0)
      __builtin_memset(rows + first * row_bytes, 0, (last - first + 1) * row_bytes);
  }
}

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
  FillConstants(program, scratch);
  ClearSums(invocation, begin, end);
  if (program.generated)
    return program.generated(&invocation, invocation.buffers, scratch, begin, end, InterpretPart);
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
