// A compiled op, as the host sees it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/ops/table.h"

namespace jax_linalg::gpu {

// Every kernel is compiled for blocks of up to this size, which leaves a thread 255 registers.
inline constexpr int kMostBlockThreads = 256;

// The one parameter of every kernel.
struct Arguments {
  Call call;
  int team_threads;   // How many share a matrix.
  size_t slot_bytes;  // From the scratch of one matrix to that of the next.
  char* workspace;    // Scratch in global memory, if it is not in shared memory.
};

// One way to run a call: a kernel's address, or null, and the scratch it needs for each matrix.
struct Variant {
  const void* entry = nullptr;
  size_t scratch_bytes = 0;
};

// All the ways to run a call.
struct Variants {
  size_t element_bytes;
  Variant in_registers, in_shared_memory, in_global_memory;
  double work = 0;       // For each matrix, in real multiply-adds.
  int team_threads = 0;  // If only one size of team works.
};

using TypedKernel = Variants (*)(const Call&);
using CompiledOp = CompiledOpOf<TypedKernel>;
using OpTable = TableOf<TypedKernel>;

// The tables in ops/.
OpTable Substitutions();
OpTable Factorisations();
OpTable Spectra();
OpTable SchurForms();
OpTable Transforms();
OpTable MatrixAlgebra();
OpTable MatrixFunctions();

}  // namespace jax_linalg::gpu
