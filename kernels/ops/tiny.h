// The shapes for which an op may be compiled with constant sizes: square matrices of order 2, 3 or
// 4, with one right-hand side or as many as the order. They are the commonest in practice, and the
// ones where loop control costs more than arithmetic. An op opts in with `kTinyShapes`.
#pragma once

#include "kernels/algorithms/real.h"
#include "kernels/ops/call.h"

namespace jax_linalg::JL_ISA {

enum class TinyShapes { kSquare, kSquareOrOneColumn };

// The most scratch that an op may take for a tiny shape. Its `Arena` traps if it takes more.
inline constexpr int kTinyScratchElements = 96;

// Calls body.operator()<order, columns>() for each of the op's tiny shapes.
template <class Op, int kOrder = 2, class Body>
JL_INLINE void ForEachTinyShape(const Body& body) {
  if constexpr (kOrder <= 4 && requires { Op::kTinyShapes; }) {
    body.template operator()<kOrder, kOrder>();
    if constexpr (Op::kTinyShapes == TinyShapes::kSquareOrOneColumn)
      body.template operator()<kOrder, 1>();
    ForEachTinyShape<Op, kOrder + 1>(body);
  }
}

// Calls body(axis, size) for each axis letter that a tiny shape fixes.
template <class Body>
JL_INLINE void ForEachTinyAxis(int order, int columns, const Body& body) {
  body('k', order);
  body('m', order);
  body('n', order);
  body('p', order);
  body('i', order);
  body('j', order);
  body('r', order);
  body('s', order);
  body('l', order - 1);
  body('q', columns);
}

JL_INLINE bool HasTinyShape(const Call& call, int order, int columns) {
  bool matches = true;
  ForEachTinyAxis(order, columns, [&](char axis, int size) {
    matches &= call.size(axis) == size || call.size(axis) < 0;
  });
  return matches;
}

// The same call, with sizes that the compiler can see.
JL_INLINE Call WithTinyShape(Call call, int order, int columns) {
  ForEachTinyAxis(order, columns, [&](char axis, int size) { call.sizes[axis - 'a'] = size; });
  return call;
}

}  // namespace jax_linalg::JL_ISA
