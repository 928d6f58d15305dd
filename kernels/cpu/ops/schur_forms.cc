#include "kernels/ops/schur_forms.h"

#include "kernels/cpu/simd/compile.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::OpTable kSchurForms = Compile(SchurForms());

}  // namespace jax_linalg::JL_ISA
