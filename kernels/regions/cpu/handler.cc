#include "kernels/regions/cpu/handler.h"

#include "kernels/cpu/dispatch.h"
#include "kernels/regions/calls.h"
#include "kernels/regions/cpu/binding.h"

namespace jax_linalg::regions {
namespace {

using SharedProgram = std::shared_ptr<const BoundProgram>;

// What other threads need after the handler has returned.
struct LastingInvocation {
  SharedProgram decoded;
  std::vector<void*> addresses;
  Invocation invocation = {&decoded->program, addresses.data()};
};

cpu::Outcome Execute(ffi::ThreadPool pool, ffi::RemainingArgs args, ffi::RemainingRets rets,
                     ffi::Span<const Word> words) {
  const SharedProgram decoded = Prepared<BoundProgram>(words);
  thread_local std::vector<void*> addresses;  // It keeps its memory from call to call.
  ReadBuffers(*decoded, args, rets, addresses);

  const Invocation invocation = {&decoded->program, addresses.data()};
  Call call = {};
  call.batch = decoded->program.batch;
  call.inputs[0] = &invocation;
  const cpu::TypedKernel kernel = {.plan = nullptr, .run = decoded->interpreter->run};
  return cpu::Dispatch(kName, pool, kernel, call, decoded->plan, rets, [&](Call& shared) {
    const std::shared_ptr<LastingInvocation> lasting(new LastingInvocation{decoded, addresses});
    shared.inputs[0] = &lasting->invocation;
    return lasting;
  });
}

cpu::Outcome ExecuteOrExplain(ffi::ThreadPool pool, ffi::RemainingArgs args,
                              ffi::RemainingRets rets, ffi::Span<const Word> words) {
  return ExplainingErrors([&] { return Execute(pool, args, rets, words); });
}

}  // namespace

XLA_FFI_Error* Handler(XLA_FFI_CallFrame* frame) {
  static const auto* const bound = ffi::Ffi::Bind()
                                       .Ctx<ffi::ThreadPool>()
                                       .RemainingArgs()
                                       .RemainingRets()
                                       .Attr<ffi::Span<const Word>>("program")
                                       .To(ExecuteOrExplain)
                                       .release();
  return bound->Call(frame);
}

}  // namespace jax_linalg::regions
