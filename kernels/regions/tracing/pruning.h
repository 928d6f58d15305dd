#pragma once

#include "kernels/regions/tracing/tape.h"

namespace jax_linalg::tracing {

// The tape with only the steps that its outputs need, and with its inputs and constants first.
Tape Pruned(const Tape& tape);

}  // namespace jax_linalg::tracing
