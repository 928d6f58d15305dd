#include "kernels/cpu/fft_tables.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "kernels/algorithms/fft_plan.h"
#include "kernels/ops/fft_axes.h"

namespace jax_linalg::cpu {
namespace {

struct Table {
  std::shared_ptr<const void> data;
  size_t bytes;
  uint64_t last_use = 0;
};

template <class Scalar>
Table Compute(int length, bool real) {
  using namespace JL_ISA;
  FftPlan plan(length, real);
  plan.Fold(64 / sizeof(Scalar));  // For the widest packs, so that all instruction sets agree.
  const size_t bytes = kFftPlanBytes + plan.table_size() * sizeof(Complex<Scalar>);
  const std::align_val_t alignment{64};
  const std::shared_ptr<void> memory(operator new(bytes, alignment),
                                     [=](void* p) { operator delete(p, alignment); });
  static_assert(sizeof(FftPlan) <= kFftPlanBytes);
  std::memcpy(memory.get(), &plan, sizeof(plan));
  auto* table =
      reinterpret_cast<Complex<Scalar>*>(static_cast<char*>(memory.get()) + kFftPlanBytes);
  std::vector<Complex<Scalar>> work(plan.size);
  FillFftTable<long double>(SoloTeam<2>(), plan, table, {work.data(), plan.size, 1});
  return {memory, bytes};
}

class Cache {
 public:
  std::shared_ptr<const void> Get(int length, bool real, bool single) {
    const std::lock_guard lock(mutex_);
    auto found = tables_.find({length, real, single});
    if (found == tables_.end()) {
      const Table table = single ? Compute<float>(length, real) : Compute<double>(length, real);
      while (bytes_ + table.bytes > kFftCacheBytes) DropOldest();
      found = tables_.emplace(Key{length, real, single}, table).first;
      bytes_ += table.bytes;
    }
    found->second.last_use = ++uses_;
    return found->second.data;
  }

  size_t bytes() {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

 private:
  using Key = std::tuple<int, bool, bool>;

  void DropOldest() {
    const auto oldest = std::ranges::min_element(
        tables_, {}, [](const auto& entry) { return entry.second.last_use; });
    bytes_ -= oldest->second.bytes;
    tables_.erase(oldest);
  }

  std::mutex mutex_;
  std::map<Key, Table> tables_;
  size_t bytes_ = 0;
  uint64_t uses_ = 0;
};

// Never destroyed, since XLA's threads may outlive this library's statics.
Cache& TheCache() {
  static Cache* const cache = new Cache;
  return *cache;
}

}  // namespace

FftTables AttachFftTables(Call& call) {
  const bool single = call.dtype == Dtype::kF32 || call.dtype == Dtype::kC64;
  FftTables tables;
  for (int axis = 0; axis < 3; ++axis) {
    const int length = call.size(kFftAxes[axis]);
    if (length > 1) tables[axis] = TheCache().Get(length, IsRealFftAxis(call, axis), single);
    call.tables[axis] = tables[axis].get();
  }
  return tables;
}

size_t CachedFftBytes() { return TheCache().bytes(); }

}  // namespace jax_linalg::cpu
