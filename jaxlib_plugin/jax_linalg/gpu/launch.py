"""Chooses a call's launch shape, and where its scratch memory lies."""

import math
from collections.abc import Collection

from jax_linalg._plugin.platforms import Platform
from jax_linalg.ops import Machine, Needs, Unsupported, Workload

NO_ROOM = "too large for shared memory"
_MOST_TEAM_THREADS = 256
IDLE_THREADS = 1 << 14  # A batch that would use fewer gets wider teams, to finish sooner.


def attributes(
  workload: Workload, needs: Needs, machine: Machine, thread_bytes: int, block_threads: int
) -> dict[str, int]:
  """The integer attributes of kernels/gpu/handlers.h. They change no bit of a result.

  Raises `Unsupported` if there is no room.
  """
  if not fits_in_shared_memory(needs, machine):
    if not needs.takes_workspace:
      raise Unsupported(NO_ROOM)
    return {"workspace_bytes": needs.scratch_bytes}
  return {
    "team_threads": min(team_threads(workload, needs, thread_bytes), _MOST_TEAM_THREADS),
    "block_threads": block_threads,
    "shared_bytes": machine.shared_bytes,
  }


def team_threads(workload: Workload, needs: Needs, thread_bytes: int) -> int:
  """How many threads share a matrix: a power of two, with one for each `thread_bytes` of scratch.

  A small batch gets more, but never more than the matrix can keep busy.
  """
  if needs.in_registers:
    return 1
  wanted = max(math.ceil(needs.scratch_bytes / thread_bytes), IDLE_THREADS // workload.count, 1)
  return 1 << (min(wanted, workload.widest_team) - 1).bit_length()


def fits_in_shared_memory(needs: Needs, machine: Machine) -> bool:
  return needs.scratch_bytes <= machine.shared_bytes


def check_architectures(present: Collection[str], platform: Platform) -> None:
  """Raises `Unsupported` unless the kernels run on each of these compute capabilities."""
  built = platform.instruction_set.split()
  for capability in present:
    if platform.vendor == "cuda":  # The driver compiles our PTX for any later one.
      runs = int(capability.replace(".", "")) >= int(built[0].removeprefix("sm_"))
    else:
      runs = capability.partition(":")[0] in built
    if not runs:
      raise Unsupported(f"{platform.package} is built for {', '.join(built)}, not {capability}")
