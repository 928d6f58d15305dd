#include "kernels/gpu/handlers.h"

#include <new>

#include "kernels/ffi/decode.h"
#include "kernels/gpu/launch.h"
#include "kernels/gpu/stream.h"

namespace jax_linalg::gpu {
namespace {

int64_t IntegerOr(ffi::Dictionary attributes, const char* name, int64_t otherwise) {
  const ffi::ErrorOr<int64_t> value = attributes.get<int64_t>(name);
  return value.has_value() ? *value : otherwise;
}

Preference ReadPreference(ffi::Dictionary attributes) {
  const Preference usual;
  return {IntegerOr(attributes, "team_threads", usual.team_threads),
          IntegerOr(attributes, "block_threads", usual.block_threads),
          IntegerOr(attributes, "shared_bytes", usual.shared_bytes)};
}

ffi::Error Execute(const CompiledOp& op, void* stream, ffi::RemainingArgs args,
                   ffi::RemainingRets rets, ffi::Dictionary attributes) {
  const auto named = [&](const char* problem) {
    return TargetName(op.signature->name) + ": " + problem;
  };
  const bool has_workspace = attributes.contains("workspace_bytes");
  Call call;
  if (ffi::Error error = Decode(*op.signature, args, rets, attributes, call, has_workspace);
      error.failure()) {
    return error;
  }
  if (call.batch == 0) return ffi::Error::Success();

  std::span<char> workspace;
  if (has_workspace) {
    auto buffer = rets.get<ffi::AnyBuffer>(rets.size() - 1);
    if (!buffer.has_value())
      return ffi::Error::InvalidArgument(named("the workspace is not an array"));
    workspace = {static_cast<char*>((*buffer)->untyped_data()), (*buffer)->size_bytes()};
  }
  const Variants variants = op.by_dtype[static_cast<int>(call.dtype)](call);
  Launch launch;
  if (const char* problem =
          Arrange(call, variants, ReadPreference(attributes), workspace, launch)) {
    return ffi::Error::InvalidArgument(named(problem));
  }
  if (const char* problem = Enqueue(launch, stream)) return ffi::Error::Internal(named(problem));
  return ffi::Error::Success();
}

}  // namespace

Needs NeedsOf(const CompiledOp& op, Call call) {
  const Variants variants = op.by_dtype[static_cast<int>(call.dtype)](call);
  return {LeastBytesForAMatrix(variants), variants.work, variants.in_registers.entry != nullptr,
          variants.in_global_memory.entry != nullptr};
}

std::unique_ptr<ffi::Ffi> BindOp(const CompiledOp& op) {
  // A call is one launch, whose shape follows from shapes alone, so XLA may record and replay it.
  return ffi::Ffi::Bind().Ctx<Stream>().RemainingArgs().RemainingRets().Attrs().To(
      [&op](void* stream, ffi::RemainingArgs args, ffi::RemainingRets rets,
            ffi::Dictionary attributes) {
        try {
          return Execute(op, stream, args, rets, attributes);
        } catch (const std::bad_alloc&) {
          return ffi::Error(ffi::ErrorCode::kResourceExhausted, "out of memory");
        }
      },
      {ffi::Traits::kCmdBufferCompatible});
}

}  // namespace jax_linalg::gpu
