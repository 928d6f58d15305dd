// The `Io` (see op.h) of one pack: it interleaves operands into scratch, and results out of it.
#pragma once

#include "kernels/cpu/simd/columns.h"
#include "kernels/cpu/simd/interleave.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// Views given to `Load` and `Store` have the buffer's shape and contiguous rows. With `kTiny`,
// their shapes are constants and the copies are inlined.
template <class T, bool kTiny>
class PackIo {
 public:
  // For matrices [first, first + count) of the call.
  JL_INLINE PackIo(const Call& call, int64_t first, int count)
      : call_(call), first_(first), count_(count) {}

  template <class Element>
  JL_INLINE void Load(int input, Matrix<Element> a, Part part = Part::kAll) const {
    const T* buffer = static_cast<const T*>(call_.inputs[input]);
    Invoke<&PackIo::LoadRows>(buffer, AsRows(a), kTiny ? Part::kAll : part, kParts<Element>);
  }

  // `x` is contiguous.
  template <class Element>
  JL_INLINE void LoadEntries(int input, Vector<Element> x, int64_t offset, int64_t size) const {
    constexpr int kNumbers = kParts<Element>;
    Invoke<&PackIo::LoadRun>(static_cast<const T*>(call_.inputs[input]), AsRows(AsRow(x)),
                             offset * kNumbers, size * kNumbers);
  }

  template <class Element>
  JL_INLINE void Store(int output, Matrix<Element> a) const {
    Invoke<&PackIo::StoreRows>(static_cast<T*>(call_.outputs[output]), AsRows(a));
  }

  JL_INLINE void StoreIndices(int output, Vector<Pack<T>> x) const {
    Invoke<&PackIo::StoreAsIntegers>(static_cast<int32_t*>(call_.outputs[output]), x.data, x.size);
  }

  // For an op whose batch includes the axis 'z'.
  JL_INLINE void LoadColumn(int input, Vector<Complex<Pack<T>>> x) const {
    Columns<T>(first_, count_, call_.size('z')).Load(static_cast<const T*>(call_.inputs[input]), x);
  }
  JL_INLINE void StoreColumn(int output, Vector<Complex<Pack<T>>> x) const {
    Columns<T>(first_, count_, call_.size('z')).Store(static_cast<T*>(call_.outputs[output]), x);
  }

  // Calls body(index in the batch) for each matrix of the pack.
  template <class Body>
  JL_INLINE void ForEachMatrix(const Body& body) const {
    for (int lane = 0; lane < count_; ++lane) body(first_ + lane);
  }

 private:
  static constexpr int kLanes = Pack<T>::kLanes;
  template <class Element>
  static constexpr int kParts = kIsComplex<Element> ? 2 : 1;

  // A matrix as rows of packs, in which real and imaginary parts alternate as they do in a buffer.
  struct Rows {
    Pack<T>* data;
    int64_t count, length, stride;

    JL_INLINE Rows MergedIfContiguous() const {
      return length == stride ? Rows{data, 1, count * length, 0} : *this;
    }
  };

  template <class Element>
  JL_INLINE static Rows AsRows(Matrix<Element> a) {
    return {reinterpret_cast<Pack<T>*>(a.data), a.rows, int64_t{a.cols} * kParts<Element>,
            a.row_stride * kParts<Element>};
  }

  JL_INLINE void LoadRows(const T* buffer, Rows rows, Part part, int parts) const {
    if (call_.is_on_cells) return LoadCells(reinterpret_cast<const int32_t*>(buffer), rows);
    const int64_t size = rows.count * rows.length;
    const Interleaver<const T, kLanes> lanes(buffer + first_ * size, size, count_);
    // Skipping the other triangle pays once a row is a few blocks long.
    if (rows.length < 2 * kLanes) part = Part::kAll;
    if (part == Part::kAll) rows = rows.MergedIfContiguous();
    for (int64_t i = 0; i < rows.count; ++i) {
      int64_t begin = 0, end = rows.length;
      if (part == Part::kLower) end = Min(end, RoundUp((i + 1) * parts));
      if (part == Part::kUpper) begin = Max<int64_t>(end - RoundUp(end - i * parts), 0);
      Pack<T>* row = rows.data + i * rows.stride + begin;
      lanes.Read(i * rows.length + begin, end - begin, [&](int64_t j, Pack<T> x) { row[j] = x; });
    }
  }

