// A block of a matrix held in registers, and the inner product that updates it.
#pragma once

#include "kernels/algorithms/matrix.h"

namespace jax_linalg::JL_ISA {

// Which factor of a product is conjugated.
enum class Conjugate { kNeither, kLeft, kRight };

template <class Element, int kRows, int kCols>
struct Tile {
  Element at[kRows][kCols];

  template <class Body>
  JL_INLINE static void ForEachIndex(const Body& body) {
    JL_UNROLL for (int i = 0; i < kRows; ++i) {
      JL_UNROLL for (int j = 0; j < kCols; ++j) body(i, j);
    }
  }

  // The leading block of `a`.
  JL_INLINE static Tile Load(Matrix<Element> a) {
    Tile tile;
    ForEachIndex([&](int i, int j) { tile.at[i][j] = a(i, j); });
    return tile;
  }
  JL_INLINE static Tile Zero() {
    Tile tile;
    ForEachIndex([&](int i, int j) { tile.at[i][j] = Element(0); });
    return tile;
  }
  JL_INLINE void Store(Matrix<Element> a) const {
    ForEachIndex([&](int i, int j) { a(i, j) = at[i][j]; });
  }

  JL_INLINE Element& operator()(int i, int j) { return at[i][j]; }
  JL_INLINE const Element& operator()(int i, int j) const { return at[i][j]; }

  // tile += a[:, :depth] b[:depth, :]
  template <Conjugate kConjugate = Conjugate::kNeither, bool kNegated = false>
  JL_INLINE void AddProduct(Matrix<Element> a, Matrix<Element> b, int depth) {
    for (int k = 0; k < depth; ++k) {
      ForEachIndex([&](int i, int j) {
        const Element x = kConjugate == Conjugate::kLeft ? Conj(a(i, k)) : a(i, k);
        const Element y = kConjugate == Conjugate::kRight ? Conj(b(k, j)) : b(k, j);
        at[i][j] = MulAdd(kNegated ? -x : x, y, at[i][j]);
      });
    }
  }
  template <Conjugate kConjugate = Conjugate::kNeither>
  JL_INLINE void SubtractProduct(Matrix<Element> a, Matrix<Element> b, int depth) {
    AddProduct<kConjugate, /*kNegated=*/true>(a, b, depth);
  }
};

}  // namespace jax_linalg::JL_ISA
