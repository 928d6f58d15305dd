#include "kernels/ops/spectra.h"

#include "kernels/cpu/simd/compile.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::OpTable kSpectra = Compile(Spectra());

}  // namespace jax_linalg::JL_ISA
