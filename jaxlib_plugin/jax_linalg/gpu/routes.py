"""Where the vendors' libraries, which stock JAX calls, are expected to be faster."""

from jax_linalg._plugin.platforms import Platform
from jax_linalg.gpu import launch
from jax_linalg.gpu.vendors import VENDORS
from jax_linalg.ops import Problem, fft


def stock_is_faster(problem: Problem, platform: Platform) -> str | None:
  """The reason to leave a problem to stock JAX, if there is one."""
  row = VENDORS[platform.vendor].row(problem.op)
  is_fft = problem.op in fft.FFT.kernels
  size, batch = fft.length_and_count(problem) if is_fft else (max(problem.shapes[0]), problem.batch)
  if size > row.largest_order:
    return "faster at this size"
  if not launch.fits_in_shared_memory(problem, platform):
    return "too large for shared memory"
  return "faster at this batch" if batch < row.least_batch else None
