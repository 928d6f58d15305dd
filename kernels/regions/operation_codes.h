// The numbers by which a program names types and operations. Executables get stored, so a number
// keeps its meaning for good.
#pragma once

#include <cstdint>
#include <iterator>
#include <string_view>

namespace jax_linalg::regions {

using Word = int32_t;

// Of a cell.
enum class Type : Word { kF32 = 0, kF64 = 1, kI32 = 2, kI64 = 3, kU32 = 4, kU64 = 5 };
inline constexpr const char* kTypeNames[] = {"float32", "float64", "int32",
                                             "int64",   "uint32",  "uint64"};
inline constexpr int kTypeCount = std::size(kTypeNames);

// What a map computes. A *function* is an operation's code times kTypeCount, plus the type of its
// operands.
struct Operation {
  enum Types { kReals = 0b000011, kIntegers = 0b111100, kSigned = 0b001111, kAll = 0b111111 };
  int code;
  const char* name;
  int arity;
  Types types = kReals;
};

inline constexpr Operation kOperations[] = {
    {0, "copy", 1, Operation::kAll},
    {1, "select", 3, Operation::kAll},
    {2, "add", 2, Operation::kAll},
    {3, "subtract", 2, Operation::kAll},
    {4, "multiply", 2, Operation::kAll},
    {5, "divide", 2, Operation::kAll},
    {6, "remainder", 2, Operation::kAll},
    {7, "negate", 1, Operation::kAll},
    {8, "abs", 1, Operation::kSigned},
    {9, "max", 2, Operation::kAll},
    {10, "min", 2, Operation::kAll},
    {11, "equal", 2, Operation::kAll},
    {12, "less", 2, Operation::kAll},
    {13, "less_equal", 2, Operation::kAll},
    {14, "and", 2, Operation::kIntegers},
    {15, "or", 2, Operation::kIntegers},
    {16, "xor", 2, Operation::kIntegers},
    {17, "not", 1, Operation::kIntegers},
    {18, "shift_left", 2, Operation::kIntegers},
    {19, "shift_right_logical", 2, Operation::kIntegers},
    {20, "shift_right_arithmetic", 2, Operation::kIntegers},
    {21, "to_float32", 1, Operation::kAll},
    {22, "to_float64", 1, Operation::kAll},
    {23, "to_int32", 1, Operation::kAll},
    {24, "to_int64", 1, Operation::kAll},
    {25, "to_uint32", 1, Operation::kAll},
    {26, "to_uint64", 1, Operation::kAll},
    {27, "floor", 1},
    {28, "round_to_even", 1},
    {29, "sqrt", 1},
    {30, "hypot", 2},
    {31, "exp", 1},
    {32, "expm1", 1},
    {33, "log", 1},
    {34, "log1p", 1},
    {35, "sin", 1},
    {36, "cos", 1},
    {37, "tanh", 1},
    {38, "pow", 2},
    {39, "atan2", 2},
    {40, "tan", 1},
    {41, "asin", 1},
    {42, "acos", 1},
    {43, "atan", 1},
    {44, "sinh", 1},
    {45, "cosh", 1},
    {46, "asinh", 1},
    {47, "acosh", 1},
    {48, "atanh", 1},
    {49, "exp2", 1},
    {50, "log2", 1},
    {51, "cbrt", 1},
    {52, "erf", 1},
    {53, "erfc", 1},
    // The parts of a function of x + i y.
    {54, "sqrt_real", 2},
    {55, "sqrt_imag", 2},
    {56, "log_real", 2},
    {57, "log_imag", 2},
    {58, "sin_real", 2},
    {59, "sin_imag", 2},
    {60, "cos_real", 2},
    {61, "cos_imag", 2},
    {62, "tanh_real", 2},
    {63, "tanh_imag", 2},
    // x y + z, x y - z and z - x y, rounded once if the processor can.
    {64, "multiply_add", 3},
    {65, "multiply_subtract", 3},
    {66, "subtract_product", 3},
    {67, "erf_inv", 1},
    {68, "lgamma", 1},
    {69, "digamma", 1},
};
inline constexpr int kFunctionCount = std::size(kOperations) * kTypeCount;

consteval bool OperationsStandAtTheirCodes() {
  for (int place = 0; const Operation& operation : kOperations) {
    if (operation.code != place++) return false;
  }
  return true;
}
static_assert(OperationsStandAtTheirCodes());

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
