// The kernel tables in ops/, for any instruction set that this build has.
#pragma once

#include <vector>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/kernel.h"

#define JL_DECLARE_TABLE(isa, table)                \
  namespace jax_linalg::isa {                       \
  [[gnu::weak]] extern const cpu::OpTable k##table; \
  }

#if defined(__x86_64__)
#define JL_PICK_TABLE(isa, table)           \
  ((isa) == Isa::kAvx512 ? avx512::k##table \
   : (isa) == Isa::kAvx2 ? avx2::k##table   \
                         : baseline::k##table)
#else
#define JL_PICK_TABLE(isa, table) baseline::k##table
#endif

// Defines `OpTable cpu::table(Isa)`. One function each, so a module links only what it uses.
#define JL_TABLE(table)                                                                \
  JL_DECLARE_TABLE(baseline, table)                                                    \
  JL_DECLARE_TABLE(avx2, table)                                                        \
  JL_DECLARE_TABLE(avx512, table)                                                      \
  namespace jax_linalg::cpu {                                                          \
  inline OpTable table([[maybe_unused]] Isa isa) { return JL_PICK_TABLE(isa, table); } \
  }

JL_TABLE(Substitutions)
JL_TABLE(Factorisations)
JL_TABLE(Spectra)
JL_TABLE(SchurForms)
JL_TABLE(Transforms)
JL_TABLE(MatrixAlgebra)
JL_TABLE(MatrixFunctions)

namespace jax_linalg::cpu {

inline std::vector<OpTable> AllTables(Isa isa) {
  return {Substitutions(isa), Factorisations(isa), Spectra(isa),        SchurForms(isa),
          Transforms(isa),    MatrixAlgebra(isa),  MatrixFunctions(isa)};
}

}  // namespace jax_linalg::cpu

#undef JL_TABLE
#undef JL_PICK_TABLE
#undef JL_DECLARE_TABLE
