"""Chooses a call's launch shape, and where its scratch memory lies."""

import math
from collections.abc import Collection

from jax_linalg._platforms import Platform
from jax_linalg.gpu.vendors import VENDORS
from jax_linalg.ops import Problem, Unsupported

_MOST_TEAM_THREADS = 256
_ANY_SIZE = ("hessenberg", "schur")  # Stock JAX has neither on a GPU.


def attributes(problem: Problem, platform: Platform) -> dict[str, int]:
  """The integer attributes of kernels/gpu/handlers.h. Raises `Unsupported` if there is no room."""
  vendor = VENDORS[platform.vendor]
  row, scratch = vendor.row(problem.op), _scratch_bytes(problem)
  if scratch > vendor.shared_bytes:
    if problem.op not in _ANY_SIZE:
      raise Unsupported("too large for shared memory")
    return {"workspace_bytes": scratch}

  side = max(max(shape) for shape in problem.shapes)
  # Reflecting a tall matrix has work for each column only.
  if problem.op == "svd":
    side = min(side, 4 * min(problem.shapes[0]))
  wanted = 1 if side <= row.solo_order else math.ceil(side / row.rows_per_thread)
  return {
    "team_threads": min(1 << (wanted - 1).bit_length(), _MOST_TEAM_THREADS),
    "block_threads": row.block_threads,
    "shared_bytes": vendor.shared_bytes,
  }


def _scratch_bytes(problem: Problem) -> int:
  """A bound on what an op of kernels/ops takes for one matrix, with padding."""
  shapes, itemsize = [*problem.shapes, *problem.results], problem.dtype.itemsize
  side = max(max(shape, default=1) for shape in shapes)
  if problem.op == "eig":
    # As if vectors were wanted, which must not decide whose order the values have.
    shapes = [(side, side)] * (4 if problem.dtype.kind == "c" else 10)
  elif problem.op == "eigh":
    shapes = [(side, side)] * 2
  entries = sum(math.prod(size + 1 for size in shape) for shape in shapes)
  return (entries + 4 * side + 64) * itemsize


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
