// The choice of instruction set, made once at run time.
#pragma once

#include <string_view>

namespace jax_linalg::cpu {

enum class Isa { kBaseline, kAvx2, kAvx512 };

// The widest that this processor runs.
Isa SupportedIsa();

// `SupportedIsa`, or the one named in JAX_LINALG_ISA if that is narrower.
Isa ActiveIsa();

std::string_view Name(Isa isa);
int VectorBytes(Isa isa);

}  // namespace jax_linalg::cpu