  JL_INLINE void LoadRun(const T* buffer, Rows run, int64_t offset, int64_t size) const {
    if (call_.is_on_cells) return LoadCells(reinterpret_cast<const int32_t*>(buffer) + offset, run);
    const Interleaver<const T, kLanes> lanes(buffer + first_ * size, size, count_);
    // Every lane of every operand is a stream of its own, and the processor follows only a few.
    constexpr int kLine = 64 / sizeof(T), kAhead = 4 * kLine;
    for (int64_t i = (offset + kLine - 1) & -kLine; i < offset + run.length; i += kLine)
      lanes.Prefetch(i + Max<int64_t>(run.length, kAhead));
    lanes.Read(offset, run.length, [&](int64_t j, Pack<T> x) { run.data[j] = x; });
  }

  JL_INLINE void StoreRows(T* buffer, Rows rows) const {
    if (call_.is_on_cells) return StoreCells(buffer, rows);
    const int64_t size = rows.count * rows.length;
    const Interleaver<T, kLanes> lanes(buffer + first_ * size, size, count_);
    rows = rows.MergedIfContiguous();
    for (int64_t i = 0; i < rows.count; ++i) {
      const Pack<T>* row = rows.data + i * rows.stride;
      lanes.Write(i * rows.length, rows.length, [&](int64_t j) { return row[j].lanes; });
    }
  }

  JL_INLINE void LoadCells(const int32_t* list, Rows rows) const {
    const char* cells = static_cast<const char*>(call_.cells);
    ForEachNumber(rows, [&](Pack<T>& x) {
      x = *reinterpret_cast<const Pack<T>*>(cells + *list++ * (sizeof(x) / kCellStep));
    });
  }

  JL_INLINE static void StoreCells(void* cells, Rows rows) {
    Pack<T>* cell = static_cast<Pack<T>*>(cells);
    ForEachNumber(rows, [&](Pack<T> x) { *cell++ = x; });
  }

  template <class Body>
  JL_INLINE static void ForEachNumber(Rows rows, const Body& body) {
    rows = rows.MergedIfContiguous();
    for (int64_t i = 0; i < rows.count; ++i) {
      for (int64_t j = 0; j < rows.length; ++j) body(rows.data[i * rows.stride + j]);
    }
  }

  // A cell gets an index as the real number that it is held in.
  JL_INLINE void StoreAsIntegers(int32_t* buffer, Pack<T>* x, int size) const {
    if (call_.is_on_cells) return StoreCells(buffer, {x, 1, size, size});
    Interleaver<int32_t, kLanes>(buffer + first_ * size, size, count_)
        .Write(0, size, [&](int64_t i) {
          return __builtin_convertvector(x[i].lanes, NativeVector<int32_t, kLanes>);
        });
  }

  template <auto kCopy, class... Args>
  JL_INLINE void Invoke(const Args&... args) const {
    if constexpr (kTiny)
      (this->*kCopy)(args...);
    else
      InvokeShared<kCopy>(args...);
  }
  template <auto kCopy, class... Args>
  JL_ROUTINE void InvokeShared(const Args&... args) const {
    (this->*kCopy)(args...);
  }

  // To a whole number of 16-byte pieces.
  JL_INLINE static int64_t RoundUp(int64_t length) {
    constexpr int64_t kPiece = 16 / sizeof(T);
    return (length + kPiece - 1) & -kPiece;
  }

  const Call& call_;
  int64_t first_;
  int count_;
};

}  // namespace jax_linalg::JL_ISA
