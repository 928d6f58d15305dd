#include "kernels/cpu/dispatch.h"

#include <new>
#include <utility>

namespace jax_linalg::cpu {
namespace {

struct SharedJob {
  Job job;
  std::shared_ptr<const void> kept;
  ffi::Promise promise = {};
};

}  // namespace

Outcome RunOnPool(ffi::ThreadPool pool, int64_t threads, TypedKernel kernel, const Call& call,
                  const PackPlan& plan, std::shared_ptr<const void> kept, void* scratch) {
  const std::shared_ptr<SharedJob> shared(
      new SharedJob{Job(kernel, call, plan, threads), std::move(kept)});
  ffi::Future future(shared->promise);
  try {
    for (int64_t i = 1; i < threads; ++i) {
      pool.Schedule([shared] {
        if (shared->job.Help()) shared->promise.SetAvailable();
      });
    }
  } catch (const std::bad_alloc&) {
    // Fewer threads finish the job all the same.
  }
  if (shared->job.Work(scratch)) return ffi::Error::Success();
  return future;
}

}  // namespace jax_linalg::cpu
