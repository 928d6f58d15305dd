// The table of the matrix functions in the `_solver` module.
#pragma once

#include "kernels/ops/expm.h"
#include "kernels/ops/polar.h"
#include "kernels/ops/sqrtm.h"

namespace jax_linalg::JL_ISA {

using MatrixFunctions = OpList<ExpmOp, SqrtmOp, PolarOp>;

}  // namespace jax_linalg::JL_ISA
