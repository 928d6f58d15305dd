#include "kernels/ops/spectra.h"

#include "kernels/gpu/bodies/eigh.h"
#include "kernels/gpu/bodies/svd.h"
#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::Spectra() {
  return Compile(JL_ISA::Spectra(), OpList<EighInPlaceOp, SvdInPlaceOp>());
}

}  // namespace jax_linalg
