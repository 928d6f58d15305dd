// The program of a region: a list of 32-bit integers, which is an attribute of its call.
//
// This file is the one declaration of its layout. C++ reads the records below, and Python writes
// them by the names of their fields, which it gets from the extension module. Executables get
// stored, so a record and its opcode keep their meaning for good. Version 2 added the opcodes from
// 18 on, sums that keep their errors, and `Fetch` from a buffer that the examples do not share.
//
// A *cell* is one vector of scratch, with a value for each example of a pack. Truth is all ones. In
// a *wide* program an example has 64 bits of each cell, in which a 32-bit value stands twice. So
// all types share their lanes and their masks. The program does not depend on the vector's width.
// A GPU runs the same programs, with one number in a cell; gpu/handler.h says which ones.
//
// Below, [x…] is a count and then that many x, and x… is as many as other words imply.
//
//   program    Header, [size of a batch axis…], number of operands, [buffer…], [kernel…],
//              [Constant…], instruction…
//   buffer     Buffer, stride along each batch axis…
//   kernel     name, [name of a flag, value…], [operand…], [result…]
//   operand    dtype, [size…]
//   name       [character…]
//
// The buffers are the operands and then the results. The constants fill the first cells.
#pragma once

#include <tuple>

#include "kernels/ops/call.h"
#include "kernels/regions/operation_codes.h"

