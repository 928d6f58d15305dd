#include "kernels/ops/fused.h"

#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::KernelTable gpu::Fused() { return Compile(JL_ISA::Fused()); }

}  // namespace jax_linalg
