#pragma once

#include "kernels/algorithms/banded.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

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
    // The first rows are for what the exchanges fill in.
    Assign(team, band_.Block(0, 0, below_, band_.cols), [](int, int) { return Element(0); });
    io.Load(0, band_.From(below_, 0));
    io.Load(2, b_);
    team.Once([&] {
      const Matrix<Element> a = FromDiagonals(band_, below_ + above_);
      EliminateBanded(a, below_, above_, b_);
      SubstituteBanded(a, below_ + above_, b_);
    });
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
    io.Load(0, band_);
    io.Load(1, b_);
    if (lower_) ConjugateInPlace(team, band_);
    team.Once([&] {
      const int width = band_.rows - 1;
      const Matrix<Element> upper =
          lower_ ? FromDiagonals(band_, 0).Transposed() : FromDiagonals(band_, width);
      EliminatePositiveBanded(upper, width, b_);
      SubstituteBanded(upper, width, b_);
    });
    InvalidateUnlessFinite(team, b_);
    io.Store(0, b_);
  }

 private:
  bool lower_;
  Matrix<Element> band_, b_;
};

}  // namespace jax_linalg::JL_ISA
