#include "kernels/cpu/scratch.h"

#include <cstdint>
#include <utility>

namespace jax_linalg::cpu {
namespace {

constexpr size_t kAlignment = 4096;
constexpr size_t kMostKept = size_t{4} << 20;

}  // namespace

thread_local Scratch::Block Scratch::spare_;

Scratch::Scratch(size_t bytes) : block_(std::move(spare_)) {
  if (block_.memory && block_.bytes >= bytes) return;
  block_.memory.reset();
  if (bytes > PTRDIFF_MAX) return;  // Rounding up could wrap around.
  block_.bytes = (bytes / kAlignment + 1) * kAlignment;
  block_.memory.reset(std::aligned_alloc(kAlignment, block_.bytes));
}

Scratch::~Scratch() {
  if (block_.bytes <= kMostKept) spare_ = std::move(block_);
}

}  // namespace jax_linalg::cpu
