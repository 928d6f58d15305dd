// Sharing a batch between threads, and the scratch that each of them takes.

#include "kernels/cpu/job.h"

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstring>
#include <latch>
#include <limits>
#include <random>
#include <string_view>
#include <thread>
#include <vector>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/tables.h"

namespace jax_linalg::cpu {
namespace {

constexpr size_t kAbsurdBytes = size_t{1} << 60;
constexpr PackPlan kPlan = {.lanes = 8, .scratch_bytes = 64, .pack_cycles = 1000};

// Adds one to each matrix's entry of output 0.
constexpr TypedKernel kCountVisits = {
    nullptr, [](const Call& call, int64_t begin, int64_t end, void* scratch) {
      assert(scratch != nullptr && begin % kPlan.lanes == 0);
      for (int64_t i = begin; i < end; ++i) ++static_cast<int*>(call.outputs[0])[i];
      std::this_thread::yield();  // Lets the others in, even on one core.
    }};

Call CallOn(std::vector<int>& visits) {
  Call call = {};
  call.batch = std::ssize(visits);
  call.outputs[0] = visits.data();
  return call;
}

bool AllAre(const std::vector<int>& visits, int count) {
  return std::ranges::count(visits, count) == std::ssize(visits);
}

// Exactly one of the threads must be told that it has completed the job. It calls `on_completion`.
void RunOnThreads(Job& job, int count, const auto& on_completion) {
  std::atomic<int> completions = 0;
  std::latch start(count);
  std::vector<std::thread> threads;
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      if (job.Help()) {
        ++completions;
        on_completion();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  assert(completions == 1);
}

void EachMatrixIsDoneOnceBeforeTheJobCompletes() {
  for (int batch : {1, 7, 8, 9, 100, 1025, 20'001}) {
    for (int threads : {1, 2, 3, 8}) {
      std::vector<int> visits(batch);
      Job job(kCountVisits, CallOn(visits), kPlan, threads);
      RunOnThreads(job, threads, [&] { assert(AllAre(visits, 1)); });
      assert(!job.Help() && AllAre(visits, 1));  // A latecomer does nothing.
    }
  }
}

void HelpersWithoutScratchLeaveTheJobToOthers() {
  std::vector<int> visits(1000);
  PackPlan plan = kPlan;
  plan.scratch_bytes = kAbsurdBytes;
  Job job(kCountVisits, CallOn(visits), plan, 4);
  assert(!job.Help() && AllAre(visits, 0));
  char scratch;
  assert(job.Work(&scratch) && AllAre(visits, 1));
}

void ThreadsChangeNoBit(Isa isa) {
  constexpr int kBatch = 1003, kSize = 7;
  const OpTable table = Factorisations(isa);
  const CompiledOp* geqrf = std::find_if(table.ops, table.ops + table.size, [](CompiledOp kernel) {
    return std::string_view(kernel.signature->name) == "geqrf";
  });
  assert(geqrf != table.ops + table.size);
  const TypedKernel kernel = geqrf->by_dtype[static_cast<int>(Dtype::kF32)];

  std::vector<float> a(kBatch * kSize * kSize);
  std::mt19937 random(0);
  for (float& x : a) x = std::uniform_real_distribution<float>(-1, 1)(random);
  const auto factor = [&](int threads) {
    std::vector<float> results(a.size() + kBatch * kSize);
    Call call = {};
    call.batch = kBatch;
    call.inputs[0] = a.data();
    call.outputs[0] = results.data();
    call.outputs[1] = results.data() + a.size();
    std::ranges::fill(call.sizes, kSize);
    Job job(kernel, call, kernel.plan(call), threads);
    RunOnThreads(job, threads, [] {});
    return results;
  };
  assert(factor(5) == factor(1));
}

void SubnormalsAreFlushedOnlyWhileAKernelRuns() {
#if defined(__x86_64__) || defined(__aarch64__)
  static volatile float tiny = std::numeric_limits<float>::min(), half;
  const TypedKernel halve = {nullptr,
                             [](const Call&, int64_t, int64_t, void*) { half = tiny / 2; }};
  RunRange(halve, {}, 0, 1, nullptr);
  assert(half == 0);
  assert(tiny / 2 > 0);
#endif
}

void ThreadsAreAskedForOnlyWhenThereIsWorkForThem() {
  const auto threads = [](int64_t batch, double pack_cycles) {
    Call call = {};
    call.batch = batch;
    return UsefulThreads(call, {.lanes = 8, .scratch_bytes = 0, .pack_cycles = pack_cycles});
  };
  assert(threads(64, 100) == 1);
  assert(threads(17, 1e30) == 3);  // One for each pack.
  assert(threads(int64_t{1} << 40, 100) > 1000);
}

void ScratchIsAlignedAndNeverShared() {
  for (size_t bytes : {0, 1, 4096, 4097, 5 << 20, 100}) {
    const Scratch first(bytes), second(bytes);
    assert(first.data() != second.data());
    for (void* data : {first.data(), second.data()}) {
      assert(data != nullptr && reinterpret_cast<uintptr_t>(data) % 64 == 0);
      std::memset(data, 0, bytes);
    }
  }
}

void ScratchOfAnAbsurdSizeIsNullAndDoesNoHarm() {
  assert(Scratch(100).data() != nullptr);
  assert(Scratch(kAbsurdBytes).data() == nullptr);
  assert(Scratch(100).data() != nullptr);
}

}  // namespace
}  // namespace jax_linalg::cpu

int main() {
  using namespace jax_linalg::cpu;
  EachMatrixIsDoneOnceBeforeTheJobCompletes();
  HelpersWithoutScratchLeaveTheJobToOthers();
  for (int i = 0; i <= static_cast<int>(SupportedIsa()); ++i) {
    ThreadsChangeNoBit(static_cast<Isa>(i));
  }
  SubnormalsAreFlushedOnlyWhileAKernelRuns();
  ThreadsAreAskedForOnlyWhenThereIsWorkForThem();
  ScratchIsAlignedAndNeverShared();
  ScratchOfAnAbsurdSizeIsNullAndDoesNoHarm();
}
