// The scratch of a region, seen as vectors of any type. See format.h.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd/pack.h"
#include "kernels/regions/reading.h"

namespace jax_linalg::JL_ISA {

// How many values of a type a cell has room for.
template <class T>
inline constexpr int kSlots = JL_VECTOR_BYTES / sizeof(T);

using Bits = NativeVector<uint32_t>;

class Cells {
 public:
  JL_INLINE explicit Cells(void* memory) : memory_(static_cast<char*>(memory)) {}

  // The cell that a word names, and those after it.
  template <class Cell = Bits>
  JL_INLINE Cell* At(ptrdiff_t word) const {
    return reinterpret_cast<Cell*>(memory_ + word * (JL_VECTOR_BYTES / kCellStep));
  }
  template <class T>
  JL_INLINE NativeVector<T> Read(ptrdiff_t word) const {
    return *At<NativeVector<T>>(word);
  }
  JL_INLINE bool HoldsForAny(Word word) const { return VectorAny<float>(Read<int32_t>(word)); }

 private:
  char* memory_;
};

// It takes the words after its opcode, and returns those of the next instruction.
using Instruction = const Word* (*)(const Word*, Cells);

// Calls body.operator()<T>() for the type with this code.
template <class Body>
JL_INLINE auto WithType(Word type, const Body& body) {
  switch (static_cast<regions::Type>(type)) {
    case regions::Type::kF32:
      return body.template operator()<float>();
    case regions::Type::kF64:
      return body.template operator()<double>();
    case regions::Type::kI32:  // Signed numbers would not wrap around.
    case regions::Type::kU32:
      return body.template operator()<uint32_t>();
    default:
      return body.template operator()<uint64_t>();
  }
}

}  // namespace jax_linalg::JL_ISA
