// Reads a list of words that nobody has checked yet.
#pragma once

#include <cstring>
#include <string>

#include "kernels/regions/decode.h"

namespace jax_linalg::regions {

inline Word Within(Word word, int64_t least, int64_t most) {
  Require(least <= word && word <= most, "a number is out of range");
  return word;
}

// Each method throws `MalformedProgram` if the words run out, or one is out of range.
class Reader {
 public:
  Reader(const Word* begin, const Word* end) : next_(begin), end_(end) {}

  bool done() const { return next_ == end_; }
  const Word* position() const { return next_; }

  template <class Record>
  Record Next() {
    Record record;
    std::memcpy(&record, Take(kWordsIn<Record>).position(), sizeof(record));
    return record;
  }

  Word Any() { return Next<Word>(); }
  Word Within(int64_t least, int64_t most) { return regions::Within(Any(), least, most); }
  Word Count(int64_t most = kMostInInstruction) { return Within(0, most); }
  bool Flag() { return Within(0, 1); }

  std::string Name() {
    std::string name(Count(kLongestName), ' ');
    for (char& character : name) character = static_cast<char>(Within(1, 127));
    return name;
  }

  // The next words, as a reader of their own.
  Reader Take(int64_t count) {
    Require(0 <= count && count <= end_ - next_, "the program ends too early");
    next_ += count;
    return {next_ - count, next_};
  }

 private:
  static constexpr int kLongestName = 64;

  const Word *next_, *end_;
};

}  // namespace jax_linalg::regions
