#pragma once

#include "kernels/gpu/compile.h"
#include "kernels/ops/matmul.h"

namespace jax_linalg::gpu {

// `MatmulOp` for one thread and square factors, with the same bits. Three matrices would not fit in
// registers, so each row of the product takes the place of that row of A.
template <class Element>
class SquareProductOp {
 public:
  // The two factors take at most 144 registers.
  static constexpr int kRegisterOrder = sizeof(Element) == 4 ? 8 : sizeof(Element) == 8 ? 6 : 4;

  JL_DEVICE SquareProductOp(const Call& call, Arena&)
      : transpose_a_(call.flags[MatmulOp<Element>::kTransposeA]),
        transpose_b_(call.flags[MatmulOp<Element>::kTransposeB]),
        n_(call.size('n')) {}

  JL_DEVICE void Run(RegisterTeam team, const RegisterIo& io) const {
    Element a_entries[kRegisterOrder * kRegisterOrder], b_entries[kRegisterOrder * kRegisterOrder];
    Element row_entries[kRegisterOrder];
    const Matrix<Element> a = {a_entries, n_, n_, n_, 1}, b = {b_entries, n_, n_, n_, 1};
    const Matrix<Element> row = {row_entries, 1, n_, n_, 1};
    io.LoadSquare(0, a, transpose_a_);
    io.LoadSquare(1, b, transpose_b_);
    for (int i = 0; i < n_; ++i) {
      InlinedProduct(team, AsRow(a.Row(i)), b, row);
      for (int j = 0; j < n_; ++j) a(i, j) = row(0, j);
    }
    io.Store(0, a);
  }

 private:
  bool transpose_a_, transpose_b_;
  int n_;
};

template <class Element>
struct RegisterForm<MatmulOp<Element>> {
  using Type = SquareProductOp<Element>;
};

}  // namespace jax_linalg::gpu
