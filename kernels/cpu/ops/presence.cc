// Lets `cpu::IsBuilt` see that a build has this instruction set.

namespace jax_linalg::JL_ISA {

extern const bool kIsBuilt = true;

}  // namespace jax_linalg::JL_ISA
