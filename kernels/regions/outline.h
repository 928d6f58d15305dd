// What a program says of itself, once it has been checked. Plain data, shared by every platform.
#pragma once

#include "kernels/regions/format.h"

namespace jax_linalg::regions {

struct BufferType {
  int number_bytes;
  Word size;
  Sums sums;
  Word strides[kMostBatchAxes];
  Word row_size;   // Of one group's sums.
  Word reachable;  // How many numbers instructions may name: all, or those of a row's sums.
};

struct KernelCall {
  int op;     // Its place among the signatures that the decoder was given.
  Call call;  // It lacks only the addresses.
  int operand_count, result_count;
  int operand_cells[kMaxBuffers], result_cells[kMaxBuffers];
  int result_places[kMaxBuffers];  // In the kernel's signature.
};

// Whatever the instructions compute, they touch no memory beyond the cells, the buffers and the
// kernels' scratch.
struct Outline {
  bool is_wide;
  int cell_count;
  int group_size;  // Zero if no result holds sums.
  int buffer_count;
  int axis_count;
  Word axis_sizes[kMostBatchAxes];
  int64_t batch;
  const Word* constants;
  int constant_count;
  const Word *code, *code_end;
};

}  // namespace jax_linalg::regions
