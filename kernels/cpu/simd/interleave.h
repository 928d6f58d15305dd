// Moving between matrices that lie one after another and packs that hold an entry of each.
// That is a transposition, done on square blocks in registers.
#pragma once

#include <utility>

#include "kernels/algorithms/matrix.h"
#include "kernels/algorithms/team.h"
#include "kernels/cpu/simd/pack.h"

namespace jax_linalg::JL_ISA {

// Copies between `kLanes` arrays of T, one for each lane, and an array of vectors.
template <class T, int kLanes>
class Interleaver {
 public:
  using Value = std::remove_const_t<T>;
  using Lanes = NativeVector<Value, kLanes>;

  // Lanes from `count` on repeat the last array. They compute, and store, the same bits as it does,
  // so a partly filled pack needs no code of its own.
  JL_INLINE Interleaver(T* first, int64_t stride, int count) {
    JL_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
      arrays_[lane] = first;
      first += lane + 1 < count ? stride : 0;
    }
  }

  JL_INLINE explicit Interleaver(T* const (&arrays)[kLanes]) {
    JL_UNROLL for (int lane = 0; lane < kLanes; ++lane) arrays_[lane] = arrays[lane];
  }

  // Calls put(i, vector of every array's entry `offset + i`) for i in [0, size).
  template <class Put>
  JL_INLINE void Read(int64_t offset, int64_t size, const Put& put) const {
    Cover(size, [&]<int kSize>(int64_t i, Constant<kSize>) {
      Lanes block[kSize];
      JL_UNROLL for (int row = 0; row < kSize; ++row) block[row] =
          Join<kSize, kLanes>(row, offset + i);
      Transpose(block);
      JL_UNROLL for (int k = 0; k < kSize; ++k) put(i + k, block[k]);
    });
  }

  // Writes the lanes of get(i) to every array's entry `offset + i`, for i in [0, size).
  template <class Get>
  JL_INLINE void Write(int64_t offset, int64_t size, const Get& get) const {
    Cover(size, [&]<int kSize>(int64_t i, Constant<kSize>) {
      Lanes block[kSize];
      JL_UNROLL for (int k = 0; k < kSize; ++k) block[k] = get(i + k);
      Transpose(block);
      JL_UNROLL for (int row = 0; row < kSize; ++row)
          Split<kSize, kLanes>(block[row], row, offset + i);
    });
  }

  // Asks for every array's entry `offset`. It may lie beyond them, since a prefetch never faults.
  JL_INLINE void Prefetch(int64_t offset) const {
    JL_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
      const uintptr_t address = reinterpret_cast<uintptr_t>(arrays_[lane]) + offset * sizeof(T);
      __builtin_prefetch(reinterpret_cast<const void*>(address), 0, /*locality=*/2);
    }
  }

 private:
  // Shuffles within 16 bytes are the cheap ones, and pieces of that size can be loaded and stored
  // straight to and from their place in a register.
  static constexpr int kPiece = Min<int>(16 / sizeof(T), kLanes);

  // Covers [0, size) with blocks of kLanes, kPiece or one. The last may overlap the one before.
  template <class Body>
  JL_INLINE static void Cover(int64_t size, const Body& body) {
    int64_t i = 0;
    if constexpr (kLanes > kPiece) {
      for (; i + kLanes <= size; i += kLanes) body(i, Constant<kLanes>());
    }
    if (size >= kPiece) {
      for (; i + 1 < size; i += kPiece) body(Min(i, size - kPiece), Constant<kPiece>());
    }
    for (; i < size; ++i) body(i, Constant<1>());
  }

  // kSize entries from each of the arrays lane, lane + kSize, …, side by side.
  template <int kSize, int kTotal>
  JL_INLINE NativeVector<Value, kTotal> Join(int lane, int64_t offset) const {
    NativeVector<Value, kTotal> joined;
    if constexpr (kSize == 1) {
      JL_UNROLL for (int k = 0; k < kTotal; ++k) joined[k] = arrays_[k][offset];
    } else if constexpr (kTotal == kSize) {
      __builtin_memcpy(&joined, arrays_[lane] + offset, sizeof(joined));
    } else {
      joined = Shuffle<kTotal, Offset<0>>(Join<kSize, kTotal / 2>(lane, offset),
                                          Join<kSize, kTotal / 2>(lane + kTotal / 2, offset));
    }
    return joined;
  }

  template <int kSize, int kTotal>
  JL_INLINE void Split(NativeVector<Value, kTotal> joined, int lane, int64_t offset) const {
    if constexpr (kSize == 1) {
      JL_UNROLL for (int k = 0; k < kTotal; ++k) arrays_[k][offset] = joined[k];
    } else if constexpr (kTotal == kSize) {
      __builtin_memcpy(arrays_[lane] + offset, &joined, sizeof(joined));
    } else {
      constexpr int kHalf = kTotal / 2;
      Split<kSize, kHalf>(Shuffle<kHalf, Offset<0>>(joined, joined), lane, offset);
      Split<kSize, kHalf>(Shuffle<kHalf, Offset<kHalf>>(joined, joined), lane + kHalf, offset);
    }
  }

  // Transposes each of the kSize × kSize blocks that lie side by side in `rows`.
  template <int kSize>
  JL_INLINE static void Transpose(Lanes (&rows)[kSize]) {
    if constexpr (kSize > 1) {
      JL_UNROLL for (int row = 0; row < kSize; row += kPiece) TransposeUnits<1, kPiece>(rows + row);
    }
    if constexpr (kSize > kPiece) {
      JL_UNROLL for (int row = 0; row < kPiece; ++row)
          TransposeUnits<kPiece, kSize / kPiece>(rows + row);
    }
  }

  // Transposes kCount × kCount units of kUnit entries, held in every kUnit-th row, by log₂ kCount
  // perfect shuffles.
  template <int kUnit, int kCount>
  JL_INLINE static void TransposeUnits(Lanes* rows) {
    JL_UNROLL for (int round = 1; round < kCount; round *= 2) {
      Lanes zipped[kCount];
      JL_UNROLL for (int k = 0; k < kCount / 2; ++k) {
        const Lanes x = rows[k * kUnit], y = rows[(k + kCount / 2) * kUnit];
        zipped[2 * k] = Shuffle<kLanes, Zip<kUnit, kCount, 0>>(x, y);
        zipped[2 * k + 1] = Shuffle<kLanes, Zip<kUnit, kCount, 1>>(x, y);
      }
      JL_UNROLL for (int k = 0; k < kCount; ++k) rows[k * kUnit] = zipped[k];
    }
  }

  // Shuffle patterns: `Source(i)` is where entry i of the result lies in the two operands.
  template <int kStart>
  struct Offset {
    static constexpr int Source(int i) { return kStart + i; }
  };
  // Within each group of kCount units, alternates the units of one half of both operands.
  template <int kUnit, int kCount, int kHalf>
  struct Zip {
    static constexpr int Source(int i) {
      const int group = i / (kUnit * kCount), unit = i / kUnit % kCount;
      return unit % 2 * kLanes + (group * kCount + kHalf * kCount / 2 + unit / 2) * kUnit +
             i % kUnit;
    }
  };

  template <int kSize, class Pattern, class Operand>
  JL_INLINE static NativeVector<Value, kSize> Shuffle(Operand x, Operand y) {
    return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
      return __builtin_shufflevector(x, y, Pattern::Source(kIndex)...);
    }(std::make_integer_sequence<int, kSize>());
  }

  T* arrays_[kLanes];
};

}  // namespace jax_linalg::JL_ISA
