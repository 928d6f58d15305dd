"""Asks a kernel whether it accepts a problem, and what that takes."""

from jax_linalg._plugin import failure
from jax_linalg._plugin.platforms import Platform
from jax_linalg.ops import Needs, Op, Problem, Unsupported

_LAPACK_STATUS = ("int32", ())  # An old JAX may return one, which no kernel computes.


def needs_of(op: Op, problem: Problem, platform: Platform) -> Needs:
  """Raises `Unsupported` if the problem is beyond the kernel's limits."""
  operands = [(problem.dtype.name, shape) for shape in problem.shapes]
  types = zip((dtype.name for dtype in problem.result_dtypes), problem.results, strict=True)
  results = [result for result in types if result != _LAPACK_STATUS]
  module = platform.modules[problem.target]
  try:
    return Needs(**module.needs(problem.target, operands, results, dict(problem.flags)))
  except ValueError as refusal:
    failure.reraise_interruption(refusal)
    raise Unsupported(op.refusal) from refusal
