// Lets handlers that are built with the newest FFI headers serve every XLA that we support.
//
// XLA refuses a handler whose version is newer than its own, and may refuse one that is over a year
// old. The parts of the interface that we use have not changed since jax 0.5.0, but for the state
// of regions, which has not since 0.10.2. So a handler tells an older XLA that it has its version.
#pragma once

#include <algorithm>
#include <cstring>

#include "xla/ffi/api/ffi.h"

namespace jax_linalg {

inline XLA_FFI_Error* CallHandler(const xla::ffi::Ffi& handler, XLA_FFI_CallFrame* frame) {
  if (!frame->extension_start || frame->extension_start->type != XLA_FFI_Extension_Metadata)
    return handler.Call(frame);

  // An older XLA has room for fewer fields, so the handler answers into a copy.
  auto* query = reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame->extension_start);
  XLA_FFI_Metadata* const wanted = query->metadata;
  XLA_FFI_Metadata answer = {};
  answer.struct_size = XLA_FFI_Metadata_STRUCT_SIZE;
  query->metadata = &answer;
  XLA_FFI_Error* const error = handler.Call(frame);
  query->metadata = wanted;

  // An XLA that does not show its interface here is an early one, which accepts version 0.1.
  int& minor = answer.api_version.minor_version;
  minor = std::min(minor, frame->api ? frame->api->api_version.minor_version : 1);
  answer.struct_size = wanted->struct_size;
  std::memcpy(wanted, &answer, std::min(sizeof(answer), wanted->struct_size));
  return error;
}

}  // namespace jax_linalg
