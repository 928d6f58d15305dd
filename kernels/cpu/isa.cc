#include "kernels/cpu/isa.h"

#include <algorithm>
#include <cstdlib>

namespace jax_linalg::cpu {

Isa SupportedIsa() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::kBaseline;
#if defined(JL_PORTABLE_AVX512)
  return Isa::kAvx512;  // A test build, whose 64-byte packs are made of baseline instructions.
#else
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  return avx512 ? Isa::kAvx512 : Isa::kAvx2;
#endif
#else
  return Isa::kBaseline;
#endif
}

Isa ActiveIsa() {
  static const Isa active = [] {
    const char* cap = std::getenv("JAX_LINALG_ISA");
    for (Isa isa : {Isa::kBaseline, Isa::kAvx2}) {
      if (cap != nullptr && cap == Name(isa)) return std::min(isa, SupportedIsa());
    }
    return SupportedIsa();
  }();
  return active;
}

std::string_view Name(Isa isa) {
  constexpr std::string_view kNames[] = {"baseline", "avx2", "avx512"};
  return kNames[static_cast<int>(isa)];
}

int VectorBytes(Isa isa) { return 16 << static_cast<int>(isa); }

}  // namespace jax_linalg::cpu
