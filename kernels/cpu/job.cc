#include "kernels/cpu/job.h"

#include <algorithm>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/subnormals.h"

namespace jax_linalg::cpu {
namespace {

constexpr double kCyclesWorthAThread = 100'000;

// Enough that threads finish close together, and few enough that each streams through memory.
constexpr int kChunksPerThread = 16;

int64_t Packs(const Call& call, const PackPlan& plan) {
  return (call.batch + plan.lanes - 1) / plan.lanes;
}

}  // namespace

int64_t UsefulThreads(const Call& call, const PackPlan& plan) {
  const double packs = static_cast<double>(Packs(call, plan));
  return static_cast<int64_t>(
      std::clamp(packs * plan.pack_cycles / kCyclesWorthAThread, 1.0, packs));
}

bool IsLongPack(const PackPlan& plan) { return plan.pack_cycles > 2 * kCyclesWorthAThread; }

void RunRange(TypedKernel kernel, const Call& call, int64_t begin, int64_t end, void* scratch) {
  const FlushSubnormals flush;
  kernel.run(call, begin, end, scratch);
}

Job::Job(TypedKernel kernel, const Call& call, const PackPlan& plan, int64_t threads)
    : kernel_(kernel),
      call_(call),
      scratch_bytes_(plan.scratch_bytes),
      chunk_(std::max<int64_t>(Packs(call, plan) / (threads * kChunksPerThread), 1) * plan.lanes) {}

bool Job::Work(void* scratch) {
  int64_t mine = 0;
  for (int64_t begin; (begin = next_.fetch_add(chunk_, std::memory_order_relaxed)) < call_.batch;) {
    const int64_t end = std::min(begin + chunk_, call_.batch);
    RunRange(kernel_, call_, begin, end, scratch);
    mine += end - begin;
  }
  // Acquire and release, so that whoever completes the batch has seen every thread's results.
  return mine > 0 && finished_.fetch_add(mine, std::memory_order_acq_rel) + mine == call_.batch;
}

bool Job::Help() {
  if (next_.load(std::memory_order_relaxed) >= call_.batch) return false;
  const Scratch scratch(scratch_bytes_);
  return scratch.data() != nullptr && Work(scratch.data());
}

}  // namespace jax_linalg::cpu
