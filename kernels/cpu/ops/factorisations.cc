#include "kernels/ops/factorisations.h"

#include "kernels/cpu/simd/compile.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::OpTable kFactorisations = Compile(Factorisations());

}  // namespace jax_linalg::JL_ISA
