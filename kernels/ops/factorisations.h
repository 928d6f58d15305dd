// The table of the direct factorisations in the `_solver` module.
#pragma once

#include "kernels/ops/cholesky.h"
#include "kernels/ops/householder.h"
#include "kernels/ops/lu.h"
#include "kernels/ops/qr.h"

namespace jax_linalg::JL_ISA {

using Factorisations = OpList<CholeskyOp, LuOp, QrOp, GeqrfOp, HouseholderProductOp, OrmqrOp>;

}  // namespace jax_linalg::JL_ISA
