// The emulator catches what would go wrong on a GPU, and the launch shape changes no result.

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cassert>
#include <cmath>
#include <cstring>
#include <vector>

#include "kernels/emulator/model.h"
#include "kernels/gpu/compile.h"
#include "kernels/gpu/launch.h"
#include "kernels/ops/cholesky.h"

namespace jax_linalg::gpu {
namespace {

const char* Run(void (*kernel)(Arguments), int blocks = 1, int threads = 128, size_t shared = 4) {
  return Enqueue(Launch{{AddressOf(kernel), blocks, threads, shared, shared}, {}}, nullptr);
}

bool Mentions(const char* problem, const char* words) {
  return problem && std::strstr(problem, words);
}

void TestIllegalLaunchesAreRefused() {
  const auto idle = [](Arguments) {};
  assert(Run(idle) == nullptr);
  assert(Mentions(Run(idle, 0), "grid") && Mentions(Run(idle, 4), "grid"));
  assert(Mentions(Run(idle, 1, 512), "block") && Mentions(Run(idle, 1, 48), "block"));
  assert(Mentions(Run(idle, 1, 64, ActiveModel().shared_bytes + 1), "shared"));
}

void TestDivergentBarriersAreErrors() {
  assert(Mentions(Run([](Arguments) { ThreadIndex() != 70 ? SyncBlock() : void(); }), "divergent"));
  assert(Mentions(Run([](Arguments) { ThreadIndex() != 5 ? SyncWarp() : void(); }), "divergent"));
  assert(Mentions(Run([](Arguments) { ThreadIndex() % 2 ? SyncWarp() : void(Ballot(true)); }),
                  "divergent"));
  assert(Mentions(Run([](Arguments) { ShuffleXor(0, WarpWidth()); }), "shuffle"));
}

void TestSharedMemoryIsPoisonedAndBounded() {
  const auto kernel = [](Arguments) {
    assert(std::isnan(*reinterpret_cast<float*>(SharedMemory())));
    assert(__asan_address_is_poisoned(SharedMemory() + 4));
  };
  assert(Run(kernel) == nullptr);
}

void TestTeamsReduceAmongTheirOwnThreads() {
  const auto kernel = [](Arguments) {
    for (int size = 1; size <= BlockThreads(); size *= 2) {
      const int team = ThreadIndex() / Min(size, WarpWidth());
      assert(Team(size).Largest(100, [&](int i) { return team + i % 71 / 7.0; }) == team + 10.0);
      assert(Team(size).AnyOf(100, [&](int i) { return i == 77 && team % 2; }) == team % 2);
    }
  };
  assert(Run(kernel) == nullptr);
}

struct Factor {
  static constexpr int kOrder = 7, kBatch = 301;

  // The Cholesky factors of some matrices, by the given kernel or else by the usual one.
  static std::vector<float> With(Preference preference, void (*kernel)(Arguments) = nullptr) {
    std::vector<float> a(kBatch * kOrder * kOrder), l(a.size());
    for (size_t i = 0; i < a.size(); ++i)
      a[i] = std::sin(i) + (i % (kOrder * kOrder) % (kOrder + 1) == 0 ? 9 : 0);
    Call call = {Dtype::kF32, kBatch, {a.data()}, {l.data()}, {}, {}};
    for (int& size : call.sizes) size = -1;
    call.sizes['n' - 'a'] = kOrder;
    Launch launch;
    assert(Arrange(call, VariantsFor<CholeskyOp, float>(call), preference, {}, launch) == nullptr);
    if (kernel) launch.entry = AddressOf(kernel);
    assert(Enqueue(launch, nullptr) == nullptr);
    return l;
  }
};

void TestLaunchShapeChangesNoBit() {
  const std::vector<float> in_registers = Factor::With({});
  for (int team = 1; team <= kMostBlockThreads; team *= 2) {
    assert(Factor::With({.team_threads = team, .block_threads = 256}) == in_registers);
    assert(Factor::With({.team_threads = team, .shared_bytes = 300}) == in_registers);
  }
}

void TestOffsetsPassTwoToThe31() {
  static constexpr int64_t kFirst = int64_t{1} << 30, kEntries = 4;
  constexpr size_t kBytes = (kFirst + 1) * kEntries * sizeof(float);
  auto* memory = static_cast<float*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  assert(memory != MAP_FAILED);
  float* last = memory + kFirst * kEntries;
  last[1] = 7;
  const auto transpose = [](Arguments arguments) {
    const CopyGroup group(arguments.team_threads);
    const Matrix<float> a = {reinterpret_cast<float*>(group.SharedSlot(16)), 2, 2, 2, 1};
    const StagedIo<4> io(arguments, group, kFirst);
    io.Load(0, a);
    io.Store(0, a.Transposed());
  };
  const Call call = {Dtype::kF32, kFirst + 1, {memory}, {memory}, {}, {}};
  assert(Enqueue(Launch{{AddressOf(transpose), 1, 64, 16, 16}, {call, 64, 16, nullptr}}, nullptr) ==
         nullptr);
  assert(last[1] == 0 && last[2] == 7);
  munmap(memory, kBytes);
}

// A team that has lost the barrier before its single writes, or the one after its loops.
template <bool kKeepsFirst, bool kKeepsSecond>
struct CarelessTeam : Team {
  using Team::Team;

  void Once(const auto& body) const {
    if (kKeepsFirst) Sync();
    if (rank() == 0) body();
    Sync();
  }
  void ForEachStrip(auto, int begin, int end, const auto& body) const {
    Sync();
    for (int i = begin + rank(); i < end; i += size()) body(i, Constant<1>());
    if (kKeepsSecond) Sync();
  }
};

void TestRemovedBarrierIsCaught() {
  using Op = CholeskyOp<float>;
  const Preference teams = {.team_threads = 8};
  const std::vector<float> right = Factor::With(teams);
  assert(Factor::With(teams, InTeams<Op, false, CarelessTeam<true, true>>) == right);
  assert(Factor::With(teams, InTeams<Op, false, CarelessTeam<false, true>>) != right);
  assert(Factor::With(teams, InTeams<Op, false, CarelessTeam<true, false>>) != right);
}

}  // namespace
}  // namespace jax_linalg::gpu

int main() {
  using namespace jax_linalg::gpu;
  for (const Model& model : kModels) {
    ActiveModel() = model;
    TestIllegalLaunchesAreRefused();
    TestDivergentBarriersAreErrors();
    TestSharedMemoryIsPoisonedAndBounded();
    TestTeamsReduceAmongTheirOwnThreads();
    TestLaunchShapeChangesNoBit();
    TestOffsetsPassTwoToThe31();
    TestRemovedBarrierIsCaught();
  }
}
