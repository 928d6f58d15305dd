// The program of a region: a list of 32-bit integers, which is an attribute of its call.
// Executables get stored, so version 1 keeps its meaning. Add codes at the end of each list.
//
// A *cell* is one vector of scratch, with a value for each example of a pack. Truth is all ones. In
// a *wide* program an example has 64 bits of each cell, in which a 32-bit value stands twice. So
// all types share their lanes and their masks. The program does not depend on the vector's width.
//
// Below, [x…] is a count and then that many x, and x… is as many as other words imply.
//
//   program    version, is wide, cells, cycles for a pack, group size, [size of a batch axis…],
//              operands, [buffer…], [kernel…], [low word, high word of a constant…], instruction…
//   buffer     bytes in a number, numbers, holds sums, stride along each batch axis…
//   kernel     name, [name of a flag, value…], [operand…], [result…]
//   operand    dtype, [size…]
//   name       [character…]
//
// The buffers are the operands and then the results. The constants fill the first cells. A result
// that holds sums has a row for each group of examples, to which their values are added in order.
//
// A GPU runs the same programs, with one number in a cell; gpu/handler.h says which ones.
#pragma once

#include "kernels/ops/call.h"
#include "kernels/regions/operation_codes.h"

namespace jax_linalg::regions {

inline constexpr Word kFormatVersion = 1;
// The cap on each thread's scratch: 4 MiB of the widest vectors.
inline constexpr int kMostCells = 1 << 16;
inline constexpr int kMostBatchAxes = 4;
inline constexpr int kMostLanes = 16;

// A word names a cell by its index times kCellStep. `to` is the first of the adjacent cells that an
// instruction writes. `step` is that of the enclosing loop, or zero. A *position* is offset +
// stride × the int32 in an index cell. A map gives its results one after another.
enum class Opcode : Word {
  kMap,            // function, n, to, (a cell for each operand)…
  kStridedMap,     // function, n, to, (first cell, distance to the next) for each operand
  kSum,            // type, n, terms in each, to, cell…
  kProduct,        // dtype, count, rows, depth, columns, to, the two strides of a and then of b in
                   // entries, (first cell of a, of b)…
  kKernel,         // kernel, a cell for each number of each operand…, `to` for each result
  kLoad,           // buffer, stride of a step, to, [offset, length…]
  kStore,          // buffer, stride of a step, [offset, length…], cell…
  kGather,         // type, first cell, cells, stride, all lanes alike, n, to, (offset, index cell)…
  kFetch,          // buffer, stride, n, to, (offset, index cell)…
  kScatter,        // type, first cell, cells, stride, all lanes alike, n, adds,
                   // (offset, index cell, cell)…
  kTake,           // n, to, (cell at step zero, distance to that of the next step)…
  kPut,            // n, `to` at step zero, cell…
  kMarkFirst,      // to
  kLoop,           // steps or -1, counts down, words in the body, instruction…
  kBreakUnless,    // cell
  kIf,             // cell, words in the body, instruction…
  kOnBuffers,      // kernel; the whole program, whose buffers are the kernel's own for the batch
  kSumOfProducts,  // type, n, terms in each, to, (cell, cell)…
};
inline constexpr const char* kOpcodeNames[] = {
    "map",        "strided_map", "sum",          "product", "kernel",     "load",
    "store",      "gather",      "fetch",        "scatter", "take",       "put",
    "mark_first", "loop",        "break_unless", "if",      "on_buffers", "sum_of_products"};

// Of a matrix: those of `Dtype`, and then that of indices.
inline constexpr const char* kDtypeNames[] = {"float32", "float64", "complex64", "complex128",
                                              "int32"};

}  // namespace jax_linalg::regions
