// The table of the Hermitian eigenvalue and singular value ops in the `_solver` module.
#pragma once

#include "kernels/ops/eigh.h"
#include "kernels/ops/svd.h"
#include "kernels/ops/tridiagonal.h"

namespace jax_linalg::JL_ISA {

using Spectra = OpList<TridiagonalOp, EighOp, SvdOp>;

}  // namespace jax_linalg::JL_ISA
