// What the host tells the kernels that interpret a region.
#pragma once

#include "kernels/ops/cholesky.h"
#include "kernels/ops/cholesky_update.h"
#include "kernels/ops/det.h"
#include "kernels/ops/lu.h"
#include "kernels/ops/qr.h"
#include "kernels/ops/solve.h"
#include "kernels/ops/triangular_solve.h"
#include "kernels/ops/tridiagonal_solve.h"
#include "kernels/regions/format.h"
#include "kernels/regions/symmetrised_cholesky.h"

namespace jax_linalg::gpu {

using namespace JL_ISA;
using regions::Word;

// One kernel holds them all, and so has the registers of the most demanding.
using RegionOps = OpList<CholeskyOp, SymmetrisedCholeskyOp, LuOp, TriangularSolveOp, SolveOp, DetOp,
                         QrOp, TridiagonalSolveOp, CholeskyUpdateOp>;

// A `KernelCall` in few bytes.
struct PackedKernelCall {
  uint8_t op, dtype;
  bool flags[kMaxFlags];
  bool has_result[kMaxBuffers];  // By their place in the signature.
  int16_t sizes['z' - 'a' + 1];
  int16_t operand_cells[kMaxBuffers];
};

// The state of a loop, which waits in scratch while a loop within it runs.
struct LoopState {
  Word head;  // Where its words start, after the opcode. Zero stands for the whole program.
  Word pass;
};

// An example's slot of scratch holds its cells, then `LoopState`s, and then what the ops need.
struct RegionArguments {
  static constexpr int kMostBuffers = 192, kMostKernels = 32;

  const Word* words;                             // The program, in the device's memory.
  Word buffer_words, constants, code, code_end;  // Places in it.
  int constant_count, axis_count;
  int first_sum, buffer_count;  // The buffers before `first_sum` hold no sums.
  Word axis_sizes[regions::kMostBatchAxes];
  int64_t batch;
  bool is_wide;
  int loops_offset, ops_offset;  // In a slot, in bytes.

  int team_threads, slot_bytes;
  char* workspace;  // A slot for each team of the grid, unless those are in shared memory.
  void* buffers[kMostBuffers];
  PackedKernelCall kernels[kMostKernels];
};
static_assert(sizeof(RegionArguments) <= 4096, "That is all that a launch may pass.");

// The kernels: a lean one for programs that are not wide and have their scratch in shared memory,
// and one for any program.
const void* NarrowRegionOnChip();
const void* AnyRegion();

}  // namespace jax_linalg::gpu
