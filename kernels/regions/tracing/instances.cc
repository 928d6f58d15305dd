// Compiled twice: with fused multiply-adds, and without.

#include "kernels/ops/cholesky.h"
#include "kernels/ops/cholesky_update.h"
#include "kernels/ops/det.h"
#include "kernels/ops/eigh.h"
#include "kernels/ops/lu.h"
#include "kernels/ops/qr.h"
#include "kernels/ops/solve.h"
#include "kernels/ops/svd.h"
#include "kernels/ops/triangular_solve.h"
#include "kernels/ops/tridiagonal_solve.h"
#include "kernels/regions/symmetrised_cholesky.h"
#include "kernels/regions/tracing/functions.h"
#include "kernels/regions/tracing/kernels.h"
#include "kernels/regions/tracing/tracer.h"

namespace jax_linalg::JL_ISA {
namespace {

template <template <class> class Kernel, Reflects kReflects = Reflects::kNo>
constexpr tracing::TracedKernel kTraced = {&Kernel<Symbol<float>>::kSignature,
                                           TraceKernel<Kernel, kReflects>};

constexpr tracing::TracedKernel kKernels[] = {kTraced<CholeskyOp>,
                                              kTraced<SymmetrisedCholeskyOp>,
                                              kTraced<LuOp>,
                                              kTraced<TriangularSolveOp>,
                                              kTraced<SolveOp>,
                                              kTraced<DetOp>,
                                              kTraced<TridiagonalSolveOp>,
                                              kTraced<CholeskyUpdateOp>,
                                              kTraced<QrOp, Reflects::kYes>,
                                              kTraced<EighOp, Reflects::kYes>,
                                              kTraced<SvdOp, Reflects::kYes>};

}  // namespace

constinit const tracing::Tracer kTracer = {TraceFunction, kKernels};

}  // namespace jax_linalg::JL_ISA
