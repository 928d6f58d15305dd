// Makes tapes of a region's functions and kernels.
#pragma once

#include <span>

#include "kernels/ops/call.h"
#include "kernels/regions/tracing/tape.h"

namespace jax_linalg::tracing {

struct TracedKernel {
  const Signature* signature;
  // For a checked call on one matrix. The inputs are the operands' real numbers, row by row, and
  // the outputs are the results'. Without `panels`, reflectors are applied one by one, as in a
  // GPU's regions.
  Tape (*trace)(const Call&, bool panels);
};

struct Tracer {
  // For one of kOperations that takes real numbers and computes one. Otherwise it has no outputs.
  Tape (*trace_function)(int operation, bool is_double);
  std::span<const TracedKernel> kernels;
};

}  // namespace jax_linalg::tracing

// Whether a multiply-add is rounded once is decided as the templates are compiled.
namespace jax_linalg::fused_symbols {
extern const tracing::Tracer kTracer;
}
namespace jax_linalg::unfused_symbols {
extern const tracing::Tracer kTracer;
}

namespace jax_linalg::tracing {

inline const Tracer& TracerFor(bool fused) {
  return fused ? fused_symbols::kTracer : unfused_symbols::kTracer;
}

}  // namespace jax_linalg::tracing
