#include "kernels/ops/solves.h"

#include "kernels/cpu/simd/compile.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::KernelTable kSolves = Compile(Solves());

}  // namespace jax_linalg::JL_ISA
