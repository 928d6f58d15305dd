"""Chooses between an op's two GPU kernels. See `ops.op.SecondBody`."""

import dataclasses

from jax_linalg._plugin import failure
from jax_linalg._plugin.platforms import Platform
from jax_linalg._routing import machines
from jax_linalg._routing.needs import needs_of
from jax_linalg._routing.table import Launch
from jax_linalg.gpu import launch as gpu_launch
from jax_linalg.ops import Op, Problem, Unsupported


def for_second_body(op: Op, problem: Problem, platform: Platform) -> Problem | None:
  """The problem as a call of the op's second body, if there is one that can serve it."""
  if op.second_body is None:
    return None
  second = dataclasses.replace(problem, op=op.second_body.kernel)
  if second.target not in platform.targets:
    return None
  try:
    needs = needs_of(op, second, platform)
  except Unsupported as refusal:
    failure.reraise_interruption(refusal)
    return None
  fits = gpu_launch.fits_in_shared_memory(needs, machines.machine_of(platform))
  return second if fits or needs.takes_workspace else None


def chosen(
  op: Op, problem: Problem, launch: Launch, platform: Platform, *, force_second: bool = False
) -> Problem:
  """The problem as a call of the body that is to serve it, which never depends on the batch."""
  if op.second_body is None:
    return problem
  is_large = max(problem.shapes[0]) > op.second_body.always_beyond
  if is_large or launch.body == 2 or force_second:
    return for_second_body(op, problem, platform) or problem
  return problem
