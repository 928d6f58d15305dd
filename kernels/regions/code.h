// The attribute `code` of a region's call. See `CodeHeader` in format.h.
#pragma once

#include <span>

#include "kernels/regions/format.h"

namespace jax_linalg::regions {

struct Code {
  format::CodeHeader header;
  std::span<const std::byte> bytes;
};

// Throws `MalformedProgram` if the code or its program is not as it was written.
Code CheckedCode(std::span<const Word> program, std::span<const Word> code);

}  // namespace jax_linalg::regions
