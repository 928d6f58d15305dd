// What the handlers of jax_linalg_region do alike on every platform.
#pragma once

#include <memory>
#include <new>

#include "kernels/ffi/decode.h"
#include "kernels/ffi/target.h"
#include "kernels/regions/decode.h"

namespace jax_linalg::regions {

inline constexpr char kName[] = "region";

// What XLA needs to call regions on one platform. It must first be told the type of their state.
struct Handlers {
  XLA_FFI_Handler *instantiate, *execute;
  XLA_FFI_TypeId* state_id;
  const XLA_FFI_TypeInfo* state_info;
  XLA_FFI_Handler* initialize = nullptr;
};

const Handlers& ThisPlatformsHandlers();

// Checks XLA's buffers against the program's, and lists them. The last `extra_operands` and
// `extra_results` are the platform's own, and are not looked at. Throws `MalformedProgram`.
void ReadBuffers(const DecodedProgram& decoded, ffi::RemainingArgs args, ffi::RemainingRets rets,
                 std::vector<void*>& addresses, size_t extra_operands = 0,
                 size_t extra_results = 0);

// What `execute` returns, or else the error that it throws, in XLA's terms.
template <class Execute>
std::invoke_result_t<Execute> ExplainingErrors(const Execute& execute) {
  try {
    return execute();
  } catch (const MalformedProgram& error) {
    return ffi::Error::InvalidArgument(TargetName(kName) + ": " + error.what());
  } catch (const std::bad_alloc&) {
    return ffi::Error(ffi::ErrorCode::kResourceExhausted, "out of memory");
  }
}

// What XLA keeps for each call in an executable, and frees with it: the program, checked once.
// It is shared, since a thread that found no work may still hold it when the executable goes.
template <class Program>
struct State {
  static inline ffi::TypeId id = {};
  static constexpr XLA_FFI_TypeInfo kInfo = ffi::MakeTypeInfo<State>();

  std::shared_ptr<const Program> program;
};

template <class Program>
ffi::ErrorOr<std::unique_ptr<State<Program>>> MakeState(ffi::Dictionary attributes) {
  const auto words_of = [&](const char* name) -> std::span<const Word> {
    if (!attributes.contains(name)) return {};
    const auto words = attributes.get<ffi::Span<const Word>>(name);
    Require(words.has_value(), "an attribute is not a list of int32");
    return {words->begin(), words->size()};
  };
  auto state = std::make_unique<State<Program>>();
  const ffi::Error error = ExplainingErrors([&] {
    state->program = std::make_shared<const Program>(words_of("program"), words_of("code"));
    return ffi::Error::Success();
  });
  if (error.failure()) return ffi::Unexpected(error);
  return state;
}

// The handler that XLA calls once for each call in an executable, when it compiles or loads that.
template <class Program>
XLA_FFI_Error* Instantiate(XLA_FFI_CallFrame* frame) {
  // Never destroyed, since XLA's threads may outlive this library's statics.
  static const auto* const bound =
      ffi::Ffi::BindInstantiate().Attrs().To(MakeState<Program>).release();
  return CallHandler(*bound, frame);
}

}  // namespace jax_linalg::regions
