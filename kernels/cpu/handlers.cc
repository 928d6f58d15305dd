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

Outcome Execute(const CompiledOp& op, ffi::ThreadPool pool, ffi::RemainingArgs args,
                ffi::RemainingRets rets, ffi::Dictionary attributes) {
  Call call;
  if (ffi::Error error = Decode(*op.signature, args, rets, attributes, call); error.failure()) {
    return error;
  }
  if (call.batch == 0) return ffi::Error::Success();

  const FftTables tables = op.signature->takes_tables ? AttachFftTables(call) : FftTables();
  const TypedKernel typed = op.by_dtype[static_cast<int>(call.dtype)];
  PackPlan plan = typed.plan(call);
  if (IsLongPack(plan)) {
    call.threads = static_cast<int>(std::max<int64_t>(pool.num_threads(), 1));
    plan = typed.plan(call);
  }
  return Dispatch(op.signature->name, pool, typed, call, plan, rets,
                  [&](Call&) { return std::make_shared<const FftTables>(tables); });
}

}  // namespace

Needs NeedsOf(const CompiledOp& op, Call call) {
  const FftTables tables = op.signature->takes_tables ? AttachFftTables(call) : FftTables();
  return op.by_dtype[static_cast<int>(call.dtype)].needs(call);
}

std::unique_ptr<ffi::Ffi> BindOp(const CompiledOp& op) {
  return ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().RemainingArgs().RemainingRets().Attrs().To(
      [&op](ffi::ThreadPool pool, ffi::RemainingArgs args, ffi::RemainingRets rets,
            ffi::Dictionary attributes) -> Outcome {
        try {
          return Execute(op, pool, args, rets, attributes);
        } catch (const std::bad_alloc&) {
          return ffi::Error(ffi::ErrorCode::kResourceExhausted, "out of memory");
        }
      });
}

}  // namespace jax_linalg::cpu
