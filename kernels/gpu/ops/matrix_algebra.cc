#include "kernels/ops/matrix_algebra.h"

#include "kernels/gpu/bodies/matmul.h"
#include "kernels/gpu/bodies/solve.h"
#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::MatrixAlgebra() {
  return Compile(JL_ISA::MatrixAlgebra(), OpList<SolveInRegistersOp>());
}

}  // namespace jax_linalg
