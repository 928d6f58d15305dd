// Running an op on one matrix at a time, with scalars for elements. It does the arithmetic of one
// lane of a pack, and so gives the same bits, but its matrix takes a fraction of the cache.
#pragma once

#include "kernels/algorithms/team.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// One thread, whose SIMD lanes share the independent steps of a loop.
template <int kRegisters>
struct LoneTeam : SoloTeam<kRegisters> {
  static constexpr bool kVectorisesLoops = true;

  template <class Body>
  JL_INLINE void ForEach(int begin, int end, const Body& body) const {
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety) interleave_count(1)
#else
#pragma GCC ivdep
#endif
    for (int i = begin; i < end; ++i) body(i);
  }
};

// The `Io` (see op.h) of matrix `index` of a call.
class LoneIo {
 public:
  JL_INLINE LoneIo(const Call& call, int64_t index) : call_(call), index_(index) {}

  // Where the matrix lies in a buffer, given a view of its shape.
  template <class Element>
  JL_INLINE const Element* Input(int input, Matrix<Element> a) const {
    return static_cast<const Element*>(call_.inputs[input]) + index_ * a.rows * a.cols;
  }
  template <class Element>
  JL_INLINE Element* Output(int output, Matrix<Element> a) const {
    return static_cast<Element*>(call_.outputs[output]) + index_ * a.rows * a.cols;
  }

  template <class Element>
  JL_INLINE void Load(int input, Matrix<Element> a, Part = Part::kAll) const {
    const Element* entry = Input(input, a);
    for (int i = 0; i < a.rows; ++i) {
      for (int j = 0; j < a.cols; ++j) a(i, j) = *entry++;
    }
  }

  template <class Element>
  JL_INLINE void LoadEntries(int input, Vector<Element> x, int64_t offset, int64_t size) const {
    const Element* entries =
        static_cast<const Element*>(call_.inputs[input]) + index_ * size + offset;
    for (int i = 0; i < x.size; ++i) x[i] = entries[i];
  }

  template <class Element>
  JL_INLINE void Store(int output, Matrix<Element> a) const {
    Element* entry = Output(output, a);
    for (int i = 0; i < a.rows; ++i) {
      for (int j = 0; j < a.cols; ++j) *entry++ = a(i, j);
    }
  }

  template <class Real>
  JL_INLINE void StoreIndices(int output, Vector<Real> x) const {
    int32_t* entries = static_cast<int32_t*>(call_.outputs[output]) + index_ * x.size;
    for (int i = 0; i < x.size; ++i) entries[i] = static_cast<int32_t>(x[i]);
  }

 private:
  const Call& call_;
  int64_t index_;
};

}  // namespace jax_linalg::JL_ISA
