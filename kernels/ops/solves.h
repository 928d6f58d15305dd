// The table of the ops in the `_linalg` module.
#pragma once

#include "kernels/ops/permutation.h"
#include "kernels/ops/triangular_solve.h"
#include "kernels/ops/tridiagonal_solve.h"

namespace jax_linalg::JL_ISA {

using Solves = OpList<TriangularSolveOp, TridiagonalSolveOp, PivotsToPermutationOp>;

}  // namespace jax_linalg::JL_ISA
