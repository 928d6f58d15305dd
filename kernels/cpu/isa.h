// The choice of instruction set, made once at run time.
#pragma once

#include <string_view>

namespace jax_linalg::cpu {

enum class Isa { kBaseline, kAvx2, kAvx512 };

// The widest that this processor runs.
Isa SupportedIsa();

// An install from source has only the baseline and the widest set of the machine that built it.
// The symbols of the others are weak, and must not be used.
bool IsBuilt(Isa isa);

// The widest that is supported and built, and no wider than the one named in JAX_LINALG_ISA.
Isa ActiveIsa();

std::string_view Name(Isa isa);
int VectorBytes(Isa isa);

}  // namespace jax_linalg::cpu
