// The XLA FFI handler of jax_linalg_region. Its one attribute, `program`, is as in format.h.
#pragma once

#include "xla/ffi/api/c_api.h"

namespace jax_linalg::regions {

XLA_FFI_Error* Handler(XLA_FFI_CallFrame* frame);

}  // namespace jax_linalg::regions
