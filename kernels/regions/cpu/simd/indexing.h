// The instructions whose addresses depend on data. They keep every position within its array.
#pragma once

#include "kernels/regions/cpu/simd/examples.h"

namespace jax_linalg::JL_ISA {

// For each 32 bits of a cell. A sound program has them in range already; the limit guards others.
JL_INLINE Bits PlacesOf(format::Position position, uint32_t stride, Bits starts, uint32_t size,
                        Cells cells) {
  const Bits places =
      *cells.At(position.index) * stride + static_cast<uint32_t>(position.offset) + starts;
  return places < size - 1 ? places : Bits{} + (size - 1);
}

// The place of one lane's update. It may be out of range.
JL_INLINE int64_t PlaceOf(format::Update update, int64_t stride, int word, Cells cells) {
  return update.offset + stride * cells.At<int32_t>(update.index)[word];
}

// A vector of array[places], put together in registers.
template <class T, class Stored = T>
JL_INLINE NativeVector<T> Gathered(const Stored* array, Bits places) {
  NativeVector<T> x = {};
  JL_UNROLL for (int slot = 0; slot < kSlots<T>; ++slot) {
    x[slot] = array[places[slot * (sizeof(T) / 4)]];
  }
  return x;
}

template <class T>
JL_ROUTINE const Word* Gather(const Word* words, Cells cells) {
  const auto head = Read<format::Gather>(words);
  const format::Position* positions = ReadMany<format::Position>(words, head.count);
  const auto* source = cells.At<NativeVector<T>>(head.first);
  Bits slots;
  JL_UNROLL for (int i = 0; i < kSlots<uint32_t>; ++i) slots[i] = i / (sizeof(T) / 4);
  auto* to = cells.At<NativeVector<T>>(head.to);
  for (int i = 0; i < head.count; ++i) {
    const Bits places = PlacesOf(positions[i], head.stride, Bits{}, head.size, cells);
    to[i] = head.lanes_alike
                ? source[places[0]]
                : Gathered<T>(reinterpret_cast<const T*>(source), places * kSlots<T> + slots);
  }
  return words;
}

template <class T>
JL_ROUTINE const Word* Scatter(const Word* words, Cells cells) {
  const auto head = Read<format::Scatter>(words);
  const format::Update* updates = ReadMany<format::Update>(words, head.count);
  auto* target = cells.At<NativeVector<T>>(head.first);
  const auto change = [&](auto& old, auto value) { old = head.adds ? old + value : value; };
  for (int i = 0; i < head.count; ++i) {
    const format::Update update = updates[i];
    for (int slot = 0; slot < (head.lanes_alike ? 1 : kSlots<T>); ++slot) {
      const int64_t place = PlaceOf(update, head.stride, slot * (sizeof(T) / 4), cells);
      if (place < 0 || place >= head.size) continue;
      if (head.lanes_alike)
        change(target[place], cells.Read<T>(update.cell));
      else
        change(reinterpret_cast<T*>(target + place)[slot], cells.At<T>(update.cell)[slot]);
    }
  }
  return words;
}

// In `Fetch` and `Deposit`, T is float or double for any number of that size, and uint8_t for bool.

template <class T>
JL_ROUTINE const Word* Fetch(const Word* words, Cells cells, const Examples& examples,
                             const regions::BoundBuffer& type, const T* buffer) {
  const auto head = Read<format::Fetch>(words);
  const format::Position* positions = ReadMany<format::Position>(words, head.count);
  const auto starts = (Bits)examples.OffsetsIn(type);
  Bits* to = cells.At(head.to);
  for (int i = 0; i < head.count; ++i) {
    const Bits places = PlacesOf(positions[i], head.stride, starts, type.size, cells);
    if constexpr (sizeof(T) == 1)
      to[i] = (Bits)(Gathered<uint32_t>(buffer, places) != 0);
    else
      to[i] = (Bits)Gathered<T>(buffer, places);
  }
  return words;
}

// One example after another, so that a shared sum does not depend on the width of a pack.
template <class T>
JL_ROUTINE const Word* Deposit(const Word* words, Cells cells, const Examples& examples,
                               const regions::BoundBuffer& type, T* buffer) {
  const auto head = Read<format::Deposit>(words);
  const format::Update* updates = ReadMany<format::Update>(words, head.count);
  const Examples::PerSlot starts = examples.OffsetsIn(type);
  if (type.sums != regions::Sums::kNone) buffer = examples.RowIn(buffer, type);
  for (int lane = 0; lane < examples.count(); ++lane) {
    const int word = lane << examples.is_wide();
    for (int i = 0; i < head.count; ++i) {
      const int64_t place = PlaceOf(updates[i], head.stride, word, cells);
      if (place < 0 || place + starts[word] >= type.reachable) continue;
      const uint32_t* bits = cells.At<uint32_t>(updates[i].cell) + word;
      T& target = buffer[place + starts[word]];
      if constexpr (sizeof(T) == 1) {
        target = *bits != 0;
      } else {
        T value;
        __builtin_memcpy(&value, bits, sizeof(T));
        target = head.adds ? target + value : value;
      }
    }
  }
  return words;
}

}  // namespace jax_linalg::JL_ISA
