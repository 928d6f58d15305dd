#pragma once

#include "kernels/ops/caches.h"

namespace jax_linalg::cpu {

// This processor's, found once.
const Caches& ThisProcessorsCaches();

}  // namespace jax_linalg::cpu
