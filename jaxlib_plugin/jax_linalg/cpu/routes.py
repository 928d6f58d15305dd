"""Where stock JAX is faster on CPU. `build/run bench --routes` checks these against a machine."""

import math
import os
from collections.abc import Callable

from jax_linalg._plugin.platforms import Platform
from jax_linalg.ops import Problem, fft, matmul

# A pack takes as long as stock JAX does for `base + order / step` float32 matrices.
_PACK_COST = {
  "cholesky": (0.95, 60),
  "triangular_solve": (2, 60),
  "lu": (0.8, 60),
  "qr": (0.4, 60),
  "geqrf": (0.7, 60),
  "householder_product": (0.7, 60),
  "ormqr": (0.7, 60),
  "tridiagonal_solve": (1.1, math.inf),
  "tridiagonal": (0.6, 50),
  "hessenberg": (0.6, 20),
  "eigh": (0.3, 80),
  "svd": (0.3, 60),
  "solve": (0.8, 60),
  "det": (0.8, 60),
  "expm": (0.2, 50),
  "sqrtm": (0.3, 40),
  "polar": (0.1, 60),
}
_REAL_STEP = {"triangular_solve": 20, "expm": 16}  # Here stock's real BLAS is near its peak.
_SPILLED_BYTES_PER_MATRIX = 640_000  # It takes one more for this much that leaves the cache.

_LARGEST_RADIX = 61
_LONGEST_PACKED_FFT = 1024


def stock_is_faster(problem: Problem, platform: Platform) -> str | None:
  """The reason to leave a problem to stock JAX, if there is one."""
  wins = _SPECIAL_CASES.get(problem.op, _packs_win)
  return None if wins(problem, platform) else "faster at this size and batch"


def _packs_win(problem: Problem, platform: Platform) -> bool:
  parts = 2 if problem.dtype.kind == "c" else 1
  scalar_bytes = problem.dtype.itemsize // parts
  base, step = _PACK_COST[problem.op]
  if parts == 1:
    step = _REAL_STEP.get(problem.op, step)
  order = min(min(shape) for shape in problem.shapes if len(shape) == 2)
  if problem.op == "solve":  # Factoring costs the same for any number of right-hand sides.
    order = problem.shapes[0][0]
  pack_bytes = max(map(math.prod, problem.shapes)) * parts * platform.vector_bytes
  cost = base + parts * order / step + pack_bytes / _SPILLED_BYTES_PER_MATRIX
  if len(first := problem.shapes[0]) == 2:
    # LAPACK fills its own vectors from a long column.
    aspect = max(first) / min(first) if problem.op in ("svd", "polar") else first[0] / first[1]
    cost += 0.8 * math.log2(max(aspect / 2, 1))
  if scalar_bytes == 8:
    cost = base + 0.75 * (cost - base)  # A pack takes as long, and stock longer.
  packs = math.ceil(problem.batch * scalar_bytes / platform.vector_bytes)
  return problem.batch >= packs * cost


def _permutation_wins(problem: Problem, platform: Platform) -> bool:
  return problem.batch * problem.shapes[0][0] >= 48  # XLA unrolls a few exchanges.


def _triangular_solve_wins(problem: Problem, platform: Platform) -> bool:
  # Copying a pack that leaves the cache costs more than a few solves, until threads share it.
  spills = math.prod(problem.shapes[0]) * platform.vector_bytes > 400_000
  is_few = problem.batch * problem.dtype.itemsize < 4 * platform.vector_bytes
  return not (spills and is_few) and _packs_win(problem, platform)


def _tridiagonal_solve_wins(problem: Problem, platform: Platform) -> bool:
  unknowns = problem.batch * math.prod(problem.shapes[-1])
  return unknowns >= 48 and _packs_win(problem, platform)  # It has five buffers to interleave.


def _fft_wins(problem: Problem, platform: Platform) -> bool:
  length, count = fft.length_and_count(problem)
  spectrum = problem.result_dtypes[0] if problem.op == "rfft" else problem.dtype
  lanes = 2 * platform.vector_bytes // spectrum.itemsize
  points = length // 2 if problem.op in ("rfft", "irfft") else length
  is_rough = fft.largest_prime_factor(length) > _LARGEST_RADIX
  if platform.vector_bytes == 16 and os.uname().machine == "x86_64":
    return count * length <= 256  # Stock's vectors are as wide, so we save only its overhead.
  if lanes == 4 and count > lanes and problem.op != "irfft":
    if length > 256:  # Smooth ones are level with stock until they leave the cache.
      return length <= _LONGEST_PACKED_FFT and (is_rough or count * length >= 2**17)
    if is_rough:
      return problem.op == "rfft"
  if problem.op == "fft" and length % (64 * 16 // spectrum.itemsize * 2) == 0:
    return length * spectrum.itemsize <= 2**16  # Even one of these fills the lanes.
  packs = math.ceil(count / lanes)
  if is_rough:
    return length <= _LONGEST_PACKED_FFT and count >= packs * (1.5 + points / 400)
  return points <= _LONGEST_PACKED_FFT and count >= packs * (0.7 + points / 200)


def _matmul_wins(problem: Problem, platform: Platform) -> bool:
  rows, depth, columns = matmul.sizes(problem)
  longest = max(rows, depth, columns)
  share_of_lanes = platform.vector_bytes / 64
  if problem.dtype.kind == "c":  # XLA is slow at every small size.
    return longest <= 8 + 16 * share_of_lanes and problem.batch >= max(2, longest - 4)
  return longest <= 8 + 4 * share_of_lanes and problem.batch >= (2 if longest < 8 else 16)


_SPECIAL_CASES: dict[str, Callable[[Problem, Platform], bool]] = {
  "lu_pivots_to_permutation": _permutation_wins,
  "matmul": _matmul_wins,
  "triangular_solve": _triangular_solve_wins,
  "tridiagonal_solve": _tridiagonal_solve_wins,
  **dict.fromkeys(fft.FFT.kernels, _fft_wins),
}
