// The kernels that stand for several of JAX's primitives, and so have no target of their own.

#include "kernels/cpu/simd/compile.h"
#include "kernels/regions/cpu/program.h"
#include "kernels/regions/symmetrised_cholesky.h"

namespace jax_linalg::JL_ISA {

constinit const cpu::OpTable kRegionKernels = Compile(OpList<SymmetrisedCholeskyOp>());

}  // namespace jax_linalg::JL_ISA