namespace jax_linalg::regions {

inline constexpr Word kFormatVersion = 2;
inline constexpr int kMostCells = 1 << 24;
inline constexpr int kMostInInstruction = 1 << 16;  // Of results, terms, rows and the like.
inline constexpr int kMostBatchAxes = 4;
inline constexpr int kMostLanes = 16;  // Of an interpreter's pack.

// Of a matrix: those of `Dtype`, and then that of indices.
inline constexpr const char* kDtypeNames[] = {"float32", "float64", "complex64", "complex128",
                                              "int32"};

// A result that holds sums over the batch has a row for each group of examples. A row starts as
// zeros, and what the group's examples write is added to it. With errors, the second half of a row
// gathers what rounding took from the first.
enum class Sums : Word { kNone = 0, kPlain = 1, kWithErrors = 2 };

namespace format {

#define JL_FIELDS(Name, ...)                           \
  static constexpr const char* kName = #Name;          \
  static constexpr const char* kFields = #__VA_ARGS__; \
  Word __VA_ARGS__

#define JL_RECORD(Name, ...)      \
  struct Name {                   \
    JL_FIELDS(Name, __VA_ARGS__); \
  }

// An instruction is its opcode, this record, and then what its comment lists after "Then".
#define JL_INSTRUCTION(opcode, Name, ...)   \
  struct Name {                             \
    static constexpr Word kOpcode = opcode; \
    JL_FIELDS(Name, __VA_ARGS__);           \
  }

// `group_size` is zero if no result holds sums.
JL_RECORD(Header, version, is_wide, cell_count, pack_cycles, group_size);
JL_RECORD(Buffer, number_bytes, size, sums);
JL_RECORD(Constant, low, high);

// A word names a cell by its index times kCellStep. `to` is the first of the adjacent cells that an
// instruction writes. The *step* is that of the enclosing loop, or zero.

// The cells first, first + distance, first + 2 × distance, and so on.
JL_RECORD(Walk, first, distance);
// Adjacent numbers of a buffer.
JL_RECORD(Run, offset, length);
// The place offset + stride × the int32 in the cell `index`.
JL_RECORD(Position, offset, index);
// A cell, and the position to which it goes. It is dropped if that is out of range.
JL_RECORD(Update, offset, index, cell);
// The first cells of two matrices.
JL_RECORD(Factors, a, b);

// Gives its results one after another. Then, for each result, a cell for each operand.
JL_INSTRUCTION(0, Map, function, count, to);
// Then a Walk for each operand.
JL_INSTRUCTION(1, StridedMap, function, count, to);
// Then, for each result, a cell for each term.
JL_INSTRUCTION(2, Sum, type, count, terms, to);
// Then, for each result, two cells for each term.
JL_INSTRUCTION(17, SumOfProducts, type, count, terms, to);
// The strides count entries. Then `count` Factors.
JL_INSTRUCTION(3, Product, dtype, count, rows, depth, columns, to, a_down, a_across, b_down,
               b_across);
// Then a cell for each number of each operand, and `to` for each result.
JL_INSTRUCTION(4, Kernel, kernel);
// The whole program, if its buffers are just those of one kernel for the whole batch.
JL_INSTRUCTION(16, OnBuffers, kernel);

// Moves the runs by stride × step. Then `runs` Runs.
JL_INSTRUCTION(5, Load, buffer, stride, to, runs);
// Likewise. Then `runs` Runs, and a cell for each of their numbers.
JL_INSTRUCTION(6, Store, buffer, stride, runs);
// Gives the Load or Store that follows another step: the int32 in a cell, kept within [0, last].
JL_INSTRUCTION(18, AtStep, cell, last);
// Reads from a buffer, where each example has positions of its own. Then `count` Positions.
JL_INSTRUCTION(8, Fetch, buffer, stride, count, to);
// The reverse. Then `count` Updates, which each example makes in order.
JL_INSTRUCTION(19, Deposit, buffer, stride, count, adds);

// Reads from `size` adjacent cells. Then `count` Positions.
JL_INSTRUCTION(7, Gather, type, first, size, stride, lanes_alike, count, to);
// The reverse. Then `count` Updates.
JL_INSTRUCTION(9, Scatter, type, first, size, stride, lanes_alike, count, adds);
// Copies the cell that each walk has reached at this step. Then `count` Walks.
JL_INSTRUCTION(10, Take, count, to);
// Copies to the cells from to + count × step on. Then `count` cells.
JL_INSTRUCTION(11, Put, count, to);

// True for the first example of the batch.
JL_INSTRUCTION(12, MarkFirst, to);
// Each example's index along a batch axis, as an int32.
JL_INSTRUCTION(20, ExampleIndex, axis, to);
// The step, as an int32.
JL_INSTRUCTION(21, StepIndex, to);

// `steps` is -1 if only a BreakUnless ends it. Then `length` words of instructions.
JL_INSTRUCTION(13, Loop, steps, counts_down, length);
// Ends the loop, unless the cell holds for some example of the pack.
JL_INSTRUCTION(14, BreakUnless, cell);
// Then `length` words of instructions, which run if the cell holds for some example.
JL_INSTRUCTION(15, If, cell, length);

// The attribute `code`, if a call has one, is the same program as machine code. `checksum` is the
// CRC-32 of the attribute `program`, and of all that follows the checksum here. Then the code,
// which runs at any address. It starts `entry` bytes in, and its cells have `cell_bytes` each.
JL_RECORD(CodeHeader, checksum, architecture, instruction_set, lanes, cell_bytes, entry);
// For a GPU, this comes between that header and the code, and `program` has no instructions. Each
// thread of the grid is a lane. If `workspace_cells` is not zero, one more result holds those.
JL_RECORD(Grid, blocks, block_threads, workspace_cells);

using Records = std::tuple<Header, Buffer, Constant, Walk, Run, Position, Update, Factors,
                           CodeHeader, Grid, Map, StridedMap, Sum, SumOfProducts, Product, Kernel,
                           OnBuffers, Load, Store, AtStep, Fetch, Deposit, Gather, Scatter, Take,
                           Put, MarkFirst, ExampleIndex, StepIndex, Loop, BreakUnless, If>;

#undef JL_INSTRUCTION
#undef JL_RECORD
#undef JL_FIELDS

}  // namespace format

// What machine code is for.
enum class Architecture : Word { kX86 = 1, kArm = 2, kCuda = 3, kRocm = 4 };

template <class Record>
inline constexpr int kWordsIn = sizeof(Record) / sizeof(Word);

}  // namespace jax_linalg::regions
