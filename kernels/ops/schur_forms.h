// The table of the general eigenvalue ops in the `_solver` module.
#pragma once

#include "kernels/ops/eig.h"
#include "kernels/ops/hessenberg.h"
#include "kernels/ops/schur.h"

namespace jax_linalg::JL_ISA {

using SchurForms = OpList<HessenbergOp, SchurOp, EigOp>;

}  // namespace jax_linalg::JL_ISA
