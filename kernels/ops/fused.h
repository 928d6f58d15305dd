// The table of the product and the fused solvers in the `_linalg` module.
#pragma once

#include "kernels/ops/matmul.h"
#include "kernels/ops/solve.h"

namespace jax_linalg::JL_ISA {

using Fused = OpList<MatmulOp, SolveOp, DetOp>;

}  // namespace jax_linalg::JL_ISA
