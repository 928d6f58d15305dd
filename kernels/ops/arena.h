// Scratch memory for an op.
#pragma once

#include <cstddef>

#include "kernels/algorithms/matrix.h"

namespace jax_linalg::JL_ISA {

// Hands out scratch. Without memory it only counts, which is how a platform learns the need.
class Arena {
 public:
  // How rows are padded, lest a whole column fall into a few cache sets or memory banks.
  enum class Padding { kCaches, kBanks };

  // The capacity of memory whose size came from counting the same op for the same call.
  static constexpr size_t kAsCounted = ~size_t{0};

  JL_INLINE explicit Arena(Padding padding = Padding::kCaches) : padding_(padding) {}
  // Taking more than `capacity` bytes traps. With constant sizes, the check costs nothing.
  JL_INLINE Arena(void* memory, size_t capacity, Padding padding = Padding::kCaches)
      : memory_(static_cast<char*>(memory)),
        has_memory_(true),
        padding_(padding),
        capacity_(capacity) {}

  template <class Element>
  JL_INLINE Matrix<Element> NewMatrix(int rows, int cols) {
    const Stride stride = PaddedLength(cols);
    return {Take<Element>(static_cast<size_t>(rows) * stride), rows, cols, stride, 1};
  }

  // A matrix whose columns are rotated. Those of scalars are contiguous, so that they vectorise.
  // One that is not `used` keeps its shape, which may be a constant, but takes no memory.
  template <class Element>
  JL_INLINE Matrix<Element> NewColumns(int rows, int cols, bool used = true) {
    constexpr bool kByColumns = kLanesOf<Element> == 1;
    const Stride stride = PaddedLength(kByColumns ? rows : cols);
    const size_t lines = kByColumns ? cols : rows;
    return {Take<Element>(used ? lines * stride : 0), rows, cols, kByColumns ? 1 : stride,
            kByColumns ? stride : 1};
  }

  template <class Element>
  JL_INLINE Vector<Element> NewVector(int size) {
    return {Take<Element>(size), size, 1};
  }

  JL_INLINE size_t bytes() const { return bytes_; }

 private:
  JL_INLINE Stride PaddedLength(int length) const {
    const bool pad = length > 0 && length % (padding_ == Padding::kBanks ? 2 : 16) == 0;
    return length + pad;
  }

  template <class Element>
  JL_INLINE Element* Take(size_t count) {
    char* start = has_memory_ ? memory_ + bytes_ : nullptr;
    bytes_ += count * sizeof(Element);
    if (bytes_ > capacity_) __builtin_trap();
    return reinterpret_cast<Element*>(start);
  }

  char* memory_ = nullptr;
  bool has_memory_ = false;  // On AMD GPUs, testing a local pointer for null keeps it in memory.
  Padding padding_;
  size_t capacity_ = kAsCounted;
  size_t bytes_ = 0;
};

}  // namespace jax_linalg::JL_ISA
