#include "kernels/ops/solves.h"

#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::KernelTable gpu::Solves() { return Compile(JL_ISA::Solves()); }

}  // namespace jax_linalg
