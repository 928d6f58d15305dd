// What an op accepts, and one checked call of it. Plain data, shared by every platform.
#pragma once

#include <cstdint>

#include "kernels/algorithms/compiler.h"

namespace jax_linalg {

inline constexpr int kMaxBuffers = 4;
inline constexpr int kMaxFlags = 5;

// Indices within a matrix travel in floats, which are exact up to here.
inline constexpr int kMaxAxisSize = 1 << 24;

enum class Dtype { kF32, kF64, kC64, kC128 };

// The element type of a buffer, relative to the call's dtype.
enum class Holds { kValues, kReals, kComplexes, kIndices };

// A row-major operand or result.
struct BufferSpec {
  // One letter for each axis after the batch axes. Axes with the same letter have the same size.
  const char* axes = nullptr;
  Holds holds = Holds::kValues;
  // The flag without which the buffer is absent, if any.
  int only_if = -1;
};

struct Call {
  Dtype dtype;
  int64_t batch;
  const void* inputs[kMaxBuffers];
  void* outputs[kMaxBuffers];  // By their place in the signature; null if absent.
  int sizes['z' - 'a' + 1];    // By axis letter; -1 if no buffer has the axis.
  bool flags[kMaxFlags];

  JL_INLINE constexpr int size(char axis) const { return sizes[axis - 'a']; }
};

struct Signature {
  const char* name;
  const char* flags[kMaxFlags] = {};  // Boolean attributes.
  BufferSpec inputs[kMaxBuffers];
  BufferSpec outputs[kMaxBuffers];
  // What the letters cannot say about sizes, as a test and in words.
  bool (*accepts)(const Call&) = nullptr;
  const char* requirement = "";
};

}  // namespace jax_linalg
