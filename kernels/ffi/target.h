#pragma once

#include <string>

#include "xla/ffi/api/c_api.h"

namespace jax_linalg {

// An op's entry point on one platform.
struct Target {
  const char* op;
  XLA_FFI_Handler* handler;
};

// The name under which XLA knows an op.
inline std::string TargetName(const char* op) { return std::string("jax_linalg_") + op; }

}  // namespace jax_linalg
