#include "kernels/cpu/handlers.h"

#include <algorithm>
#include <memory>
#include <new>

#include "kernels/cpu/dispatch.h"
#include "kernels/cpu/fft_tables.h"
#include "kernels/cpu/job.h"
#include "kernels/ffi/decode.h"

namespace jax_linalg::cpu {
namespace {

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
  return Dispatch(kernel.signature->name, pool, typed, call, plan, rets,
                  [&](Call&) { return std::make_shared<const FftTables>(tables); });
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
