// Where the examples of a pack lie in XLA's buffers.
#pragma once

#include "kernels/regions/cpu/program.h"
#include "kernels/regions/cpu/simd/cells.h"

namespace jax_linalg::JL_ISA {

// Adjacent examples of the batch. Spare lanes repeat the last one.
class Examples {
 public:
  // For each 32 bits of a cell.
  using PerSlot = NativeVector<int32_t>;

  JL_INLINE Examples(const regions::Program& program, int64_t first, int count)
      : program_(program), first_(first), count_(count) {
    int32_t at[regions::kMostBatchAxes] = {};
    int64_t rest = first;
    for (int axis = program.axis_count - 1; axis > 0; --axis) {
      at[axis] = static_cast<int32_t>(rest % program.axis_sizes[axis]);
      rest /= program.axis_sizes[axis];
    }
    at[0] = static_cast<int32_t>(rest);

    PerSlot lanes;
    JL_UNROLL for (int slot = 0; slot < kSlots<int32_t>; ++slot) lanes[slot] = slot;
    lanes >>= program.is_wide;

    // Adds each lane's distance from the first example, with carries from axis to axis.
    PerSlot carry = lanes < count ? lanes : PerSlot{} + (count - 1);
    is_first_ = first == 0 ? lanes == 0 : PerSlot{};
    for (int axis = program.axis_count - 1; axis > 0; --axis) {
      PerSlot& index = indices_[axis] = carry + at[axis];
      carry = PerSlot{};
      for (PerSlot wraps; VectorAny<float>(wraps = index >= program.axis_sizes[axis]);) {
        index -= wraps & program.axis_sizes[axis];
        carry -= wraps;
      }
    }
    indices_[0] = carry + at[0];
  }

  JL_INLINE PerSlot is_first() const { return is_first_; }
  JL_INLINE PerSlot index_along(int axis) const { return indices_[axis]; }
  JL_INLINE int count() const { return count_; }
  JL_INLINE bool is_wide() const { return program_.is_wide; }

  // The row of sums to which these examples add.
  template <class T>
  JL_INLINE T* RowIn(T* buffer, const regions::BoundBuffer& type) const {
    return buffer + first_ / program_.group_size * type.row_size;
  }

  JL_INLINE PerSlot OffsetsIn(const regions::BoundBuffer& buffer) const {
    PerSlot offsets = {};
    for (int axis = 0; axis < program_.axis_count; ++axis)
      offsets += indices_[axis] * buffer.strides[axis];
    return offsets;
  }

  // Of the examples that share an entry of a result, only the first may write it.
  JL_INLINE PerSlot MayWrite(const regions::BoundBuffer& buffer) const {
    PerSlot may_write = ~PerSlot{};
    for (int axis = 0; axis < program_.axis_count; ++axis) {
      if (buffer.strides[axis] == 0) may_write &= indices_[axis] == 0;
    }
    return may_write;
  }

 private:
  const regions::Program& program_;
  int64_t first_;
  int count_;
  PerSlot indices_[regions::kMostBatchAxes], is_first_;
};

}  // namespace jax_linalg::JL_ISA
