// An arena counts what it would hand out, and hands out no more than it has.

#include "kernels/ops/arena.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>

namespace jax_linalg::JL_ISA {
namespace {

constexpr size_t kFloatsTaken = 3 * 17 + 5;  // Rows of 16 are padded.

void TakeScratch(Arena& arena) {
  arena.NewMatrix<float>(3, 16);
  arena.NewColumns<float>(40, 40, /*used=*/false);
  arena.NewVector<float>(5);
}

bool FitsIn(size_t floats) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core_dump = {};
    setrlimit(RLIMIT_CORE, &no_core_dump);
    float memory[kFloatsTaken];
    Arena arena(memory, floats * sizeof(float));
    TakeScratch(arena);
    _exit(0);
  }
  int status = 0;
  const pid_t ended = waitpid(child, &status, 0);
  assert(ended == child);
  return status == 0;
}

}  // namespace
}  // namespace jax_linalg::JL_ISA

int main() {
  using namespace jax_linalg::JL_ISA;
  Arena counter;
  TakeScratch(counter);
  assert(counter.bytes() == kFloatsTaken * sizeof(float));
  assert(FitsIn(kFloatsTaken));
  assert(!FitsIn(kFloatsTaken - 1));
}
