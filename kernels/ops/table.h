// Compiled ops, as a platform hands them to its handlers.
#pragma once

#include "kernels/ops/call.h"

namespace jax_linalg {

template <class TypedKernel>
struct KernelOf {
  const Signature* signature;
  TypedKernel by_dtype[4];  // In the order of `Dtype`.
};

inline constexpr int kMaxKernelsInTable = 12;

template <class TypedKernel>
struct TableOf {
  const KernelOf<TypedKernel>* kernels;
  int size;
};

}  // namespace jax_linalg
