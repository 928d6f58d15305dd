#include "kernels/ops/factorisations.h"

#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::Factorisations() { return Compile(JL_ISA::Factorisations()); }

}  // namespace jax_linalg
