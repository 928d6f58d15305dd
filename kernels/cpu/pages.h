// Advice to the kernel on the pages of a large result.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace jax_linalg::cpu {

// From 32 MiB on, glibc maps each allocation afresh, and faulting it in by small pages takes longer
// than the arithmetic. A smaller buffer may be part of such an allocation. Only whole huge pages
// inside the buffer are advised. A refusal does no harm.
inline void PreferHugePages([[maybe_unused]] void* buffer, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE  // Linux has it.
  constexpr uintptr_t kHugePage = 2 << 20;
  if (bytes < 4 * kHugePage) return;
  const auto begin = reinterpret_cast<uintptr_t>(buffer);
  const uintptr_t first = (begin + kHugePage - 1) & -kHugePage, end = (begin + bytes) & -kHugePage;
  madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
#endif
}

}  // namespace jax_linalg::cpu
