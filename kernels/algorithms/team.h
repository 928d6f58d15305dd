// Who shares the loops of an algorithm.
//
// Every member of a team runs the whole algorithm and may read anything. Writes to a matrix happen
// only inside one of the `ForEach` loops or `Once`, before and after which the team synchronises.
// A team of one thread pays nothing for that.
#pragma once

#include <type_traits>

#include "kernels/algorithms/complex.h"

namespace jax_linalg::JL_ISA {

template <int kValue>
using Constant = std::integral_constant<int, kValue>;

// Calls body(start, Constant<count>) for a count in [1, kMost], and does nothing for zero.
template <int kMost, class Body>
JL_INLINE void WithConstant(int start, int count, const Body& body) {
  if constexpr (kMost > 0) {
    if (count == kMost)
      body(start, Constant<kMost>());
    else
      WithConstant<kMost - 1>(start, count, body);
  }
}

// Covers [begin, end) in order with blocks of kSize and one remainder, each of a constant size.
template <int kSize, class Body>
JL_INLINE void ForEachBlock(int begin, int end, const Body& body) {
  for (; begin + kSize <= end; begin += kSize) body(begin, Constant<kSize>());
  WithConstant<kSize - 1>(begin, end - begin, body);
}

// One thread, with `kRegisters` vector registers.
template <int kRegisters>
struct SoloTeam {
  // Half of the registers accumulate a tile; the rest feed it.
  static constexpr int kTileRegisters = kRegisters / 2;
  static constexpr bool kIsSolo = true;
  static constexpr bool kVectorisesLoops = false;
  static constexpr bool kNeedsConstantIndices = false;  // As a matrix held in registers does.

  // Whether a mask is set for any of the matrices that advance together. Every branch on data that
  // has a team's loop inside it goes through this, and no such loop may ask it.
  template <class Mask>
  JL_INLINE bool Any(Mask mask) const {
    return AnyLane(mask);
  }

  template <class Body>
  JL_INLINE void Once(const Body& body) const {
    body();
  }

  template <class Body>
  JL_INLINE void ForEach(int begin, int end, const Body& body) const {
    for (int i = begin; i < end; ++i) body(i);
  }

  template <class Body>
  JL_INLINE void ForEachPair(int rows, int cols, const Body& body) const {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < cols; ++j) body(i, j);
    }
  }

  // Calls body(start, Constant<width>) for independent strips of at most kWidth.
  template <int kWidth, class Body>
  JL_INLINE void ForEachStrip(Constant<kWidth>, int begin, int end, const Body& body) const {
    ForEachBlock<kWidth>(begin, end, body);
  }

  // The largest of zero and value(i), for i in [0, count).
  template <class Value>
  JL_INLINE auto Largest(int count, const Value& value) const {
    decltype(value(0)) largest = 0;
    for (int i = 0; i < count; ++i) largest = Max(value(i), largest);
    return largest;
  }

  // Whether test(i) holds for some i in [0, count).
  template <class Test>
  JL_INLINE auto AnyOf(int count, const Test& test) const {
    decltype(test(0)) any{};
    for (int i = 0; i < count; ++i) any = any | test(i);
    return any;
  }
};

template <class Team, class Element>
inline constexpr int kTileElements = Max(Team::kTileRegisters / (kIsComplex<Element> ? 2 : 1), 1);

// Blocked algorithms advance by a panel of this many rows or columns. Four real or two complex
// ones do enough arithmetic on each load to keep two multiply-add units busy.
template <class Team, class Element>
inline constexpr int kPanel = Min(kTileElements<Team, Element>, kIsComplex<Element> ? 2 : 4);

// The widest strip whose tile, with a panel of kHeight, fits in registers.
template <class Team, class Element, int kHeight = 1>
inline constexpr Constant<Max(Min(kTileElements<Team, Element> / kHeight, 4), 1)> kStrip;

}  // namespace jax_linalg::JL_ISA
