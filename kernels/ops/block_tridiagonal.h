#pragma once

#include "kernels/algorithms/banded.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// dl, d, du, b → x, where each operand has its blocks one above another. With `mirrored`, the
// blocks above the diagonal are the adjoints of those in `du`. With `positive_definite`, the
// matrix's Hermitian part is used. A matrix that is singular, or not positive definite, gives NaN.
//
// The factors of a long system would leave every cache before the substitution reads them. So the
// elimination keeps only a checkpoint at the start of each of √N segments. The substitution goes
// through the segments from the last, and first computes the factors of each again.
template <class Element>
class BlockTridiagonalOp {
 public:
  enum Flag { kPositiveDefinite, kMirrored };
  enum Input { kBelow, kDiagonal, kAbove, kSides };
  static constexpr Signature kSignature = {
      .name = "block_tridiagonal",
      .flags = {"positive_definite", "mirrored"},
      .inputs = {{"ln"}, {"mn"}, {"ln"}, {"mq"}},
      .outputs = {{"mq"}},
      .accepts =
          [](const Call& call) {
            const int n = call.size('n');
            return n > 0 && call.size('m') % n == 0 && call.size('l') == call.size('m') - n;
          },
      .requirement = "d must have whole blocks, and one more than dl"};
  static constexpr bool kMayGoOneByOne = true;

  JL_INLINE BlockTridiagonalOp(const Call& call, Arena& arena)
      : positive_definite_(call.flags[kPositiveDefinite]),
        mirrored_(call.flags[kMirrored]),
        n_(call.size('n')),
        count_(call.size('m') / n_),
        segment_(CeilingOfRoot(count_)),
        width_((positive_definite_ ? 2 : 3) * n_),
        blocks_(arena.NewMatrix<Element>(3, n_ * n_)),
        factors_(arena.NewMatrix<Element>((segment_ + 1) * n_, width_)),
        checkpoints_(arena.NewMatrix<Element>(segment_ * n_, width_ - n_)),
        b_(arena.NewMatrix<Element>(call.size('m'), call.size('q'))) {}

  JL_INLINE double Work() const { return 2 * Volume(b_.rows, width_, width_ + b_.cols); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(kSides, b_);
    LoadBlock(io, kDiagonal, 0);
    if (count_ > 1) LoadBlock(io, kAbove, 0);
    team.Once([&] { PlaceRow(0, Checkpoint(0)); });

    // Forwards through the segments, and then backwards from the one before the last.
    const int last = (count_ - 1) / segment_;
    for (int turn = 0; turn <= 2 * last; ++turn) {
      const int segment = turn <= last ? turn : 2 * last - turn;
      const int first = segment * segment_, steps = Min(segment_, count_ - first);
      const Matrix<Element> sides = b_.Block(0, 0, b_.rows, turn <= last ? b_.cols : 0);
      team.Once([&] { Copy(Checkpoint(segment), Window(0)); });
      for (int step = 0; step < steps; ++step)
        Eliminate(team, io, first + step, Window(step), sides);
      team.Once([&] {
        if (turn < last)
          return Copy(Window(steps).Block(0, 0, n_, width_ - n_), Checkpoint(turn + 1));
        for (int step = steps - 1; step >= 0; --step) {
          const int row = (first + step) * n_, cols = Min(width_, b_.rows - row);
          SubstituteBanded(Window(step).Block(0, 0, n_, cols), width_, b_.From(row, 0));
        }
      });
    }
    InvalidateUnlessFinite(team, b_);
    io.Store(0, b_);
  }

 private:
  JL_INLINE static int CeilingOfRoot(int x) {
    int root = 1;
    while (root * root < x) ++root;
    return root;
  }

  JL_INLINE static void Copy(Matrix<Element> from, Matrix<Element> to) {
    for (int i = 0; i < from.rows; ++i) {
      for (int j = 0; j < from.cols; ++j) to(i, j) = from(i, j);
    }
  }

  // The two block rows that reach a step's block column, from that column on. The step leaves the
  // first as a row of U, and the second is the first of the next window.
  JL_INLINE Matrix<Element> Window(int step) const {
    return factors_.Block(step * n_, 0, 2 * n_, width_);
  }
  JL_INLINE Matrix<Element> Checkpoint(int segment) const {
    return checkpoints_.Block(segment * n_, 0, n_, width_ - n_);
  }

  template <class Io>
  JL_INLINE void LoadBlock(const Io& io, Input input, int index) const {
    const int64_t size = blocks_.cols, count = input == kDiagonal ? count_ : count_ - 1;
    io.LoadEntries(input, blocks_.Row(input), index * size, count * size);
  }
  JL_INLINE Element Loaded(Input input, int i, int j) const {
    const bool is_adjoint = input == kAbove && mirrored_;
    return is_adjoint ? Conj(blocks_(input, j * n_ + i)) : blocks_(input, i * n_ + j);
  }

  // Puts the loaded blocks of a row in `to`, from the diagonal on.
  JL_INLINE void PlaceRow(int index, Matrix<Element> to) const {
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j) {
        if (positive_definite_) {
          to(i, j) = Mean(Loaded(kDiagonal, i, j), Conj(Loaded(kDiagonal, j, i)));
        } else {
          to(i, j) = Loaded(kDiagonal, i, j);
          to(i, n_ + j) = index + 1 < count_ ? Loaded(kAbove, i, j) : Element(0);
        }
      }
    }
  }

  JL_INLINE static Element Mean(Element x, Element y) {
    const RealOf<Element> half = 0.5;
    return x * half + y * half;
  }

  // Takes the pivots of one block column.
  template <class Team, class Io>
  JL_INLINE void Eliminate(Team team, const Io& io, int index, Matrix<Element> window,
                           Matrix<Element> sides) const {
    const bool is_last = index + 1 == count_;
    if (!is_last) {
      LoadBlock(io, kBelow, index);
      LoadBlock(io, kDiagonal, index + 1);
      const int above = positive_definite_ ? index : index + 1;
      if (above + 1 < count_) LoadBlock(io, kAbove, above);
    }
    team.Once([&] {
      if (!is_last) Couple(index, window);
      const Matrix<Element> a = is_last ? window.Block(0, 0, n_, n_) : window;
      if (positive_definite_)
        EliminatePositiveBanded(a, width_, sides.From(index * n_, 0), n_);
      else
        EliminateBanded(a, width_, 0, sides.From(index * n_, 0), n_);
      if (!is_last) Copy(window.From(n_, n_), window.From(n_, 0));
    });
  }

  // Completes a window with the next block row. Cholesky's method reads only the upper triangle.
  JL_INLINE void Couple(int index, Matrix<Element> window) const {
    PlaceRow(index + 1, window.From(n_, n_));
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j) {
        if (positive_definite_) {
          window(i, n_ + j) = Mean(Loaded(kAbove, i, j), Conj(Loaded(kBelow, j, i)));
        } else {
          window(n_ + i, j) = Loaded(kBelow, i, j);
          window(i, 2 * n_ + j) = Element(0);  // The exchanges fill this in.
        }
      }
    }
  }

  bool positive_definite_, mirrored_;
  int n_, count_, segment_, width_;
  Matrix<Element> blocks_, factors_, checkpoints_, b_;
};

}  // namespace jax_linalg::JL_ISA
