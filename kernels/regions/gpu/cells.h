// One example's cells (see format.h), each of which holds one number.
#pragma once

#include "kernels/gpu/staging.h"
#include "kernels/regions/gpu/operations.h"
#include "kernels/regions/reading.h"

namespace jax_linalg::gpu {

using regions::Word;

// `Bits` are those of the widest cell that the kernel may meet.
template <class CellBits>
class Cells {
 public:
  using Bits = CellBits;
  static constexpr bool kMayBeWide = sizeof(Bits) == 8;

  JL_DEVICE Cells(char* memory, bool is_wide) : memory_(memory), is_wide_(kMayBeWide && is_wide) {}

  // The cell that a word names.
  JL_DEVICE Bits Get(Word word) const { return is_wide_ ? At<Bits>(word) : At<uint32_t>(word); }
  JL_DEVICE void Set(Word word, Bits bits) const {
    if (is_wide_)
      At<Bits>(word) = bits;
    else
      At<uint32_t>(word) = static_cast<uint32_t>(bits);
  }

  template <class T>
  JL_DEVICE T Read(Word word) const {
    return FromBits<T>(Get(word));
  }
  template <class T>
  JL_DEVICE void Write(Word word, T x) const {
    Set(word, ToBits<Bits>(x));
  }

  // An entry of a matrix. If it is complex, its parts are in cells `first` and `second`.
  template <class Element>
  JL_DEVICE Element ReadEntry(Word first, Word second) const {
    using Real = RealOf<Element>;
    if constexpr (kIsComplex<Element>)
      return {Read<Real>(first), Read<Real>(second)};
    else
      return Read<Real>(first);
  }
  template <class Element>
  JL_DEVICE void WriteEntry(Word word, Element x) const {
    Write(word, Re(x));
    if constexpr (kIsComplex<Element>) Write(word + kCellStep, x.im);
  }

 private:
  template <class T>
  JL_DEVICE T& At(Word word) const {
    return *reinterpret_cast<T*>(memory_ + static_cast<unsigned>(word) / (kCellStep / sizeof(T)));
  }

  char* memory_;
  bool is_wide_;
};

template <class Element>
inline constexpr int kCellsInEntry = kIsComplex<Element> ? 2 : 1;

// Shares out [0, count) without a barrier. The interpreter has one before each instruction.
template <class Body>
JL_DEVICE void Spread(Team team, int count, const Body& body) {
  JL_NO_UNROLL for (int i = team.rank(); i < count; i += team.size()) body(i);
}

// Calls body.operator()<Element>() for a `Dtype`, unless it is too wide for the cells.
template <class Cells, class Body>
JL_DEVICE void WithElement(Dtype dtype, const Body& body) {
  if (dtype == Dtype::kF32) return body.template operator()<float>();
  if (dtype == Dtype::kC64) return body.template operator()<Complex<float>>();
  if constexpr (Cells::kMayBeWide) {
    if (dtype == Dtype::kF64) return body.template operator()<double>();
    return body.template operator()<Complex<double>>();
  }
}

}  // namespace jax_linalg::gpu
