#include "kernels/cpu/isa.h"

#include <cstdlib>
#include <initializer_list>

namespace jax_linalg::avx2 {
[[gnu::weak]] extern const bool kIsBuilt;
}
namespace jax_linalg::avx512 {
[[gnu::weak]] extern const bool kIsBuilt;
}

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

bool IsBuilt(Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx512) return &avx512::kIsBuilt != nullptr;
  if (isa == Isa::kAvx2) return &avx2::kIsBuilt != nullptr;
#endif
  return isa == Isa::kBaseline;
}

Isa ActiveIsa() {
  static const Isa active = [] {
    const char* cap = std::getenv("JAX_LINALG_ISA");
    Isa widest = Isa::kBaseline;
    for (Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
      if (isa <= SupportedIsa() && IsBuilt(isa)) widest = isa;
      if (cap != nullptr && cap == Name(isa)) break;
    }
    return widest;
  }();
  return active;
}

std::string_view Name(Isa isa) {
  constexpr std::string_view kNames[] = {"baseline", "avx2", "avx512"};
  return kNames[static_cast<int>(isa)];
}

int VectorBytes(Isa isa) { return 16 << static_cast<int>(isa); }

}  // namespace jax_linalg::cpu
