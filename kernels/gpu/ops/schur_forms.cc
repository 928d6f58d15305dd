#include "kernels/ops/schur_forms.h"

#include "kernels/gpu/compile.h"

namespace jax_linalg {

gpu::OpTable gpu::SchurForms() { return Compile(JL_ISA::SchurForms()); }

}  // namespace jax_linalg
