#include "kernels/ops/substitutions.h"

#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::Substitutions() { return Compile(JL_ISA::Substitutions()); }

}  // namespace jax_linalg
