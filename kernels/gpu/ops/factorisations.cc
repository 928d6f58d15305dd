#include "kernels/ops/factorisations.h"

#include "kernels/gpu/bodies/lu.h"
#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::Factorisations() {
  return Compile(JL_ISA::Factorisations(), OpList<LuInRegistersOp>());
}

}  // namespace jax_linalg
