// Moving between packs and the adjacent columns of complex matrices. Their entries already lie side
// by side, so only real and imaginary parts need to be separated.
#pragma once

#include <utility>

#include "kernels/algorithms/matrix.h"
#include "kernels/cpu/simd/pack.h"

namespace jax_linalg::JL_ISA {

// From alternating real and imaginary parts to a pack of each, or back.
template <bool kSeparate, class T>
JL_INLINE Complex<Pack<T>> Shuffled(Complex<Pack<T>> x) {
  constexpr int kLanes = Pack<T>::kLanes;
  const auto half = [&]<int kHalf, int... kLane>(std::integer_sequence<int, kHalf>,
                                                 std::integer_sequence<int, kLane...>) {
    return Pack<T>(__builtin_shufflevector(
        x.re.lanes, x.im.lanes,
        (kSeparate ? 2 * kLane + kHalf : kLane % 2 * kLanes + (kHalf * kLanes + kLane) / 2)...));
  };
  constexpr auto kAll = std::make_integer_sequence<int, kLanes>();
  return {half(std::integer_sequence<int, 0>(), kAll), half(std::integer_sequence<int, 1>(), kAll)};
}

template <class T>
JL_INLINE Complex<Pack<T>> LoadAdjacent(const Complex<T>* points) {
  NativeVector<T> halves[2];
  __builtin_memcpy(&halves[0], points, sizeof(halves[0]));
  __builtin_memcpy(&halves[1], points + Pack<T>::kLanes / 2, sizeof(halves[1]));
  return Shuffled</*kSeparate=*/true, T>({halves[0], halves[1]});
}

template <class T>
JL_INLINE void StoreAdjacent(Complex<T>* points, Complex<Pack<T>> x) {
  x = Shuffled</*kSeparate=*/false>(x);
  __builtin_memcpy(&points->re, &x.re, sizeof(x.re));
  __builtin_memcpy(&points[Pack<T>::kLanes / 2].re, &x.im, sizeof(x.im));
}

// Columns [first, first + count) of a batch of matrices that are `width` wide.
template <class T>
class Columns {
 public:
  using Point = Complex<Pack<T>>;

  JL_INLINE Columns(int64_t first, int count, int64_t width)
      : first_(first), count_(count), width_(width) {}

  JL_INLINE void Load(const T* buffer, Vector<Point> x) const {
    // Lanes beyond the batch compute on zeros.
    for (int i = 0; count_ < kLanes && i < x.size; ++i) x[i] = Point(0);
    ForEachRun(x, [&](int64_t offset, Point& point, int lane, auto lanes) {
      __builtin_memcpy(Bytes(point, lane), buffer + offset, lanes * 2 * sizeof(T));
    });
    for (int i = 0; i < x.size; ++i) x[i] = Shuffled</*kSeparate=*/true>(x[i]);
  }

  // Spoils x.
  JL_INLINE void Store(T* buffer, Vector<Point> x) const {
    for (int i = 0; i < x.size; ++i) x[i] = Shuffled</*kSeparate=*/false>(x[i]);
    ForEachRun(x, [&](int64_t offset, Point& point, int lane, auto lanes) {
      __builtin_memcpy(buffer + offset, Bytes(point, lane), lanes * 2 * sizeof(T));
    });
  }

 private:
  static constexpr int kLanes = Pack<T>::kLanes;

  JL_INLINE static char* Bytes(Point& point, int lane) {
    return reinterpret_cast<char*>(&point) + lane * 2 * sizeof(T);
  }

  // Calls copy(offset in the buffer, point, lane, how many lanes) for each row of each matrix that
  // the pack reaches into. The count is a constant for a whole pack, which is the usual case.
  template <class Copy>
  JL_INLINE void ForEachRun(Vector<Point> x, const Copy& copy) const {
    int64_t matrix = first_ / width_, column = first_ % width_;
    for (int lane = 0; lane < count_; ++matrix, column = 0) {
      const int lanes = static_cast<int>(Min<int64_t>(count_ - lane, width_ - column));
      const auto rows = [&](auto run) {
        for (int i = 0; i < x.size; ++i)
          copy(2 * ((matrix * x.size + i) * width_ + column), x[i], lane, run);
      };
      if (lanes == kLanes)
        rows(std::integral_constant<int, kLanes>());
      else
        rows(lanes);
      lane += lanes;
    }
  }

  int64_t first_;
  int count_;
  int64_t width_;
};

}  // namespace jax_linalg::JL_ISA
