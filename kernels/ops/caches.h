#pragma once

#include <cstddef>

namespace jax_linalg {

// The data caches of one core. Every choice that depends on a cache's size takes it from here.
// The defaults are for a processor that does not tell.
struct Caches {
  size_t l1_bytes = 32 << 10;
  size_t l2_bytes = 512 << 10;
};

}  // namespace jax_linalg
