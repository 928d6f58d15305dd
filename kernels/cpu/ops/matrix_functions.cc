#include "kernels/ops/matrix_functions.h"

#include "kernels/cpu/simd/compile.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::OpTable kMatrixFunctions = Compile(MatrixFunctions());

}  // namespace jax_linalg::JL_ISA
