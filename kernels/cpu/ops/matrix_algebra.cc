#include "kernels/ops/matrix_algebra.h"

#include "kernels/cpu/simd/compile.h"
#include "kernels/cpu/simd/wide_product.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::OpTable kMatrixAlgebra = Compile(MatrixAlgebra());

}  // namespace jax_linalg::JL_ISA
