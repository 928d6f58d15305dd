// The instructions that pick cells by a loop's step, or by data. They keep every position within
// its array.
#pragma once

#include "kernels/regions/gpu/transfers.h"

namespace jax_linalg::gpu {

template <class Cells>
JL_DEVICE const Word* Take(Team team, const Word* words, Cells cells, int step) {
  const auto head = Read<format::Take>(words);
  const format::Walk* walks = ReadMany<format::Walk>(words, head.count);
  Spread(team, head.count, [&](int i) {
    cells.Set(head.to + i * kCellStep, cells.Get(walks[i].first + walks[i].distance * step));
  });
  return words;
}

template <class Cells>
JL_DEVICE const Word* Put(Team team, const Word* words, Cells cells, int step) {
  const auto head = Read<format::Put>(words);
  const Word* sources = ReadMany<Word>(words, head.count);
  Spread(team, head.count, [&](int i) {
    cells.Set(head.to + (head.count * step + i) * kCellStep, cells.Get(sources[i]));
  });
  return words;
}

// A sound program has it in range already.
template <class Cells>
JL_DEVICE int PlaceOf(format::Position position, uint32_t stride, uint32_t start, uint32_t size,
                      Cells cells) {
  const uint32_t index = cells.template Read<uint32_t>(position.index);
  return Min(index * stride + position.offset + start, size - 1);
}

// It may be out of range.
template <class Cells>
JL_DEVICE int64_t PlaceOf(format::Update update, int64_t stride, Cells cells) {
  return update.offset + stride * cells.template Read<int32_t>(update.index);
}

template <class Cells>
JL_DEVICE const Word* Gather(Team team, const Word* words, Cells cells) {
  const auto head = Read<format::Gather>(words);
  const format::Position* positions = ReadMany<format::Position>(words, head.count);
  Spread(team, head.count, [&](int i) {
    const int place = PlaceOf(positions[i], head.stride, 0, head.size, cells);
    cells.Set(head.to + i * kCellStep, cells.Get(head.first + place * kCellStep));
  });
  return words;
}

template <class Cells>
JL_DEVICE const Word* Fetch(Team team, const Word* words, Cells cells, const Example& example) {
  const auto head = Read<format::Fetch>(words);
  const format::Position* positions = ReadMany<format::Position>(words, head.count);
  const Buffer buffer = example.BufferWith(head.buffer);
  Spread(team, head.count, [&](int i) {
    const int place = PlaceOf(positions[i], head.stride, buffer.offset, buffer.size, cells);
    cells.Set(head.to + i * kCellStep, buffer.Read<typename Cells::Bits>(place));
  });
  return words;
}

// Updates may meet, so in `Scatter` and `Deposit` one thread makes them all, in order.

template <class Cells>
JL_DEVICE const Word* Scatter(Team team, const Word* words, Cells cells) {
  const auto head = Read<format::Scatter>(words);
  const format::Update* updates = ReadMany<format::Update>(words, head.count);
  constexpr Word kAdd = OperationNamed("add") * regions::kTypeCount;
  JL_NO_UNROLL for (int i = 0; i < head.count && team.rank() == 0; ++i) {
    const int64_t place = PlaceOf(updates[i], head.stride, cells);
    if (place < 0 || place >= head.size) continue;
    const Word cell = head.first + static_cast<Word>(place) * kCellStep;
    const auto old = cells.Get(cell), value = cells.Get(updates[i].cell);
    using Bits = typename Cells::Bits;
    const Bits sum =
        ApplyFunction<Bits, kAdd, kAdd + regions::kTypeCount>(kAdd + head.type, old, value, 0);
    cells.Set(cell, head.adds ? sum : value);
  }
  return words;
}

template <class Cells>
JL_DEVICE const Word* Deposit(Team team, const Word* words, Cells cells, const Example& example) {
  const auto head = Read<format::Deposit>(words);
  const format::Update* updates = ReadMany<format::Update>(words, head.count);
  const Buffer buffer = example.BufferWith(head.buffer);
  JL_NO_UNROLL for (int i = 0; i < head.count && team.rank() == 0 && buffer.may_write; ++i) {
    const int64_t place = PlaceOf(updates[i], head.stride, cells);
    if (place < 0 || place + buffer.offset >= buffer.end) continue;
    const Word index = buffer.offset + static_cast<Word>(place);
    if (head.adds)
      buffer.Add(index, cells.Get(updates[i].cell));
    else
      buffer.Write(index, cells.Get(updates[i].cell));
  }
  return words;
}

}  // namespace jax_linalg::gpu
