#include "kernels/ops/fused.h"

#include "kernels/cpu/simd/compile.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::KernelTable kFused = Compile(Fused());

}  // namespace jax_linalg::JL_ISA
