// A region's program as the CPU's interpreter takes it, and one call of it.
#pragma once

#include <cstddef>

#include "kernels/cpu/kernel.h"
#include "kernels/regions/outline.h"

namespace jax_linalg::regions {

struct BoundBuffer : BufferType {
  int short_pack_bytes;  // From one pack to the next, or zero if that is far.
};

// A kernel that is ready to be called on cells.
struct BoundKernel : KernelCall {
  cpu::RangeFunction run;
};

struct Invocation;

// Runs words [begin, end) of the program's code on `count` examples from `first` on, as if that
// were at this step of a loop whose next step is `to_next` away.
using InterpretPart = void (*)(const Invocation*, void* scratch, int64_t first, int count,
                               int begin, int end, int step, int to_next);

// Generated code that computes examples [begin, end).
using Generated = void (*)(const Invocation*, void* const* buffers, void* scratch, int64_t begin,
                           int64_t end, InterpretPart);

// It owns nothing, and so needs no code that instruction sets would share.
struct Program : Outline {
  const BoundBuffer* buffers;
  const BoundKernel* kernels;
  const BoundKernel* only_kernel;  // If that is all that the program calls, on its buffers.
  Generated generated;             // Null if the program is interpreted.
  int cell_bytes;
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
