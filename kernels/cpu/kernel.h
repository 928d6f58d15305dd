// A compiled op, as the code that is shared by all instruction sets sees it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/ops/table.h"

namespace jax_linalg::cpu {

// How a call is cut into packs, and what each takes.
struct PackPlan {
  int lanes;             // Matrices in a pack.
  size_t scratch_bytes;  // For each thread.
  double pack_cycles;    // A rough cost, to decide on threads.
};

// Computes matrices [begin, end) of the batch.
using RangeFunction = void (*)(const Call&, int64_t begin, int64_t end, void* scratch);

struct TypedKernel {
  PackPlan (*plan)(const Call&);
  RangeFunction run;
  Needs (*needs)(const Call&) = nullptr;
  // What `run` would pass this call on to, for a caller that makes it many times.
  RangeFunction (*choose)(const Call&) = nullptr;
};

using CompiledOp = CompiledOpOf<TypedKernel>;
using OpTable = TableOf<TypedKernel>;

}  // namespace jax_linalg::cpu
