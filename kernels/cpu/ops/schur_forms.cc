#include "kernels/ops/schur_forms.h"

#include "kernels/cpu/simd/compile.h"

namespace jax_linalg::JL_ISA {

extern constexpr cpu::KernelTable kSchurForms = Compile(SchurForms());

}  // namespace jax_linalg::JL_ISA
