"""Keeps an op with several valid results to one of them. See `ops.op.FreeChoice`."""

from jax_linalg._plugin.platforms import Platform
from jax_linalg.gpu import launch
from jax_linalg.ops import Op, Problem, Unsupported


def is_always_served(op: Op, problem: Problem, platform: Platform) -> bool:
  """Whether the op has a free choice, and the problem is within its limits."""
  if (choice := op.free_choice) is None:
    return False
  rows, columns = problem.shapes[0]
  if platform.vendor == "cpu":
    order = choice.complex_order if problem.dtype.kind == "c" else choice.real_order
    return rows * columns <= order**2 and max(rows, columns) <= choice.longest_side
  if max(rows, columns) <= choice.gpu_order:
    return True
  form = choice.gpu_deciding_form
  return form is not None and launch.fits_in_shared_memory(form(problem), platform)


def check_limits(op: Op, problem: Problem, platform: Platform) -> None:
  """Raises `Unsupported` if the problem's result is to be stock JAX's choice."""
  choice = op.free_choice
  if choice is None or (choice.only_with and not problem.flags[choice.only_with]):
    return
  if not is_always_served(op, problem, platform):
    raise Unsupported(f"too large to serve at every batch size, as stable {choice.what} need")
