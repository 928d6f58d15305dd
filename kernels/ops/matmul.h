#pragma once

#include "kernels/algorithms/product.h"
#include "kernels/ops/caches.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

inline constexpr int kDeepestWideProduct = 64;

// a, b → op(a) op(b). A vector is a row, so b is then to be transposed.
template <class Element>
class MatmulOp {
 public:
  enum Flag { kTransposeA, kTransposeB };
  static constexpr Signature kSignature = {
      .name = "matmul",
      .flags = {"transpose_a", "transpose_b", "a_is_matrix", "b_is_matrix"},
      .axes_of_flag = {"", "", "im", "rn"},
      .inputs = {{"ij"}, {"rs"}},
      .outputs = {{"mn"}},
      .accepts =
          [](const Call& call) {
            const char *a = call.flags[kTransposeA] ? "ji" : "ij",
                       *b = call.flags[kTransposeB] ? "sr" : "rs";
            return call.size(a[0]) == call.size('m') && call.size(a[1]) == call.size(b[0]) &&
                   call.size(b[1]) == call.size('n');
          },
      .requirement = "the shapes must be those of a product"};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;

  JL_INLINE MatmulOp(const Call& call, Arena& arena)
      : transpose_a_(call.flags[kTransposeA]),
        transpose_b_(call.flags[kTransposeB]),
        a_(arena.NewMatrix<Element>(call.size('i'), call.size('j'))),
        b_(arena.NewMatrix<Element>(call.size('r'), call.size('s'))),
        c_(arena.NewMatrix<Element>(call.size('m'), call.size('n'))) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.cols, c_.cols) / 2; }

  // Whether each product is better spread across the lanes than given one.
  JL_INLINE bool IsLong(int64_t, const Caches&) const
    requires(!kIsComplex<Element>)
  {
    const int depth = transpose_a_ ? a_.rows : a_.cols;
    return c_.rows >= 8 && c_.cols >= 16 && depth > 0 && depth <= kDeepestWideProduct;
  }

  // What a platform needs to do that in its own way.
  JL_INLINE bool transposes_a() const { return transpose_a_; }
  JL_INLINE bool transposes_b() const { return transpose_b_; }
  JL_INLINE Matrix<Element> a() const { return a_; }
  JL_INLINE Matrix<Element> b() const { return b_; }
  JL_INLINE Matrix<Element> c() const { return c_; }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    io.Load(1, b_);
    InlinedProduct(team, transpose_a_ ? a_.Transposed() : a_, transpose_b_ ? b_.Transposed() : b_,
                   c_);
    io.Store(0, c_);
  }

 private:
  bool transpose_a_, transpose_b_;
  Matrix<Element> a_, b_, c_;
};

}  // namespace jax_linalg::JL_ISA
