#include "kernels/ops/substitutions.h"

#include "kernels/cpu/simd/compile.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::OpTable kSubstitutions = Compile(Substitutions());

}  // namespace jax_linalg::JL_ISA
