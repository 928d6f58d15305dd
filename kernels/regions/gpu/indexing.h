// The instructions that pick cells by a loop's step, or by data. They keep every position within
// its array.
#pragma once

#include "kernels/regions/gpu/transfers.h"

namespace jax_linalg::gpu {

template <class Cells>
JL_DEVICE const Word* Take(Team team, const Word* words, Cells cells, int step) {
  const Word n = words[0], to = words[1], *entries = words + 2;
  Spread(team, n, [&](int i) {
    cells.Set(to + i * kCellStep, cells.Get(entries[2 * i] + entries[2 * i + 1] * step));
  });
  return entries + 2 * n;
}

template <class Cells>
JL_DEVICE const Word* Put(Team team, const Word* words, Cells cells, int step) {
  const Word n = words[0], to = words[1], *table = words + 2;
  Spread(team, n, [&](int i) { cells.Set(to + (n * step + i) * kCellStep, cells.Get(table[i])); });
  return table + n;
}

// The position that an entry (offset, index cell) gives. A sound program has it in range already.
template <class Cells>
JL_DEVICE int PositionOf(const Word* entry, uint32_t stride, uint32_t size, Cells cells) {
  return Min(cells.template Read<uint32_t>(entry[1]) * stride + entry[0], size - 1);
}

template <class Cells>
JL_DEVICE const Word* Gather(Team team, const Word* words, Cells cells) {
  const Word source = words[1], size = words[2], stride = words[3], n = words[5], to = words[6];
  const Word* entries = words + 7;
  Spread(team, n, [&](int i) {
    const int position = PositionOf(entries + 2 * i, stride, size, cells);
    cells.Set(to + i * kCellStep, cells.Get(source + position * kCellStep));
  });
  return entries + 2 * n;
}

template <class Cells>
JL_DEVICE const Word* Fetch(Team team, const Word* words, Cells cells, const Buffer& buffer) {
  const Word stride = words[1], n = words[2], to = words[3], *entries = words + 4;
  Spread(team, n, [&](int i) {
    const int position = PositionOf(entries + 2 * i, stride, buffer.size, cells);
    cells.Set(to + i * kCellStep, buffer.Read<typename Cells::Bits>(position));
  });
  return entries + 2 * n;
}

// Updates may meet, so one thread makes them all, in order.
template <class Cells>
JL_DEVICE const Word* Scatter(Team team, const Word* words, Cells cells) {
  const Word type = words[0], target = words[1], size = words[2], stride = words[3];
  const bool adds = words[6];
  const Word *entry = words + 7, *const end = entry + 3 * words[5];
  constexpr Word kAdd = OperationNamed("add") * regions::kTypeCount;
  JL_NO_UNROLL for (; entry != end && team.rank() == 0; entry += 3) {
    const int64_t position = entry[0] + int64_t{stride} * cells.template Read<int32_t>(entry[1]);
    if (position < 0 || position >= size) continue;
    const Word cell = target + static_cast<Word>(position) * kCellStep;
    const auto old = cells.Get(cell), value = cells.Get(entry[2]);
    using Bits = typename Cells::Bits;
    const Bits sum =
        ApplyFunction<Bits, kAdd, kAdd + regions::kTypeCount>(kAdd + type, old, value, 0);
    cells.Set(cell, adds ? sum : value);
  }
  return end;
}

}  // namespace jax_linalg::gpu
