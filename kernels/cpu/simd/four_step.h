// One long transform across the lanes. A pack of such transforms would leave the first-level cache
// in every pass, and a few of them would not fill it.
//
// With x as a matrix, this is the four-step method (Van Loan, §3.3): transform the columns,
// multiply by twiddles, transpose, and transform the columns again. Adjacent columns fill a pack.
#pragma once

#include "kernels/cpu/simd/columns.h"
#include "kernels/cpu/simd/interleave.h"
#include "kernels/cpu/simd/lone.h"
#include "kernels/cpu/simd/prefetch.h"
#include "kernels/ops/fft.h"

namespace jax_linalg::JL_ISA {

// Transforms the columns of contiguous `x`, a pack at a time, and calls put(first column, result)
// for each. The last pack may overlap the one before.
template <class T, class Put>
JL_INLINE void TransformPacksOfColumns(FetchingTeam team, const Complex<T>* x, int rows, int cols,
                                       const Radices& radices, const Complex<T>* roots,
                                       FftOptions<Pack<T>> options, const Put& put) {
  constexpr int kLanes = Pack<T>::kLanes;
  Complex<Pack<T>> memory[2 * kLongestFftSide];
  const Vector<Complex<Pack<T>>> column = {memory, rows, 1}, work = {memory + rows, rows, 1};
  for (int next = 0; next < cols; next += kLanes) {
    const int first = Min(next, cols - kLanes);
    for (int i = 0; i < rows; ++i) column[i] = LoadAdjacent(x + i * cols + first);
    Stockham(team, radices, Roots<Pack<T>>{roots, rows + 1, cols}, options, column, work);
    put(first, column.data);
  }
}

template <class T>
JL_ROUTINE void FourStep(const FftPlan& plan, const Complex<T>* table, FftOptions<T> options,
                         const Complex<T>* x, Complex<T>* result, Complex<T>* work) {
  using Point = Complex<Pack<T>>;
  constexpr int kLanes = Pack<T>::kLanes;
  const int rows = plan.rows, cols = plan.cols;
  const T* cosines = reinterpret_cast<const T*>(table + plan.twiddles());
  const T* sines = cosines + plan.size;
  const size_t bytes = plan.size * sizeof(Complex<T>);
  PrefetchRange ranges[] = {{x, bytes, bytes},
                            {result, 0, bytes}};  // The next operand follows this one.
  const FetchingTeam team(ranges);

  TransformPacksOfColumns(
      team, x, rows, cols, plan.row_radices, table, {.inverse = options.inverse},
      [&](int first, Point* column) {
        const auto twiddled = [&](int64_t part) {
          const int64_t k = part / 2;
          Point twiddle;
          __builtin_memcpy(&twiddle.re, cosines + k * cols + first, sizeof(twiddle.re));
          __builtin_memcpy(&twiddle.im, sines + k * cols + first, sizeof(twiddle.im));
          const Point product = column[k] * (options.inverse ? Conj(twiddle) : twiddle);
          return (part % 2 == 0 ? product.re : product.im).lanes;
        };
        Interleaver<T, kLanes>(reinterpret_cast<T*>(work + first * rows), 2 * rows, kLanes)
            .Write(0, 2 * rows, twiddled);
      });
  TransformPacksOfColumns(team, work, cols, rows, plan.column_radices, table,
                          {.inverse = options.inverse, .scale = options.scale},
                          [&](int first, Point* column) {
                            for (int k = 0; k < cols; ++k)
                              StoreAdjacent(result + k * rows + first, column[k]);
                          });
}

// Takes the place of the general `RunAlone` (see compile.h) where an FFT says that it `IsLong`.
template <class T>
JL_INLINE void RunAlone(const FftOver<T, FftKind::kComplex>& op, const LoneIo& io) {
  const FftAxis<T>& axis = op.last_axis();
  const FftOptions<T> options = {.inverse = op.inverse(),
                                 .scale = op.inverse() ? T(1) / axis.length() : 1};
  FourStep(axis.plan(), axis.table(), options, io.Input(0, op.rows()), io.Output(0, op.rows()),
           op.work().data);
}

}  // namespace jax_linalg::JL_ISA
