#include "kernels/cpu/handlers.h"

#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <variant>

#include "kernels/cpu/fft_tables.h"
#include "kernels/cpu/job.h"
#include "kernels/cpu/pages.h"
#include "kernels/cpu/scratch.h"
#include "kernels/ffi/decode.h"

namespace jax_linalg::cpu {
namespace {

// A call that ends on the calling thread needs no future, and so no allocation.
using Outcome = std::variant<ffi::Error, ffi::Future>;

}  // namespace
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

namespace jax_linalg::cpu {
namespace {

struct SharedJob {
  Job job;
  FftTables tables;
  ffi::Promise promise = {};
};

Outcome RunOnPool(ffi::ThreadPool pool, int64_t threads, TypedKernel kernel, const Call& call,
                  const Plan& plan, const FftTables& tables, void* scratch) {
  const std::shared_ptr<SharedJob> shared(new SharedJob{Job(kernel, call, plan, threads), tables});
  ffi::Future future(shared->promise);
  try {
    for (int64_t i = 1; i < threads; ++i) {
      pool.Schedule([shared] {
        if (shared->job.Help()) shared->promise.SetAvailable();
      });
    }
  } catch (const std::bad_alloc&) {
    // Fewer threads finish the job all the same.
  }
  if (shared->job.Work(scratch)) return ffi::Error::Success();
  return future;
}

Outcome Execute(const Kernel& kernel, ffi::ThreadPool pool, ffi::RemainingArgs args,
                ffi::RemainingRets rets, ffi::Dictionary attributes) {
  Call call;
  if (ffi::Error error = Decode(*kernel.signature, args, rets, attributes, call); error.failure()) {
    return error;
  }
  if (call.batch == 0) return ffi::Error::Success();

  const FftTables tables = kernel.signature->needs_fft_tables ? AttachFftTables(call) : FftTables();
  const TypedKernel typed = kernel.by_dtype[static_cast<int>(call.dtype)];
  Plan plan = typed.plan(call);
  if (IsLongPack(plan)) {
    call.threads = static_cast<int>(std::max<int64_t>(pool.num_threads(), 1));
    plan = typed.plan(call);
  }
  const Scratch scratch(plan.scratch_bytes);
  if (scratch.data() == nullptr) {
    return ffi::Error(ffi::ErrorCode::kResourceExhausted,
                      TargetName(kernel.signature->name) + ": cannot allocate " +
                          std::to_string(plan.scratch_bytes) + " bytes of scratch memory");
  }
  int64_t threads = UsefulThreads(call, plan);
  for (size_t i = 0; threads > 1 && i < rets.size(); ++i) {
    const ffi::AnyBuffer result = **rets.get<ffi::AnyBuffer>(i);
    PreferHugePages(result.untyped_data(), result.size_bytes());
  }
  if (threads > 1) threads = std::min(threads, pool.num_threads());
  if (threads > 1) return RunOnPool(pool, threads, typed, call, plan, tables, scratch.data());
  RunRange(typed, call, 0, call.batch, scratch.data());
  return ffi::Error::Success();
}

}  // namespace

Needs NeedsOf(const Kernel& kernel, Call call) {
  const FftTables tables = kernel.signature->needs_fft_tables ? AttachFftTables(call) : FftTables();
  return kernel.by_dtype[static_cast<int>(call.dtype)].needs(call);
}

std::unique_ptr<ffi::Ffi> BindKernel(const Kernel& kernel) {
  return ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().RemainingArgs().RemainingRets().Attrs().To(
      [&kernel](ffi::ThreadPool pool, ffi::RemainingArgs args, ffi::RemainingRets rets,
                ffi::Dictionary attributes) -> Outcome {
        try {
          return Execute(kernel, pool, args, rets, attributes);
        } catch (const std::bad_alloc&) {
          return ffi::Error(ffi::ErrorCode::kResourceExhausted, "out of memory");
        }
      });
}

}  // namespace jax_linalg::cpu
