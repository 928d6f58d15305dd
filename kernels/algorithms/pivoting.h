// Searching for pivots, exchanging rows and sorting, where each lane has its own choice.
// A per-lane index is held in a `Real`, which is exact up to 2²⁴.
#pragma once

#include "kernels/algorithms/team.h"
#include "kernels/algorithms/tile.h"

namespace jax_linalg::JL_ISA {

template <class Real>
struct Maximum {
  Real index, value;
};

// The first place in [begin, end) at which `weight` is largest.
template <class Weight>
JL_INLINE auto FindMaximum(int begin, int end, const Weight& weight) {
  using Real = decltype(weight(begin));
  Real largest = weight(begin), index = begin, best = index;
  for (int i = begin + 1; i < end; ++i) {
    const Real candidate = weight(i);
    index = index + 1;
    best = Select(candidate > largest, index, best);
    largest = Max(candidate, largest);
  }
  return Maximum<Real>{best, largest};
}

// The same for weights that are not negative, with the search shared out.
template <class Team, class Weight>
JL_INLINE auto FindPivot(Team team, int begin, int end, const Weight& weight) {
  if constexpr (Team::kIsSolo) {
    return FindMaximum(begin, end, weight);
  } else {
    using Real = decltype(weight(begin));
    const int count = end - begin;
    const Real largest = team.Largest(count, [&](int i) { return weight(begin + i); });
    const int from_end =
        team.Largest(count, [&](int i) { return weight(begin + i) == largest ? count - i : 0; });
    return Maximum<Real>{Real(largest > weight(begin) ? end - from_end : begin), largest};
  }
}

template <class Team, class Real>
JL_INLINE void SetToIndices(Team team, Vector<Real> x) {
  team.ForEach(0, x.size, [&](int i) { x[i] = i; });
}

// The exchange of row k with a row in [k, end) that each lane names in `partner`.
template <class Real>
class RowExchange {
 public:
  JL_INLINE RowExchange(int k, int end, Real partner) : k_(k) {
    const bool few = end - k <= Min(4, kLanesOf<Real>);  // Each is likely to be wanted.
    Real index = k;
    for (int i = k + 1; i < end; ++i) {
      index = index + 1;
      // Written always and kept if wanted: a branch here would be a coin toss.
      rows_[count_] = i;
      masks_[count_] = partner == index;
      count_ += few || AnyLane(partner == index);
    }
  }

  template <class Team, class Element>
  JL_INLINE void Apply(Team team, Matrix<Element> a) const {
    if (count_ == 0) return;
    team.ForEachStrip(kStrip<Team, Element>, 0, a.cols, [&](int col, auto width) {
      auto top = Tile<Element, 1, width>::Load(a.From(k_, col));
      for (int p = 0; p < count_; ++p) {
        const Vector<Element> row = a.Row(rows_[p]).From(col);
        const MaskOf<Real> mask = masks_[p];
        top.ForEachIndex([&](int, int j) {
          const Element other = row[j];
          row[j] = Select(mask, top(0, j), other);
          top(0, j) = Select(mask, other, top(0, j));
        });
      }
      top.Store(a.From(k_, col));
    });
  }

 private:
  // The distinct rows that some lane asked for, and which lanes did.
  int k_, count_ = 0;
  int rows_[kLanesOf<Real> + 1];
  MaskOf<Real> masks_[kLanesOf<Real> + 1];
};

// A scalar has one partner, and needs masks only if rows cannot be indexed at run time.
template <std::floating_point Real>
class RowExchange<Real> {
 public:
  JL_INLINE RowExchange(int k, int end, Real partner)
      : k_(k), end_(end), partner_(static_cast<int>(partner)) {}

  template <class Team, class Element>
  JL_INLINE void Apply(Team team, Matrix<Element> a) const {
    const auto exchange = [&](int i, bool wanted) {
      team.ForEach(0, a.cols, [&](int j) {
        const Element top = a(k_, j), other = a(i, j);
        a(k_, j) = Select(wanted, other, top);
        a(i, j) = Select(wanted, top, other);
      });
    };
    if constexpr (Team::kNeedsConstantIndices) {
      for (int i = k_ + 1; i < end_; ++i) exchange(i, i == partner_);
    } else {
      exchange(partner_, true);
    }
  }

 private:
  int k_, end_, partner_;
};

enum class Order { kAscending, kDescending };

// Sorts by selection, and calls also(exchange) for each exchange that it makes.
template <Order kOrder, class Team, class Real, class Also>
JL_INLINE void Sort(Team team, Vector<Real> x, const Also& also) {
  for (int k = 0; k + 1 < x.size; ++k) {
    const auto weight = [&](int i) { return kOrder == Order::kAscending ? -x[i] : x[i]; };
    const RowExchange exchange(k, x.size, FindMaximum(k, x.size, weight).index);
    exchange.Apply(team, AsColumn(x));
    also(exchange);
  }
}

}  // namespace jax_linalg::JL_ISA
