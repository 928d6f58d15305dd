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

#include <cstdint>
#include <iterator>
#include <string_view>

#include "kernels/ops/call.h"

namespace jax_linalg::regions {

using Word = int32_t;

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

// Of a cell.
enum class Type : Word { kF32, kF64, kI32, kI64, kU32, kU64 };
inline constexpr const char* kTypeNames[] = {"float32", "float64", "int32",
                                             "int64",   "uint32",  "uint64"};
inline constexpr int kTypeCount = std::size(kTypeNames);
constexpr bool Is64Bit(Type type) { return static_cast<Word>(type) % 2 == 1; }

// Of a matrix: those of `Dtype`, and then that of indices.
inline constexpr const char* kDtypeNames[] = {"float32", "float64", "complex64", "complex128",
                                              "int32"};

// What a map computes. A *function* is an operation times kTypeCount, plus the type of its
// operands.
struct Operation {
  enum Types { kReals = 0b000011, kIntegers = 0b111100, kSigned = 0b001111, kAll = 0b111111 };
  const char* name;
  int arity;
  Types types = kReals;
};

// clang-format off
inline constexpr Operation kOperations[] = {
    {"copy", 1, Operation::kAll}, {"select", 3, Operation::kAll},
    {"add", 2, Operation::kAll}, {"subtract", 2, Operation::kAll},
    {"multiply", 2, Operation::kAll}, {"divide", 2, Operation::kAll},
    {"remainder", 2, Operation::kAll}, {"negate", 1, Operation::kAll},
    {"abs", 1, Operation::kSigned}, {"max", 2, Operation::kAll}, {"min", 2, Operation::kAll},
    {"equal", 2, Operation::kAll}, {"less", 2, Operation::kAll}, {"less_equal", 2, Operation::kAll},
    {"and", 2, Operation::kIntegers}, {"or", 2, Operation::kIntegers},
    {"xor", 2, Operation::kIntegers}, {"not", 1, Operation::kIntegers},
    {"shift_left", 2, Operation::kIntegers}, {"shift_right_logical", 2, Operation::kIntegers},
    {"shift_right_arithmetic", 2, Operation::kIntegers},
    {"to_float32", 1, Operation::kAll}, {"to_float64", 1, Operation::kAll},
    {"to_int32", 1, Operation::kAll}, {"to_int64", 1, Operation::kAll},
    {"to_uint32", 1, Operation::kAll}, {"to_uint64", 1, Operation::kAll},
    {"floor", 1}, {"round_to_even", 1}, {"sqrt", 1}, {"hypot", 2},
    {"exp", 1}, {"expm1", 1}, {"log", 1}, {"log1p", 1}, {"sin", 1}, {"cos", 1}, {"tanh", 1},
    {"pow", 2}, {"atan2", 2}, {"tan", 1}, {"asin", 1}, {"acos", 1}, {"atan", 1},
    {"sinh", 1}, {"cosh", 1}, {"asinh", 1}, {"acosh", 1}, {"atanh", 1},
    {"exp2", 1}, {"log2", 1}, {"cbrt", 1}, {"erf", 1}, {"erfc", 1},
    // The parts of a function of x + i y.
    {"sqrt_real", 2}, {"sqrt_imag", 2}, {"log_real", 2}, {"log_imag", 2},
    {"sin_real", 2}, {"sin_imag", 2}, {"cos_real", 2}, {"cos_imag", 2},
    {"tanh_real", 2}, {"tanh_imag", 2},
    // x y + z, x y - z and z - x y, rounded once if the processor can.
    {"multiply_add", 3}, {"multiply_subtract", 3}, {"subtract_product", 3}};
// clang-format on
inline constexpr int kFunctionCount = std::size(kOperations) * kTypeCount;

// An unknown name does not compile.
consteval int OperationNamed(std::string_view name) {
  int operation = 0;
  while (name != kOperations[operation].name) ++operation;
  return operation;
}

// Zero if there is no such function.
constexpr int ArityOf(Word function) {
  if (function < 0 || function >= kFunctionCount) return 0;
  const Operation& operation = kOperations[function / kTypeCount];
  return operation.types >> function % kTypeCount & 1 ? operation.arity : 0;
}

}  // namespace jax_linalg::regions
