"""Keeps an op with several valid results to one of them. See `ops.op.FreeChoice`."""

import math

from jax_linalg._plugin.platforms import Platform
from jax_linalg._routing import machines
from jax_linalg._routing.needs import needs_of
from jax_linalg.gpu import launch
from jax_linalg.ops import Op, Problem, Unsupported

# The largest matrices whose signs are settled. Beyond, no pack would fit in a cache.
_MOST_SETTLED_ENTRIES, _LONGEST_SETTLED_SIDE = 256**2, 2048


def has_free_choice(op: Op, problem: Problem) -> bool:
  choice = op.free_choice
  return choice is not None and (choice.only_with is None or bool(problem.flags[choice.only_with]))


def is_always_served(op: Op, problem: Problem, platform: Platform) -> bool:
  """Whether the op has a free choice, and the problem is within its limits."""
  if (choice := op.free_choice) is None:
    return False
  rows, columns = problem.shapes[0]
  cpu_order = choice.complex_order if problem.dtype.kind == "c" else choice.real_order
  order = cpu_order if platform.vendor == "cpu" else choice.gpu_order
  if rows * columns <= order**2 and max(rows, columns) <= max(order, choice.longest_side):
    return True
  if platform.vendor == "cpu" or choice.gpu_deciding_form is None:
    return False
  needs = needs_of(op, choice.gpu_deciding_form(problem), platform)
  return launch.fits_in_shared_memory(needs, machines.machine_of(platform))


def is_settled(op: Op, problem: Problem, platform: Platform) -> bool:
  """Whether the op's `settle` is applied to the results, whichever implementation gives them."""
  if not (op.free_choice and op.free_choice.settle and platform.vendor == "cpu"):
    return False
  (shape,) = problem.shapes
  is_in_reach = math.prod(shape) <= _MOST_SETTLED_ENTRIES and max(shape) <= _LONGEST_SETTLED_SIDE
  return (
    is_in_reach and has_free_choice(op, problem) and not is_always_served(op, problem, platform)
  )


def speed_decides(op: Op, problem: Problem, platform: Platform) -> bool:
  """Whether the kernel and stock JAX may each serve the problem."""
  if op.free_choice and is_settled(op, problem, platform):
    return not op.free_choice.stays_free(problem)
  return not has_free_choice(op, problem) and not is_always_served(op, problem, platform)


def check_limits(op: Op, problem: Problem, platform: Platform) -> None:
  """Raises `Unsupported` if the problem's result is to be stock JAX's choice."""
  may_serve = is_always_served(op, problem, platform) or speed_decides(op, problem, platform)
  if op.free_choice and not may_serve:
    what = op.free_choice.what
    raise Unsupported(f"too large to serve at every batch size, as stable {what} need")
