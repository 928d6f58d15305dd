#pragma once

#include "kernels/algorithms/banded.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// Loads a band and its sides a piece at a time, and eliminates each piece while it is in cache.
// A pivot's step reads `reach` columns beyond its own.
//
//   prepare(first, count)    is told which columns of the band were just loaded
//   eliminate(first, steps)  takes these pivots
template <class Io, class Element, class Prepare, class Eliminate>
JL_INLINE void EliminateWhileLoading(const Io& io, Matrix<Element> band, int sides_input,
                                     Matrix<Element> b, int reach, const Prepare& prepare,
                                     const Eliminate& eliminate) {
  constexpr int kPiece = 64;
  const int n = band.cols;
  io.Load(sides_input, b);
  for (int first = 0, done = 0; first < n; first += kPiece) {
    const int end = Min(first + kPiece, n);
    const Matrix<Element> piece = band.Block(0, first, band.rows, end - first);
    if (n <= kPiece) {
      io.Load(0, band);
    } else {
      for (int i = 0; i < band.rows; ++i)
        io.LoadEntries(0, piece.Row(i), int64_t{i} * n + first, int64_t{band.rows} * n);
    }
    prepare(first, piece.cols);
    const int steps = end == n ? n - done : Max(end - reach - done, 0);
    eliminate(done, steps);
    done += steps;
  }
}

// band, marker, b → x. The marker is not read: it has an entry for each diagonal from the main one
// down. A singular matrix gives NaN.
template <class Element>
class SolveBandedOp {
 public:
  static constexpr Signature kSignature = {
      .name = "solve_banded",
      .inputs = {{"pn"}, {"l"}, {"nq"}},
      .outputs = {{"nq"}},
      .accepts =
          [](const Call& call) { return 0 < call.size('l') && call.size('l') <= call.size('p'); },
      .requirement = "the main diagonal must be in the band"};
  static constexpr bool kMayGoOneByOne = true;

  JL_INLINE SolveBandedOp(const Call& call, Arena& arena)
      : below_(call.size('l') - 1),
        above_(call.size('p') - call.size('l')),
        band_(arena.NewMatrix<Element>(below_ + call.size('p'), call.size('n'))),
        b_(arena.NewMatrix<Element>(call.size('n'), call.size('q'))) {}

  JL_INLINE double Work() const {
    return Volume(b_.rows, 3 * below_ + 1, below_ + above_ + b_.cols + 4);
  }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    const Matrix<Element> a = FromDiagonals(band_, below_ + above_);
    // The first rows are for what the exchanges fill in.
    const auto clear = [&](int first, int count) {
      Assign(team, band_.Block(0, first, below_, count), [](int, int) { return Element(0); });
    };
    const auto eliminate = [&](int first, int steps) {
      team.Once(
          [&] { EliminateBanded(a.From(first, first), below_, above_, b_.From(first, 0), steps); });
    };
    EliminateWhileLoading(io, band_.From(below_, 0), 2, b_, below_ + above_, clear, eliminate);
    team.Once([&] { SubstituteBanded(a, below_ + above_, b_); });
    InvalidateUnlessFinite(team, b_);
    io.Store(0, b_);
  }

 private:
  int below_, above_;
  Matrix<Element> band_, b_;
};

// The band of one triangle, b → x. A matrix that is not positive definite gives NaN.
template <class Element>
class SolvehBandedOp {
 public:
  enum Flag { kLower };
  static constexpr Signature kSignature = {
      .name = "solveh_banded",
      .flags = {"lower"},
      .inputs = {{"pn"}, {"nq"}},
      .outputs = {{"nq"}},
      .accepts = [](const Call& call) { return call.size('p') > 0; },
      .requirement = "the main diagonal must be in the band"};
  static constexpr bool kMayGoOneByOne = true;

  JL_INLINE SolvehBandedOp(const Call& call, Arena& arena)
      : lower_(call.flags[kLower]),
        band_(arena.NewMatrix<Element>(call.size('p'), call.size('n'))),
        b_(arena.NewMatrix<Element>(call.size('n'), call.size('q'))) {}

  JL_INLINE double Work() const { return Volume(b_.rows, band_.rows, band_.rows + b_.cols + 4); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    const int width = band_.rows - 1;
    const Matrix<Element> upper =
        lower_ ? FromDiagonals(band_, 0).Transposed() : FromDiagonals(band_, width);
    const auto conjugate = [&](int first, int count) {
      if (lower_) ConjugateInPlace(team, band_.Block(0, first, band_.rows, count));
    };
    const auto eliminate = [&](int first, int steps) {
      team.Once([&] {
        EliminatePositiveBanded(upper.From(first, first), width, b_.From(first, 0), steps);
      });
    };
    EliminateWhileLoading(io, band_, 1, b_, width, conjugate, eliminate);
    team.Once([&] { SubstituteBanded(upper, width, b_); });
    InvalidateUnlessFinite(team, b_);
    io.Store(0, b_);
  }

 private:
  bool lower_;
  Matrix<Element> band_, b_;
};

}  // namespace jax_linalg::JL_ISA
