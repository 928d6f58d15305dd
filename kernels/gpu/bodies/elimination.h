// LU factorisation and substitution with a row for each thread, in its registers. Rows meet through
// shuffles, and pivoting only relabels them, as in MAGMA's kernels for small matrices. The pivots
// and the bits are those of algorithms/lu.h and algorithms/triangular_solve.h.
#pragma once

#include "kernels/algorithms/lu.h"
#include "kernels/gpu/teams.h"

namespace jax_linalg::gpu {

// The longest side. A team must lie within a warp, and the narrowest has this many threads.
inline constexpr int kMostRowsInRegisters = 32;

// The size of a team with a thread for each row and each column.
template <class Element>
int TeamFor(Matrix<Element> a) {
  return Max(a.rows, a.cols) <= 16 ? 16 : 32;
}

// The rank of the thread whose row is pivot k. This thread's row is now row `place`, and has
// `entry` in column k. `a` holds the columns before that one.
template <class Element>
JL_DEVICE int PivotOwner(Team team, Matrix<Element> a, int k, int place, Element& entry) {
  using Real = RealOf<Element>;
  const bool has_row = place < a.rows, is_candidate = has_row && place >= k;
  const Real weight = Abs1(entry);
  const Real largest = team.LargestHeld(Select(is_candidate, weight, Real(0)));
  const int owner = team.FirstRank(is_candidate && weight == largest);

  // The largest entry is the pivot, unless there is a tie or a NaN, or it is so small beside U that
  // `ChoosePivot` might take it for a cancelled one. That adds up fewer than 32 entries of U.
  const bool is_clear = (weight < largest) | ((weight == largest) & (team.rank() == owner));
  const bool is_modest = (weight * 64) * (kEpsilon<Real> / 2) <= largest;
  if (!team.Any(has_row & !(is_candidate ? is_clear : is_modest))) [[likely]]
    return owner;
  team.ForEach(0, a.rows, [&](int) { a(place, k) = entry; });
  const int partner = static_cast<int>(ChoosePivot(team, a, k));
  if (has_row) entry = a(place, k);
  return team.FirstRank(place == partner);
}

// What the thread of rank i learns of P.
struct RowFate {
  int place;    // Row i of A is this row of P A.
  int partner;  // Step i exchanged row i with this one.
};

// Each step finishes a column and moves the rest of every row one register to the left. So the
// indices of registers are constants although the steps are a loop, which serves every order.
template <int kWidth, class Element>
JL_DEVICE RowFate Eliminate(Matrix<Element> a) {
  const Team team(kWidth);  // With a constant size, its loops and barriers need no branches.
  const int rank = team.rank();
  const Vector<Element> source = a.Row(Min(rank, a.rows - 1));  // Spare threads only follow along.
  Element row[kWidth];
  JL_UNROLL for (int j = 0; j < kWidth; ++j) row[j] = j < a.cols ? source[j] : Element(0);

  RowFate fate = {rank, rank};
  JL_NO_UNROLL for (int k = 0; k < a.cols; ++k) {
    int owner = 0;
    if (k < a.rows) {  // The last columns of a wide matrix are only written out.
      owner = PivotOwner(team, a, k, fate.place, row[0]);
      const int partner = team.FromRank(fate.place, owner);
      team.Sync();
      if (rank < k) {  // Only the finished columns move.
        const Element entry = a(k, rank);
        a(k, rank) = a(partner, rank);
        a(partner, rank) = entry;
      }
      if (fate.place == k) fate.place = partner;
      if (rank == owner) fate.place = k;
      if (rank == k) fate.partner = partner;
    }

    // l₂₁ = a₂₁ / a₁₁ and A₂₂ -= l₂₁ u₁₂
    const Element pivot = team.FromRank(row[0], owner);
    const Element l = row[0] / Divisor(Select(IsZero(pivot), Element(1), pivot));
    const bool is_below = fate.place > k;
    if (rank < a.rows) a(fate.place, k) = Select(is_below, l, row[0]);
    constexpr int kGroup = sizeof(Element) == 4 ? 8 : 4;  // The columns whose shuffles overlap.
    JL_UNROLL for (int group = 1; group < kWidth; group += kGroup) {
      if (k + group >= a.cols) continue;
      JL_UNROLL for (int j = group; j < Min(group + kGroup, kWidth); ++j) {
        row[j - 1] = Select(is_below, MulSub(l, team.FromRank(row[j], owner), row[j]), row[j]);
      }
    }
  }
  team.Sync();
  return fate;
}

// Overwrites A with L (less its unit diagonal) and U, where P A = L U. The team is `TeamFor(a)`.
template <class Element>
JL_DEVICE RowFate LuInRegisters(Team team, Matrix<Element> a) {
  return team.size() == 16 ? Eliminate<16>(a) : Eliminate<32>(a);
}

// B ← P B
template <class Element>
JL_DEVICE void PermuteRows(Team team, RowFate fate, Matrix<Element> b) {
  for (int j = 0; j < b.cols; ++j) {
    const Element entry = team.rank() < b.rows ? b(team.rank(), j) : Element(0);
    team.ForEach(0, b.rows, [&](int) { b(fate.place, j) = entry; });
  }
}

// b ← U⁻¹ L⁻¹ b
template <class Element>
JL_DEVICE void SubstituteInRegisters(Team team, Matrix<Element> lu, Vector<Element> b) {
  const int n = b.size, i = Min(team.rank(), n - 1);  // Spare threads repeat the last row.
  Element x = b[i];
  for (int k = 0; k + 1 < n; ++k) x = Select(i > k, MulSub(lu(i, k), team.FromRank(x, k), x), x);
  const Divisor pivot(lu(i, i));
  for (int k = n - 1; k > 0; --k)
    x = Select(i < k, MulSub(lu(i, k), team.FromRank(x / pivot, k), x), x);
  team.ForEach(0, n, [&](int) { b[i] = x / pivot; });
}

}  // namespace jax_linalg::gpu
