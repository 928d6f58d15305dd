// The instructions that compute: maps, sums and products. Like all others, each takes the words
// after its opcode, and returns those of the next instruction.
#pragma once

#include "kernels/algorithms/tile.h"
#include "kernels/regions/gpu/cells.h"

namespace jax_linalg::gpu {

// The arities as digits in base four, since a table would cost a trip to memory.
JL_DEVICE int OperandCount(Word function) {
  constexpr auto kDigits = [] {
    struct {
      uint64_t in[3] = {};
    } digits;
    for (int i = 0; const regions::Operation& operation : regions::kOperations) {
      digits.in[i / 32] |= static_cast<uint64_t>(operation.arity) << i % 32 * 2;
      ++i;
    }
    return digits;
  }();
  const unsigned i = static_cast<unsigned>(function) / regions::kTypeCount;
  constexpr uint64_t kLow = kDigits.in[0], kMiddle = kDigits.in[1], kHigh = kDigits.in[2];
  return (i < 32 ? kLow : i < 64 ? kMiddle : kHigh) >> i % 32 * 2 & 3;
}

template <class Cells>
JL_DEVICE const Word* Map(Team team, const Word* words, Cells cells, bool is_strided) {
  const Word function = words[0], n = words[1], to = words[2];
  const int arity = OperandCount(function);
  const Word* operands = words + 3;
  JL_NO_UNROLL for (int i = team.rank(); i < n; i += team.size()) {
    const auto operand = [&](int k) -> typename Cells::Bits {
      if (k >= arity) return 0;
      return cells.Get(is_strided ? operands[2 * k] + i * operands[2 * k + 1]
                                  : operands[i * arity + k]);
    };
    cells.Set(to + i * kCellStep, ApplyFunction(function, operand(0), operand(1), operand(2)));
  }
  return operands + (is_strided ? 2 : n) * arity;
}

// With two factors, each term is the product of two cells.
template <class Cells>
JL_DEVICE const Word* Sum(Team team, const Word* words, Cells cells, int factors) {
  const Word n = words[1], terms = words[2], to = words[3];
  const Word* table = words + 4;
  const auto add_up = [&]<class T>() {
    Spread(team, n, [&](int i) {
      const Word* term = table + i * terms * factors;
      T sum = 0;
      for (int k = 0; k < terms; ++k, term += factors) {
        const T y = factors == 2 ? cells.template Read<T>(term[1]) : T(1);
        sum = MulAdd(cells.template Read<T>(term[0]), y, sum);
      }
      cells.Write(to + i * kCellStep, sum);
    });
  };
  if (words[0] == static_cast<Word>(regions::Type::kF32))
    add_up.template operator()<float>();
  else if constexpr (Cells::kMayBeWide)
    add_up.template operator()<double>();
  return table + n * terms * factors;
}

// A thread takes a row of the result, a few columns at a time.
template <class Cells>
JL_DEVICE const Word* MultiplyMatrices(Team team, const Word* words, Cells cells) {
  const Word count = words[1], rows = words[2], depth = words[3], columns = words[4], to = words[5];
  const Word* starts = words + 10;
  WithElement<Cells>(static_cast<Dtype>(words[0]), [&]<class Element>() {
    constexpr int kEntry = kCellsInEntry<Element> * kCellStep;
    const Word a_down = words[6] * kEntry, a_across = words[7] * kEntry;
    const Word b_down = words[8] * kEntry, b_across = words[9] * kEntry;
    const auto read = [&](Word cell) {
      return cells.template ReadEntry<Element>(cell, cell + kCellStep);
    };
    Spread(team, count * rows, [&](int line) {
      const int matrix = count == 1 ? 0 : line / rows;
      const Word a = starts[2 * matrix] + (line - matrix * rows) * a_down;
      const Word b = starts[2 * matrix + 1];
      ForEachBlock<kPanel<Team, Element>>(0, columns, [&](int column, auto width) {
        auto sums = Tile<Element, 1, width>::Zero();
        for (int k = 0; k < depth; ++k) {
          const Element x = read(a + k * a_across);
          sums.ForEachIndex([&](int, int j) {
            sums(0, j) = MulAdd(x, read(b + k * b_down + (column + j) * b_across), sums(0, j));
          });
        }
        sums.ForEachIndex([&](int, int j) {
          cells.WriteEntry(to + (line * columns + column + j) * kEntry, sums(0, j));
        });
      });
    });
  });
  return starts + 2 * count;
}

}  // namespace jax_linalg::gpu
