// Compiled ops, as a platform hands them to its handlers.
#pragma once

#include <cstddef>

#include "kernels/ops/call.h"

namespace jax_linalg {

// What one matrix of a call takes. Python routes by it, so it is the same for any instruction set.
struct Needs {
  size_t scratch_bytes;
  double work;                   // Roughly, in real multiply-adds.
  bool in_registers = false;     // Whether one thread of a GPU can keep it all in registers.
  bool takes_workspace = false;  // Whether a GPU can keep the scratch in global memory.
};

// An op, with a kernel for each dtype.
template <class TypedKernel>
struct CompiledOpOf {
  const Signature* signature;
  TypedKernel by_dtype[4];  // In the order of `Dtype`.
};

inline constexpr int kMaxOpsInTable = 12;

template <class TypedKernel>
struct TableOf {
  const CompiledOpOf<TypedKernel>* ops;
  int size;
};

}  // namespace jax_linalg
