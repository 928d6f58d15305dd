// The CPU's handlers of jax_linalg_region.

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
                     const SharedProgram& decoded) {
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
                              ffi::RemainingRets rets, const State<BoundProgram>* state) {
  return ExplainingErrors([&] { return Execute(pool, args, rets, state->program); });
}

XLA_FFI_Error* Handle(XLA_FFI_CallFrame* frame) {
  static const auto* const bound = ffi::Ffi::Bind()
                                       .Ctx<ffi::ThreadPool>()
                                       .RemainingArgs()
                                       .RemainingRets()
                                       .Ctx<ffi::State<State<BoundProgram>>>()
                                       .To(ExecuteOrExplain)
                                       .release();
  return CallHandler(*bound, frame);
}

}  // namespace

const Handlers& ThisPlatformsHandlers() {
  static constexpr Handlers kHandlers = {Instantiate<BoundProgram>, Handle,
                                         &State<BoundProgram>::id, &State<BoundProgram>::kInfo};
  return kHandlers;
}

}  // namespace jax_linalg::regions
