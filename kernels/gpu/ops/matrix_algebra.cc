#include "kernels/ops/matrix_algebra.h"

#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::MatrixAlgebra() { return Compile(JL_ISA::MatrixAlgebra()); }

}  // namespace jax_linalg
