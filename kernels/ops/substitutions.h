// The table of the steps that solve with a triangular, banded or permutation matrix, or update a
// triangular one, in the `_linalg` module.
#pragma once

#include "kernels/ops/banded.h"
#include "kernels/ops/block_tridiagonal.h"
#include "kernels/ops/cholesky_update.h"
#include "kernels/ops/permutation.h"
#include "kernels/ops/triangular_solve.h"
#include "kernels/ops/tridiagonal_solve.h"

namespace jax_linalg::JL_ISA {

using Substitutions = OpList<TriangularSolveOp, TridiagonalSolveOp, PivotsToPermutationOp,
                             SolveBandedOp, SolvehBandedOp, CholeskyUpdateOp, BlockTridiagonalOp>;

}  // namespace jax_linalg::JL_ISA
