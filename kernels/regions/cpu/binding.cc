#include "kernels/regions/cpu/binding.h"

#include <algorithm>

#include "kernels/cpu/tables.h"

// See `cpu::IsBuilt`.
namespace jax_linalg::avx2 {
[[gnu::weak]] extern const regions::Interpreter kInterpreter;
}
namespace jax_linalg::avx512 {
[[gnu::weak]] extern const regions::Interpreter kInterpreter;
}

namespace jax_linalg::regions {
namespace {

constexpr int kLongestShortPack = 1024;  // In bytes.

const Interpreter& InterpreterFor([[maybe_unused]] cpu::Isa isa) {
#if defined(__x86_64__)
  if (isa == cpu::Isa::kAvx512) return avx512::kInterpreter;
  if (isa == cpu::Isa::kAvx2) return avx2::kInterpreter;
#endif
  return baseline::kInterpreter;
}

// Every instruction set has the same ones, in the same order.
std::vector<const cpu::CompiledOp*> OpsFor(cpu::Isa isa) {
  std::vector<cpu::OpTable> tables = cpu::AllTables(isa);
  tables.push_back(*InterpreterFor(isa).own_kernels);
  std::vector<const cpu::CompiledOp*> ops;
  for (const cpu::OpTable table : tables) {
    for (const cpu::CompiledOp& op : std::span(table.ops, table.size)) {
      // A kernel without values has no packs, and works where its operands lie.
      if (op.signature->inputs[0].holds == Holds::kValues) ops.push_back(&op);
    }
  }
  return ops;
}

std::vector<const Signature*> Signatures(cpu::Isa isa) {
  std::vector<const Signature*> signatures;
  for (const cpu::CompiledOp* op : OpsFor(isa)) signatures.push_back(op->signature);
  return signatures;
}

// AVX2 gives the bits of AVX-512. Where its vectors hold the whole batch, it divides sooner and
// needs half of the cache.
cpu::Isa NarrowestFor(const Outline& outline, cpu::Isa isa) {
  const int64_t bytes = outline.batch * (outline.is_wide ? 8 : 4);
  const bool fits = bytes <= cpu::VectorBytes(cpu::Isa::kAvx2);
  return isa == cpu::Isa::kAvx512 && fits && cpu::IsBuilt(cpu::Isa::kAvx2) ? cpu::Isa::kAvx2 : isa;
}

BoundBuffer Bind(const BufferType& buffer, const Outline& outline, int lanes) {
  const int64_t stride = outline.axis_count > 0 ? buffer.strides[outline.axis_count - 1] : 0;
  const int64_t pack_bytes = stride * buffer.number_bytes * lanes;
  return {buffer, pack_bytes <= kLongestShortPack ? static_cast<int>(pack_bytes) : 0};
}

}  // namespace

BoundProgram::BoundProgram(std::span<const Word> given, std::span<const Word> code, cpu::Isa isa)
    : DecodedProgram(given, Signatures(isa)), machine_code_(given, code, isa) {
  Require(outline.group_size % kMostLanes == 0, "a group must be a whole number of packs");
  const Generated generated = machine_code_.entry();
  const format::CodeHeader& header = machine_code_.header();
  isa = generated ? static_cast<cpu::Isa>(header.instruction_set) : NarrowestFor(outline, isa);
  interpreter = &InterpreterFor(isa);
  const int cell_bytes = generated ? header.cell_bytes : cpu::VectorBytes(isa);
  const int lanes = generated ? header.lanes : cell_bytes / (outline.is_wide ? 8 : 4);
  Require(lanes > 0 && outline.group_size % lanes == 0, "machine code must not span two groups");
  for (const BufferType& buffer : buffers) bound_buffers_.push_back(Bind(buffer, outline, lanes));

  const std::vector<const cpu::CompiledOp*> ops = OpsFor(isa);
  size_t kernel_bytes = 0;
  for (int i = 0; i < std::ssize(kernels); ++i) {
    BoundKernel kernel = {kernels[i], nullptr};
    Call& call = kernel.call;
    if (ops[kernel.op]->signature->takes_tables) fft_tables_.push_back(cpu::AttachFftTables(call));
    call.is_on_cells = i != only_kernel;
    if (i == only_kernel) call.batch = outline.batch;
    const cpu::TypedKernel& typed = ops[kernel.op]->by_dtype[static_cast<int>(call.dtype)];
    kernel.run = typed.choose(call);
    if (i == only_kernel) plan = typed.plan(call);
    kernel_bytes = std::max(kernel_bytes, typed.plan(call).scratch_bytes);
    bound_kernels_.push_back(kernel);
  }
  program = {outline,
             bound_buffers_.data(),
             bound_kernels_.data(),
             only_kernel ? &bound_kernels_[*only_kernel] : nullptr,
             generated,
             cell_bytes};
  if (only_kernel) return;

  // A thread must take whole groups, so the job is told that those are its packs.
  plan.lanes = std::max(outline.group_size, lanes);
  plan.scratch_bytes = static_cast<size_t>(outline.cell_count) * cell_bytes + kernel_bytes;
  plan.pack_cycles = pack_cycles * plan.lanes / lanes;
}

}  // namespace jax_linalg::regions
