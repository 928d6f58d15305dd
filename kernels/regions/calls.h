// What the handlers of jax_linalg_region do alike on every platform.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <new>
#include <unordered_map>

#include "kernels/ffi/decode.h"
#include "kernels/ffi/target.h"
#include "kernels/regions/decode.h"

namespace jax_linalg::regions {

inline constexpr char kName[] = "region";

// Checking a program takes as long as running it on a few packs, so it is done once. XLA passes a
// program at the same address for each call, but may later give that address to another.
template <class Program>
class ProgramCache {
 public:
  using Shared = std::shared_ptr<const Program>;

  Shared Get(std::span<const Word> words) {
    Shared program = Find(words.data());
    if (program && std::ranges::equal(program->words, words)) return program;
    program = std::make_shared<const Program>(words);
    const std::lock_guard lock(mutex_);
    cached_words_ += words.size();
    if (cached_words_ > kMostCachedWords) {
      programs_.clear();
      cached_words_ = words.size();
    }
    return programs_[words.data()] = program;
  }

 private:
  static constexpr size_t kMostCachedWords = size_t{16} << 20;

  Shared Find(const Word* address) {
    const std::lock_guard lock(mutex_);
    const auto found = programs_.find(address);
    return found == programs_.end() ? nullptr : found->second;
  }

  std::mutex mutex_;
  std::unordered_map<const Word*, Shared> programs_;
  size_t cached_words_ = 0;
};

// The platform's `DecodedProgram` for these words. Throws `MalformedProgram`.
template <class Program>
std::shared_ptr<const Program> Prepared(ffi::Span<const Word> words) {
  // Never destroyed, since XLA's threads may outlive this library's statics.
  static auto* const cache = new ProgramCache<Program>;
  return cache->Get({words.begin(), words.size()});
}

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

}  // namespace jax_linalg::regions
