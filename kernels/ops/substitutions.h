// The table of the steps that solve with a triangular, tridiagonal or permutation matrix, in the
// `_linalg` module.
#pragma once

#include "kernels/ops/permutation.h"
#include "kernels/ops/triangular_solve.h"
#include "kernels/ops/tridiagonal_solve.h"

namespace jax_linalg::JL_ISA {

using Substitutions = OpList<TriangularSolveOp, TridiagonalSolveOp, PivotsToPermutationOp>;

}  // namespace jax_linalg::JL_ISA
