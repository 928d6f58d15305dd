// Runs a batch on the calling thread, or shares it with XLA's pool.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <variant>

#include "kernels/cpu/job.h"
#include "kernels/cpu/pages.h"
#include "kernels/cpu/scratch.h"
#include "kernels/ffi/decode.h"
#include "kernels/ffi/target.h"

namespace jax_linalg::cpu {

// A call that ends on the calling thread needs no future, and so no allocation.
using Outcome = std::variant<ffi::Error, ffi::Future>;

// `kept` lives until the last thread is done.
Outcome RunOnPool(ffi::ThreadPool pool, int64_t threads, TypedKernel kernel, const Call& call,
                  const PackPlan& plan, std::shared_ptr<const void> kept, void* scratch);

// Other threads may go on after the handler has returned. Before any is asked, keep(call) must
// return an owner of all that the call points to, and may point the call there.
template <class Keep>
Outcome Dispatch(const char* name, ffi::ThreadPool pool, TypedKernel kernel, Call& call,
                 const PackPlan& plan, ffi::RemainingRets rets, const Keep& keep) {
  const Scratch scratch(plan.scratch_bytes);
  if (scratch.data() == nullptr) {
    return ffi::Error(ffi::ErrorCode::kResourceExhausted, TargetName(name) + ": cannot allocate " +
                                                              std::to_string(plan.scratch_bytes) +
                                                              " bytes of scratch memory");
  }
  int64_t threads = UsefulThreads(call, plan);
  for (size_t i = 0; threads > 1 && i < rets.size(); ++i) {
    const ffi::AnyBuffer result = **rets.get<ffi::AnyBuffer>(i);
    PreferHugePages(result.untyped_data(), result.size_bytes());
  }
  if (threads > 1) threads = std::min(threads, pool.num_threads());
  if (threads > 1) return RunOnPool(pool, threads, kernel, call, plan, keep(call), scratch.data());
  RunRange(kernel, call, 0, call.batch, scratch.data());
  return ffi::Error::Success();
}

}  // namespace jax_linalg::cpu

template <xla::ffi::ExecutionStage kStage>
struct xla::ffi::ResultEncoding<kStage, jax_linalg::cpu::Outcome> {
  static std::variant<XLA_FFI_Error*, XLA_FFI_Future*> Encode(const XLA_FFI_Api* api,
                                                              XLA_FFI_ExecutionContext* context,
                                                              jax_linalg::cpu::Outcome outcome) {
    if (auto* future = std::get_if<Future>(&outcome)) {
      return ResultEncoding<kStage, Future>::Encode(api, context, std::move(*future));
    }
    return ResultEncoding<kStage, Error>::Encode(api, context, std::get<Error>(std::move(outcome)));
  }
};
