// Lets a handler ask for its stream with `Ctx<Stream>()`.
#pragma once

#include <optional>

#include "kernels/gpu/runtime.h"
#include "xla/ffi/api/ffi.h"

namespace jax_linalg::gpu {

struct Stream {};  // XLA's, or null where the runtime has none.

}  // namespace jax_linalg::gpu

template <>
struct xla::ffi::CtxDecoding<jax_linalg::gpu::Stream> {
  using Type = void*;

  static std::optional<Type> Decode(const XLA_FFI_Api* api, XLA_FFI_ExecutionContext* context,
                                    DiagnosticEngine& diagnostic) {
    if (!jax_linalg::gpu::ThisRuntime().has_streams) return Type(nullptr);
    return CtxDecoding<PlatformStream<void*>>::Decode(api, context, diagnostic);
  }
};
