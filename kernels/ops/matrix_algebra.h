// The table of products, quotients and determinants, in the `_linalg` module.
#pragma once

#include "kernels/ops/det.h"
#include "kernels/ops/matmul.h"
#include "kernels/ops/solve.h"

namespace jax_linalg::JL_ISA {

using MatrixAlgebra = OpList<MatmulOp, SolveOp, DetOp>;

}  // namespace jax_linalg::JL_ISA
