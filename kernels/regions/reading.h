// How an interpreter reads the records of a program that has been checked.
#pragma once

#include "kernels/regions/format.h"

namespace jax_linalg::JL_ISA {

namespace format = regions::format;
using regions::Word;

// The next `count` records. It moves `words` past them.
template <class Record>
JL_INLINE const Record* ReadMany(const Word*& words, int count) {
  const auto* records = reinterpret_cast<const Record*>(words);
  words += count * regions::kWordsIn<Record>;
  return records;
}

template <class Record>
JL_INLINE Record Read(const Word*& words) {
  return *ReadMany<Record>(words, 1);
}

// The next record, without moving past it.
template <class Record>
JL_INLINE const Record& Peek(const Word* words) {
  return *ReadMany<Record>(words, 1);
}

}  // namespace jax_linalg::JL_ISA
