// The GPU's handler of jax_linalg_region.
//
// With the attributes `program` and `code`, it launches that code. See `Grid` in format.h.
//
// Otherwise it interprets. Its attributes are then `program`, and the `team_threads`,
// `block_threads` and `shared_bytes` of a `Preference`. A handler may not allocate or copy, so the
// program is also the last operand. If `shared_bytes` is zero, one more result is the scratch, with
// room for at least a block's teams.
//
// Of the programs of format.h, the interpreter refuses those that have `OnBuffers`, other kernels
// than `RegionOps`, or groups of more than one example. Threads share each instruction, so none may
// read a cell that it writes, unless that is for the same entry of a map.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/regions/format.h"

namespace jax_linalg::regions {

std::vector<std::string> KernelNames();

// The scratch of one example. Throws `MalformedProgram` if the handler would refuse the program.
size_t ScratchBytes(std::span<const Word> words);

// Applies a function to one example's operands, which are as in a wide program.
uint64_t EvaluateAsOnDevice(Word function, const uint64_t* operands);

}  // namespace jax_linalg::regions
