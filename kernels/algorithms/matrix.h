// Views of matrices and vectors. Transposing or reversing a view moves no data, so one body serves
// upper and lower triangles, and left and right sides.
#pragma once

#include <cstddef>

#include "kernels/algorithms/complex.h"

namespace jax_linalg::JL_ISA {

// An offset within one matrix.
using Stride = JL_STRIDE;

// A triangle includes the diagonal.
enum class Part { kAll, kLower, kUpper };

template <class Element>
struct Vector {
  Element* data;
  int size;
  Stride stride;

  JL_INLINE Element& operator[](int i) const { return data[i * stride]; }
  JL_INLINE Vector From(int i) const { return {data + i * stride, size - i, stride}; }
  JL_INLINE Vector First(int count) const { return {data, count, stride}; }
  JL_INLINE Vector Reversed() const { return {data + (size - 1) * stride, size, -stride}; }
};

template <class Element>
struct Matrix {
  Element* data;
  int rows, cols;
  Stride row_stride, col_stride;

  JL_INLINE Element& operator()(int i, int j) const { return *At(i, j); }

  JL_INLINE Matrix Block(int i, int j, int height, int width) const {
    return {At(i, j), height, width, row_stride, col_stride};
  }
  // The block from (i, j) to the last row and column.
  JL_INLINE Matrix From(int i, int j) const { return Block(i, j, rows - i, cols - j); }
  JL_INLINE Vector<Element> Row(int i) const { return {At(i, 0), cols, col_stride}; }
  JL_INLINE Vector<Element> Column(int j) const { return {At(0, j), rows, row_stride}; }

  JL_INLINE Matrix Transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  JL_INLINE Matrix RowsReversed() const {
    return {At(rows - 1, 0), rows, cols, -row_stride, col_stride};
  }
  JL_INLINE Matrix ColumnsReversed() const { return Transposed().RowsReversed().Transposed(); }
  // Both axes reversed, which turns an upper triangle into a lower one.
  JL_INLINE Matrix Reversed() const {
    return {At(rows - 1, cols - 1), rows, cols, -row_stride, -col_stride};
  }

 private:
  JL_INLINE Element* At(int i, int j) const { return data + (i * row_stride + j * col_stride); }
};

template <class Element>
JL_INLINE Matrix<Element> AsRow(Vector<Element> x) {
  return {x.data, 1, x.size, 0, x.stride};
}
template <class Element>
JL_INLINE Matrix<Element> AsColumn(Vector<Element> x) {
  return AsRow(x).Transposed();
}

template <class Element>
JL_INLINE Vector<RealOf<Element>> RealParts(Vector<Element> x) {
  return {reinterpret_cast<RealOf<Element>*>(x.data), x.size,
          (kIsComplex<Element> ? 2 : 1) * x.stride};
}

// A real view for work on the columns of a matrix whose imaginary parts are still zero. Leaving
// those out halves the work, unless the team is faster on contiguous numbers.
template <class Team, class Element>
JL_INLINE Matrix<RealOf<Element>> RealColumns(Team, Matrix<Element> a) {
  constexpr int kParts = kIsComplex<Element> ? 2 : 1;
  auto* data = reinterpret_cast<RealOf<Element>*>(a.data);
  if (Team::kVectorisesLoops && a.row_stride == 1)
    return {data, kParts * a.rows, a.cols, 1, kParts * a.col_stride};
  return {data, a.rows, a.cols, kParts * a.row_stride, kParts * a.col_stride};
}

}  // namespace jax_linalg::JL_ISA
