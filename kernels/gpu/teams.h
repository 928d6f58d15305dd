// The teams (see algorithms/team.h) of a GPU.
#pragma once

#include "kernels/algorithms/matrix.h"
#include "kernels/algorithms/team.h"
#include "kernels/gpu/device.h"

#if defined(__clang__)
#define JL_NO_UNROLL _Pragma("nounroll")
#else
#define JL_NO_UNROLL
#endif

namespace jax_linalg::gpu {

using namespace JL_ISA;

static_assert(sizeof(Stride) == 4, "Compile with the `defines` of kernels/gpu/BUILD.bazel.");

// One thread, with its matrix in registers.
struct RegisterTeam : SoloTeam<2> {
  static constexpr bool kNeedsConstantIndices = true;

  JL_DEVICE bool Any(bool mask) const { return Ballot(mask) != 0; }
};

// Adjacent threads, a power of two of them: part of a warp, a warp, or else the whole block.
// The teams of a warp advance together, as the lanes of a pack do. Letting each go its own way
// would need barriers for part of a warp, which cost more than the arithmetic between them.
class Team {
 public:
  static constexpr int kTileRegisters = 4;  // A panel spares loads from shared memory.
  static constexpr bool kIsSolo = false, kVectorisesLoops = false, kNeedsConstantIndices = false;

  JL_DEVICE explicit Team(int size) : size_(size), rank_(ThreadIndex() & (size - 1)) {}

  JL_DEVICE int size() const { return size_; }
  JL_DEVICE int rank() const { return rank_; }

  JL_DEVICE bool Any(bool mask) const { return Ballot(mask) != 0; }

  JL_DEVICE void Sync() const {
    if (size_ > WarpWidth())
      SyncBlock();
    else if (size_ > 1)
      SyncWarp();
  }

  template <class Body>
  JL_DEVICE void Once(const Body& body) const {
    Sync();
    if (rank_ == 0) body();
    Sync();
  }

  template <class Body>
  JL_DEVICE void ForEach(int begin, int end, const Body& body) const {
    Sync();
    for (int i = begin + rank_; i < end; i += size_) body(i);
    Sync();
  }

  template <class Body>
  JL_DEVICE void ForEachPair(int rows, int cols, const Body& body) const {
    ForEach(0, rows * cols, [&](unsigned index) { body(index / cols, index % cols); });
  }

  template <int kWidth, class Body>
  JL_DEVICE void ForEachStrip(Constant<kWidth>, int begin, int end, const Body& body) const {
    ForEach(begin, end, [&](int i) { body(i, Constant<1>()); });
  }

  // In these two, each warp of a block covers the whole range, so that they exchange nothing.
  template <class Value>
  JL_DEVICE auto Largest(int count, const Value& value) const {
    decltype(value(0)) largest = 0;
    const int width = WidthInWarp();
    for (int i = rank_ & (width - 1); i < count; i += width) largest = Max(value(i), largest);
    return LargestHeld(largest);
  }

  template <class Test>
  JL_DEVICE bool AnyOf(int count, const Test& test) const {
    bool any = false;
    const int width = WidthInWarp();
    for (int i = rank_ & (width - 1); i < count; i += width) any |= test(i);
    return Ballot(any) >> FirstLane() << (64 - width) != 0;
  }

  // The next three are for a team within a warp.

  // The largest `x` of its threads, unless one is NaN.
  template <class Real>
  JL_DEVICE Real LargestHeld(Real x) const {
    for (int distance = 1; distance < WidthInWarp(); distance *= 2)
      x = Max(FromLane(x, distance), x);
    return x;
  }

  // The least rank at which something holds, or else the last rank.
  JL_DEVICE int FirstRank(bool holds) const {
    return __builtin_ctzll(Ballot(holds || rank_ == size_ - 1) >> FirstLane());
  }

  // The `x` of the thread of this rank.
  template <class Number>
  JL_DEVICE Number FromRank(Number x, int rank) const {
    if constexpr (kIsComplex<Number>)
      return {FromRank(x.re, rank), FromRank(x.im, rank)};
    else
      return ByWords(x, [&](int word) { return Shuffle(word, FirstLane() + rank); });
  }

 private:
  JL_DEVICE int WidthInWarp() const { return Min(size_, WarpWidth()); }
  JL_DEVICE int FirstLane() const { return ThreadIndex() & (WarpWidth() - 1) & -WidthInWarp(); }

  template <class Real>
  JL_DEVICE Real FromLane(Real x, int distance) const {
    return ByWords(x, [&](int word) { return ShuffleXor(word, distance); });
  }

  template <class Real, class Exchange>
  JL_DEVICE static Real ByWords(Real x, const Exchange& exchange) {
    struct Words {
      int at[sizeof(Real) / 4];
    } words = __builtin_bit_cast(Words, x);
    for (int& word : words.at) word = exchange(word);
    return __builtin_bit_cast(Real, words);
  }

  int size_, rank_;
};

}  // namespace jax_linalg::gpu
