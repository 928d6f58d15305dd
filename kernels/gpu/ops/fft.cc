#include "kernels/ops/fft.h"

#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::Transforms() { return Compile(JL_ISA::Transforms()); }

}  // namespace jax_linalg
