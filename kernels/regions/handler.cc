#include "kernels/regions/handler.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <unordered_map>

#include "kernels/cpu/dispatch.h"
#include "kernels/regions/decode.h"

namespace jax_linalg::regions {
namespace {

constexpr char kName[] = "region";
constexpr size_t kMostCachedWords = size_t{16} << 20;

using SharedProgram = std::shared_ptr<const DecodedProgram>;

// Checking a program takes as long as running it on a few packs, so it is done once. XLA passes a
// program at the same address for each call, but may later give that address to another.
class ProgramCache {
 public:
  SharedProgram Get(std::span<const Word> words) {
    SharedProgram program = Find(words.data());
    if (program && std::ranges::equal(program->words, words)) return program;
    program = std::make_shared<const DecodedProgram>(words, cpu::ActiveIsa());
    const std::lock_guard lock(mutex_);
    cached_words_ += words.size();
    if (cached_words_ > kMostCachedWords) {
      programs_.clear();
      cached_words_ = words.size();
    }
    return programs_[words.data()] = program;
  }

 private:
  SharedProgram Find(const Word* address) {
    const std::lock_guard lock(mutex_);
    const auto found = programs_.find(address);
    return found == programs_.end() ? nullptr : found->second;
  }

  std::mutex mutex_;
  std::unordered_map<const Word*, SharedProgram> programs_;
  size_t cached_words_ = 0;
};

// Never destroyed, since XLA's threads may outlive this library's statics.
ProgramCache& TheCache() {
  static ProgramCache* const cache = new ProgramCache;
  return *cache;
}

void* Checked(const BufferType& type, ffi::AnyBuffer buffer) {
  if (buffer.size_bytes() != static_cast<size_t>(type.size) * type.number_bytes)
    throw MalformedProgram("a buffer has the wrong size");
  return buffer.untyped_data();
}

void ReadBuffers(const DecodedProgram& decoded, ffi::RemainingArgs args, ffi::RemainingRets rets,
                 std::vector<void*>& addresses) {
  const size_t operands = decoded.operand_count;
  if (args.size() != operands || args.size() + rets.size() != decoded.buffers.size())
    throw MalformedProgram("the program is for another number of operands or results");
  addresses.clear();
  for (size_t i = 0; i < args.size(); ++i) {
    const auto buffer = args.get<ffi::AnyBuffer>(i);
    if (!buffer.has_value()) throw MalformedProgram("an operand is not an array");
    addresses.push_back(Checked(decoded.buffers[i], *buffer));
  }
  for (size_t i = 0; i < rets.size(); ++i) {
    auto buffer = rets.get<ffi::AnyBuffer>(i);
    if (!buffer.has_value()) throw MalformedProgram("a result is not an array");
    addresses.push_back(Checked(decoded.buffers[operands + i], **buffer));
  }
}

// What other threads need after the handler has returned.
struct LastingInvocation {
  SharedProgram decoded;
  std::vector<void*> addresses;
  Invocation invocation = {&decoded->program, addresses.data()};
};

cpu::Outcome Execute(ffi::ThreadPool pool, ffi::RemainingArgs args, ffi::RemainingRets rets,
                     ffi::Span<const Word> words) {
  const SharedProgram decoded = TheCache().Get({words.begin(), words.size()});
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
  try {
    return Execute(pool, args, rets, words);
  } catch (const MalformedProgram& error) {
    return ffi::Error::InvalidArgument(TargetName(kName) + ": " + error.what());
  } catch (const std::bad_alloc&) {
    return ffi::Error(ffi::ErrorCode::kResourceExhausted, "out of memory");
  }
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
