// Sharing a batch between threads, none of which ever waits for another.
#pragma once

#include <atomic>

#include "kernels/cpu/kernel.h"

namespace jax_linalg::cpu {

// How many threads a call can keep busy for longer than it takes to wake them.
int64_t UsefulThreads(const Call& call, const PackPlan& plan);

// Whether even one pack takes so long that its matrices might be worth a thread each.
bool IsLongPack(const PackPlan& plan);

// Computes matrices [begin, end) on the calling thread.
void RunRange(TypedKernel kernel, const Call& call, int64_t begin, int64_t end, void* scratch);

// A batch that threads take in chunks as they arrive. Any one of them can finish it alone, so a
// thread that starts late, or cannot get scratch, holds nothing up.
class Job {
 public:
  Job(TypedKernel kernel, const Call& call, const PackPlan& plan, int64_t threads);

  // Works until no chunk is left. Returns true on the one thread that completes the batch.
  bool Work(void* scratch);
  // `Work` for a thread that has no scratch yet.
  bool Help();

 private:
  const TypedKernel kernel_;
  const Call call_;
  const size_t scratch_bytes_;
  const int64_t chunk_;
  std::atomic<int64_t> next_ = 0, finished_ = 0;
};

}  // namespace jax_linalg::cpu
