#include "kernels/ops/fft.h"

#include "kernels/cpu/simd/compile.h"
#include "kernels/cpu/simd/four_step.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::OpTable kTransforms = Compile(Transforms());

}  // namespace jax_linalg::JL_ISA
