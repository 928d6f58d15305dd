"""Chooses a call's launch shape, and where its scratch memory lies."""

import math
from collections.abc import Collection

from jax_linalg._plugin.platforms import Platform
from jax_linalg.gpu.vendors import VENDORS
from jax_linalg.ops import Problem, Unsupported, fft

_MOST_TEAM_THREADS = 256
_LARGEST_RADIX = 7


def attributes(problem: Problem, platform: Platform) -> dict[str, int]:
  """The integer attributes of kernels/gpu/handlers.h. Raises `Unsupported` if there is no room."""
  vendor = VENDORS[platform.vendor]
  if problem.op in fft.FFT.kernels:
    side, _ = fft.length_and_count(problem)
    if fft.largest_prime_factor(side) > _LARGEST_RADIX:
      raise Unsupported(f"no kernel for a prime factor above {_LARGEST_RADIX}")
  else:
    side = max(max(shape) for shape in problem.shapes)
  scratch = _scratch_bytes(problem)
  if scratch > vendor.shared_bytes:
    if problem.op not in ("svd", "eig", "hessenberg", "schur"):
      raise Unsupported("too large for shared memory")
    return {"workspace_bytes": scratch}

  row = vendor.row(problem.op)
  # The narrowest team that leaves room for enough threads, but no more threads than rows.
  wanted = math.ceil(_matrix_bytes(problem) / row.thread_bytes)
  wanted = min(max(wanted, vendor.idle_threads // problem.batch), side)
  if side <= row.solo_order:
    wanted = 1
  return {
    "team_threads": min(1 << (wanted - 1).bit_length(), _MOST_TEAM_THREADS),
    "block_threads": row.block_threads,
    "shared_bytes": vendor.shared_bytes,
  }


def fits_in_shared_memory(problem: Problem, platform: Platform) -> bool:
  return _scratch_bytes(problem) <= VENDORS[platform.vendor].shared_bytes


def _scratch_bytes(problem: Problem) -> int:
  """A bound on what an op of kernels/ops takes for one matrix, with padding."""
  side = max(max(shape, default=1) for shape in (*problem.shapes, *problem.results))
  if problem.op in fft.FFT.kernels:
    side, _ = fft.length_and_count(problem)
  return _matrix_bytes(problem, padding=1) + (4 * side + 96) * _element_bytes(problem)


def _element_bytes(problem: Problem) -> int:
  is_fft = problem.op in fft.FFT.kernels
  return max(problem.dtype.itemsize, problem.result_dtypes[0].itemsize * is_fft)


def _matrix_bytes(problem: Problem, padding: int = 0) -> int:
  """The bulk of an op's scratch memory."""
  first, shapes = problem.shapes[0], [*problem.shapes]
  if problem.op in fft.FFT.kernels:
    shapes = [(fft.length_and_count(problem)[0],)] * 2
  elif problem.op == "eig":
    # As if vectors were wanted, which must not decide whose order the values have.
    shapes = [first] * (4 if problem.dtype.kind == "c" else 10)
  elif problem.op in ("expm", "sqrtm"):
    shapes = [first] * (6 if problem.op == "expm" else 3)
  elif problem.op == "polar":  # Of the two sets of singular vectors, one is as large as u.
    shapes += [*problem.results, (min(first),) * 2]
  elif problem.op == "solve":
    shapes = [first, *problem.results]
  elif problem.op in ("qr", "schur"):  # R and T take the operand's place.
    shapes += [shape for shape in problem.results if len(shape) == 2][:-1]
  elif problem.op in ("eigh", "svd", "householder_product"):
    shapes += [shape for shape in problem.results if len(shape) == 2]
  return sum(math.prod(size + padding for size in shape) for shape in shapes) * _element_bytes(
    problem
  )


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
