// The constants of FFTs, computed once for each length.
#pragma once

#include <array>
#include <memory>

#include "kernels/ops/call.h"

namespace jax_linalg::cpu {

// These keep the tables of a call alive, even if the cache drops them meanwhile.
using FftTables = std::array<std::shared_ptr<const void>, kMaxTables>;

// Sets call.tables. Any thread may call it.
FftTables AttachFftTables(Call& call);

// The cache drops the tables that were used longest ago to stay below this.
inline constexpr size_t kFftCacheBytes = size_t{16} << 20;
size_t CachedFftBytes();

}  // namespace jax_linalg::cpu
