// What an op accepts, and one checked call of it. Plain data, shared by every platform.
#pragma once

#include <cstdint>

#include "kernels/algorithms/compiler.h"

namespace jax_linalg {

inline constexpr int kMaxBuffers = 4;
inline constexpr int kMaxFlags = 5;
inline constexpr int kMaxTables = 3;

// Indices within a matrix travel in floats, which are exact up to here.
inline constexpr int kMaxAxisSize = 1 << 24;

// A list names a cell by this times its index, which x86 scales to any vector's size for free.
inline constexpr int kCellStep = 16;

enum class Dtype { kF32, kF64, kC64, kC128 };

// The element type of a buffer, relative to the call's dtype.
enum class Holds { kValues, kReals, kComplexes, kIndices };

// A row-major operand or result.
struct BufferSpec {
  // One letter for each axis after the batch axes. Axes with the same letter have the same size.
  // A last axis 'z' is one more batch axis, whose operands are interleaved.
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
  const void* tables[kMaxTables] = {};  // Constants that the platform caches for the op.
  int threads = 1;                      // How many of a CPU's threads may share the batch.

  // Within a region, a call is for one pack that is interleaved already, in vectors called cells.
  // An input then lists a cell for each of its numbers, and an output is adjacent cells.
  bool is_on_cells = false;
  const void* cells = nullptr;

  JL_INLINE constexpr int size(char axis) const { return sizes[axis - 'a']; }
};

struct Signature {
  const char* name;
  const char* flags[kMaxFlags] = {};  // Boolean attributes.
  // For each flag, the axes that are left out without it. They count as having size one.
  const char* axes_of_flag[kMaxFlags] = {};
  BufferSpec inputs[kMaxBuffers];
  BufferSpec outputs[kMaxBuffers];
  // What the letters cannot say about sizes, as a test and in words.
  bool (*accepts)(const Call&) = nullptr;
  const char* requirement = "";
  bool takes_tables = false;  // Whether it reads `Call::tables`.
};

}  // namespace jax_linalg
