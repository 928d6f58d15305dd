// Checks a list of words, so that no interpreter need check anything.
#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "kernels/regions/outline.h"

namespace jax_linalg::regions {

struct MalformedProgram : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void Require(bool holds, const char* problem) {
  if (!holds) throw MalformedProgram(problem);
}

struct DecodedProgram {
  // `ops` are the kernels that it may call. Throws `MalformedProgram`.
  DecodedProgram(std::span<const Word> words, std::span<const Signature* const> ops);
  DecodedProgram(const DecodedProgram&) = delete;

  const std::vector<Word> words;
  Outline outline = {};  // It points into the words.
  double pack_cycles;
  const Word* buffer_words;
  std::vector<BufferType> buffers;
  int operand_count = 0;
  std::vector<KernelCall> kernels;
  std::optional<int> only_kernel;  // If that is all that the program calls, on its buffers.
  int nesting = 0;                 // Of its loops and branches.
  double most_steps = 1;           // Of its loops, multiplied where they nest. It may be infinite.
};

}  // namespace jax_linalg::regions
