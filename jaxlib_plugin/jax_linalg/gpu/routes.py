"""Where the vendors' libraries, which stock JAX calls, are expected to be faster."""

from jax_linalg._platforms import Platform
from jax_linalg.gpu.vendors import VENDORS
from jax_linalg.ops import Problem


def stock_is_faster(problem: Problem, platform: Platform) -> str | None:
  """The reason to leave a problem to stock JAX, if there is one."""
  limit = VENDORS[platform.vendor].row(problem.op).largest_order
  return "faster at this size" if max(problem.shapes[0]) > limit else None
