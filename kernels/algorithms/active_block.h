// QR iterations across lanes. Each lane sweeps its own unreduced block with its own shift, and the
// loops run over the union of the blocks. Lanes never wait for each other to deflate.
#pragma once

#include "kernels/algorithms/control.h"

namespace jax_linalg::JL_ISA {

// The bound on sweeps. A matrix of order n takes about 2 n; a defective one, several times that.
JL_INLINE int MostSweeps(int n) { return 300 + 40 * n; }

// Calls body(k) for k in [begin, end), a range within [0, size) that depends on the data.
template <class Team, class Body>
JL_INLINE void InOrder(Team, int begin, int end, int size, const Body& body) {
  if constexpr (Team::kNeedsConstantIndices) {
    for (int k = 0; k < size; ++k) {
      if (begin <= k && k < end) body(k);
    }
  } else {
    for (int k = begin; k < end; ++k) body(k);
  }
}

// The last block of at least `kLeastSize` rows that is coupled by nonzero off-diagonal entries.
template <class Real, int kLeastSize = 2>
class ActiveBlock {
 public:
  Real first = -1, last = -1;  // Its rows in each lane, or -1.
  int end = 0;                 // The largest `last`.

  // To be called for k = 0, 1, … with whether row k is coupled to row k + 1. Returns the lanes in
  // which the block now ends at row k + 1.
  template <class Team>
  JL_INLINE MaskOf<Real> Extend(Team team, int k, MaskOf<Real> coupled) {
    row_ = row_ + 1;
    start_ = Select(coupled, start_, row_);
    const auto found = kLeastSize == 2 ? coupled : row_ - start_ >= kLeastSize - 1;
    first = Select(found, start_, first);
    last = Select(found, row_, last);
    end = team.Any(found) ? k + 1 : end;
    return found;
  }

  JL_INLINE MaskOf<Real> Exists() const { return last > 0; }

  // The smallest `first`.
  template <class Team>
  JL_INLINE int Begin(Team team) const {
    int k = 0;
    while (k < end && !team.Any(first == k)) ++k;
    return k;
  }

 private:
  Real row_ = 0, start_ = 0;
};

// How many sweeps each lane has made since its block last lost a row at the bottom.
template <class Real>
struct Stalls {
  Real count = 0, first_row = 0, last_row = kInfinity<Real>;

  template <class Block>
  JL_INLINE void Record(const Block& block) {
    count = Select(block.last == last_row, count + 1, Real(0));
    first_row = block.first;
    last_row = block.last;
  }

  // Calls drop(k, mask) for the couplings of rows k and k + 1 in the blocks that are stuck. Those
  // give up their smallest entries, and settle for backward stability.
  template <class Team, class Drop>
  JL_INLINE void ForEachStuck(Team team, int couplings, const Drop& drop) const {
    const auto stuck = (count >= 24) & (last_row > 0);
    IfAny(team, stuck, [&] {
      team.ForEach(0, couplings,
                   [&](int k) { drop(k, stuck & (first_row <= k) & (last_row > k)); });
    });
  }
};

}  // namespace jax_linalg::JL_ISA
