#include "kernels/ops/spectra.h"

#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::Spectra() { return Compile(JL_ISA::Spectra()); }

}  // namespace jax_linalg
