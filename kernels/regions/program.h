// A region's program, once it has been checked, and one call of it.
#pragma once

#include <cstddef>

#include "kernels/cpu/kernel.h"
#include "kernels/regions/format.h"

namespace jax_linalg::regions {

struct BufferType {
  int number_bytes;
  Word size;
  bool holds_sums;
  Word strides[kMostBatchAxes];
  Word row_size;         // Of one group's sums.
  int short_pack_bytes;  // From one pack to the next, or zero if that is far.
};

// A kernel that is ready to be called on cells.
struct BoundKernel {
  cpu::RangeFunction run;
  cpu::TypedKernel typed;
  Call call;  // It lacks only the addresses.
  int operand_count, result_count;
  int operand_cells[kMaxBuffers], result_cells[kMaxBuffers];
  int result_places[kMaxBuffers];  // In the kernel's signature.
};

// It owns nothing, and so needs no code that instruction sets would share. Whatever its
// instructions compute, they touch no memory beyond the cells, the buffers and the kernels'
// scratch.
struct Program {
  bool is_wide;
  int cell_count;
  int group_size;  // Zero if no result holds sums.
  int axis_count;
  Word axis_sizes[kMostBatchAxes];
  int64_t batch;
  const BufferType* buffers;
  const BoundKernel* kernels;
  const Word* constants;
  int constant_count;
  const Word *code, *code_end;
  const BoundKernel* only_kernel;  // If that is all that the program calls, on its buffers.
};

struct Invocation {
  const Program* program;
  void* const* buffers;
};

// The interpreter, as compiled for one instruction set.
struct Interpreter {
  // Computes examples [begin, end) of the `Invocation` that is the call's first input. The scratch
  // holds the cells, and then what the kernels need.
  cpu::RangeFunction run;
  // Applies a function to one example's operands, which are as in a wide program.
  uint64_t (*evaluate)(Word function, const uint64_t* operands);
  const cpu::OpTable* own_kernels;
};

}  // namespace jax_linalg::regions

namespace jax_linalg {
namespace baseline {
extern const regions::Interpreter kInterpreter;
extern const cpu::OpTable kRegionKernels;
}  // namespace baseline
namespace avx2 {
extern const regions::Interpreter kInterpreter;
extern const cpu::OpTable kRegionKernels;
}  // namespace avx2
namespace avx512 {
extern const regions::Interpreter kInterpreter;
extern const cpu::OpTable kRegionKernels;
}  // namespace avx512
}  // namespace jax_linalg
