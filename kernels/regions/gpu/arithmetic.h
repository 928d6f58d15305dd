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
  const auto head = Read<format::Map>(words);  // A strided map has the same fields.
  const Word function = head.function, n = head.count, to = head.to;
  const int arity = OperandCount(function);
  const Word* cell_table = words;
  const format::Walk* walks = ReadMany<format::Walk>(words, is_strided ? arity : 0);
  JL_NO_UNROLL for (int i = team.rank(); i < n; i += team.size()) {
    const auto operand = [&](int k) -> typename Cells::Bits {
      if (k >= arity) return 0;
      return cells.Get(is_strided ? walks[k].first + i * walks[k].distance
                                  : cell_table[i * arity + k]);
    };
    cells.Set(to + i * kCellStep, ApplyFunction(function, operand(0), operand(1), operand(2)));
  }
  return is_strided ? words : cell_table + n * arity;
}

// With two factors, each term is the product of two cells.
template <class Cells>
JL_DEVICE const Word* Sum(Team team, const Word* words, Cells cells, int factors) {
  const auto head = Read<format::Sum>(words);  // A sum of products has the same fields.
  const Word terms = head.terms;
  const Word* table = ReadMany<Word>(words, head.count * terms * factors);
  const auto add_up = [&]<class T>() {
    Spread(team, head.count, [&](int i) {
      T even = 0, odd = -T(0);  // Two chains, as on the CPU and in generated code.
      for (int k = 0; k < terms; ++k) {
        const Word* term = table + (i * terms + k) * factors;
        const T y = factors == 2 ? cells.template Read<T>(term[1]) : T(1);
        const T sum = MulAdd(cells.template Read<T>(*term), y, even);
        even = odd;
        odd = sum;
      }
      cells.Write(head.to + i * kCellStep, even + odd);
    });
  };
  if (head.type == static_cast<Word>(regions::Type::kF32))
    add_up.template operator()<float>();
  else if constexpr (Cells::kMayBeWide)
    add_up.template operator()<double>();
  return words;
}

// A thread takes a row of the result, a few columns at a time.
template <class Cells>
JL_DEVICE const Word* MultiplyMatrices(Team team, const Word* words, Cells cells) {
  const auto head = Read<format::Product>(words);
  const Word count = head.count, rows = head.rows, depth = head.depth, columns = head.columns;
  const format::Factors* starts = ReadMany<format::Factors>(words, count);
  WithElement<Cells>(static_cast<Dtype>(head.dtype), [&]<class Element>() {
    constexpr int kEntry = kCellsInEntry<Element> * kCellStep;
    const Word a_down = head.a_down * kEntry, a_across = head.a_across * kEntry;
    const Word b_down = head.b_down * kEntry, b_across = head.b_across * kEntry;
    const auto read = [&](Word cell) {
      return cells.template ReadEntry<Element>(cell, cell + kCellStep);
    };
    Spread(team, count * rows, [&](int line) {
      const int matrix = count == 1 ? 0 : line / rows;
      const Word a = starts[matrix].a + (line - matrix * rows) * a_down;
      const Word b = starts[matrix].b;
      ForEachBlock<kPanel<Team, Element>>(0, columns, [&](int column, auto width) {
        auto sums = Tile<Element, 1, width>::Zero();
        for (int k = 0; k < depth; ++k) {
          const Element x = read(a + k * a_across);
          sums.ForEachIndex([&](int, int j) {
            sums(0, j) = MulAdd(x, read(b + k * b_down + (column + j) * b_across), sums(0, j));
          });
        }
        sums.ForEachIndex([&](int, int j) {
          cells.WriteEntry(head.to + (line * columns + column + j) * kEntry, sums(0, j));
        });
      });
    });
  });
  return words;
}

}  // namespace jax_linalg::gpu
