#include "kernels/cpu/caches.h"

#include <unistd.h>

namespace jax_linalg::cpu {

const Caches& ThisProcessorsCaches() {
  static const Caches caches = [] {
    Caches found;
#if defined(_SC_LEVEL1_DCACHE_SIZE)  // Only glibc has these.
    if (const long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) found.l1_bytes = bytes;
    if (const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) found.l2_bytes = bytes;
#endif
    return found;
  }();
  return caches;
}

}  // namespace jax_linalg::cpu
