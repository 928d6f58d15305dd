#pragma once

#include "kernels/regions/reader.h"

namespace jax_linalg::regions {

// Checks that the instructions keep within the program's cells and buffers, and notes how deep and
// how long its loops are. Throws `MalformedProgram`.
void CheckCode(Reader code, DecodedProgram& decoded);

}  // namespace jax_linalg::regions
