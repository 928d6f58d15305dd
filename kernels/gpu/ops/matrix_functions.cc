#include "kernels/ops/matrix_functions.h"

#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::MatrixFunctions() { return Compile(JL_ISA::MatrixFunctions()); }

}  // namespace jax_linalg
