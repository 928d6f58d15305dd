// Many threads call a handler through a stand-in for XLA. The kernel is this file's own, so that
// ThreadSanitizer sees what it reads and writes.

#include "kernels/cpu/handlers.h"

#include <algorithm>
#include <atomic>
#include <cassert>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "kernels/cpu/fft_tables.h"

// XLA leaves these two types opaque.
struct XLA_FFI_Future {
  std::atomic<bool> is_available = false;
};

// A thread pool.
struct XLA_FFI_InvokeContext {
  explicit XLA_FFI_InvokeContext(int size) : size(size) {}

  void Schedule(std::function<void()> task) {
    const std::lock_guard lock(mutex);
    tasks.push_back(std::move(task));
    changed.notify_one();
  }

  // Returns once `Close` has been called and no task is left.
  void Serve() {
    std::unique_lock lock(mutex);
    while (changed.wait(lock, [&] { return is_closed || !tasks.empty(); }), !tasks.empty()) {
      const std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  void Close() {
    const std::lock_guard lock(mutex);
    is_closed = true;
    changed.notify_all();
  }

  const int size;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> tasks;
  bool is_closed = false;
};

namespace jax_linalg::cpu {
namespace {

using Pool = XLA_FFI_InvokeContext;

std::atomic<int> futures_made = 0;

XLA_FFI_Api MakeApi() {
  XLA_FFI_Api api = {};
  api.XLA_FFI_ThreadPool_Schedule = [](XLA_FFI_ThreadPool_Schedule_Args* args) -> XLA_FFI_Error* {
    args->ctx->Schedule(std::bind(args->task, args->data));
    return nullptr;
  };
  api.XLA_FFI_ThreadPool_NumThreads = [](auto* args) -> XLA_FFI_Error* {
    *args->num_threads = args->ctx->size;
    return nullptr;
  };
  api.XLA_FFI_Future_Create = [](auto* args) -> XLA_FFI_Error* {
    args->future = new XLA_FFI_Future;
    futures_made.fetch_add(1, std::memory_order_relaxed);
    return nullptr;
  };
  api.XLA_FFI_Future_SetAvailable = [](auto* args) -> XLA_FFI_Error* {
    args->future->is_available.store(true, std::memory_order_release);
    return nullptr;
  };
  return api;
}

constexpr Signature kSignature = {
    .name = "add_length", .inputs = {{"n"}}, .outputs = {{"n"}}, .takes_tables = true};

// Adds to each row its length, which it reads from its FFT table and keeps in scratch.
constexpr TypedKernel kAddLength = {
    [](const Call&) { return PackPlan{.lanes = 2, .scratch_bytes = 64, .pack_cycles = 1e6}; },
    [](const Call& call, int64_t begin, int64_t end, void* scratch) {
      int& length = *static_cast<int*>(scratch);
      length = *static_cast<const int*>(call.tables[2]);
      std::this_thread::yield();  // Lets the others in, even on one core.
      for (int64_t i = begin * call.size('n'); i < end * call.size('n'); ++i) {
        static_cast<double*>(call.outputs[0])[i] =
            static_cast<const double*>(call.inputs[0])[i] + length;
      }
    }};
constexpr CompiledOp kKernel = {&kSignature, {{}, kAddLength}};

// As XLA does, it frees the buffers as soon as it is told that the call has finished.
void CallAndCheck(Pool& pool, int64_t batch, int64_t length) {
  static const XLA_FFI_Api api = MakeApi();
  static const auto handler = BindOp(kKernel);

  std::vector<double> operand(batch * length, 0.5), result(batch * length);
  int64_t shape[] = {batch, length};
  const auto describe = [&](std::vector<double>& x) {
    return XLA_FFI_Buffer{
        XLA_FFI_Buffer_STRUCT_SIZE, nullptr, XLA_FFI_DataType_F64, x.data(), 2, shape};
  };
  XLA_FFI_Buffer buffers[] = {describe(operand), describe(result)};
  void* addresses[] = {&buffers[0], &buffers[1]};
  XLA_FFI_ArgType operand_type = XLA_FFI_ArgType_BUFFER;
  XLA_FFI_RetType result_type = XLA_FFI_RetType_BUFFER;

  XLA_FFI_CallFrame frame = {};
  frame.struct_size = XLA_FFI_CallFrame_STRUCT_SIZE;
  frame.api = &api;
  frame.ctx = &pool;
  frame.stage = XLA_FFI_ExecutionStage_EXECUTE;
  frame.args = {XLA_FFI_Args_STRUCT_SIZE, nullptr, 1, &operand_type, &addresses[0]};
  frame.rets = {XLA_FFI_Rets_STRUCT_SIZE, nullptr, 1, &result_type, &addresses[1]};
  assert(handler->Call(&frame) == nullptr);

  if (const std::unique_ptr<XLA_FFI_Future> future{frame.future}) {
    while (!future->is_available.load(std::memory_order_acquire)) std::this_thread::yield();
  }
  assert(std::ranges::count(result, length + 0.5) == std::ssize(result));
}

void OnThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::thread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
  for (std::thread& thread : threads) thread.join();
}

void ConcurrentCallsShareAPoolAndTheCache() {
  Pool pool(4);
  std::thread workers(OnThreads, pool.size, [&](int) { pool.Serve(); });
  OnThreads(8, [&](int caller) {
    for (int i = 0; i < 400; ++i) {
      // The long ones overflow the cache, which then drops tables that are in use.
      if (i % 100 == 0) CallAndCheck(pool, 5, 16000 + caller + i / 10);
      CallAndCheck(pool, 1 + (caller + i) % 70, 2 + i % 7);
    }
  });
  pool.Close();
  workers.join();
  assert(futures_made > 0 && CachedFftBytes() <= kFftCacheBytes);
}

void ACallFinishesThoughThePoolIsBusy() {
  Pool pool(4);
  CallAndCheck(pool, 100, 5);
  assert(pool.tasks.size() == 3);
  pool.Close();
  pool.Serve();  // The helpers arrive after the buffers are gone.
}

}  // namespace
}  // namespace jax_linalg::cpu

int main() {
  jax_linalg::cpu::ConcurrentCallsShareAPoolAndTheCache();
  jax_linalg::cpu::ACallFinishesThoughThePoolIsBusy();
}
