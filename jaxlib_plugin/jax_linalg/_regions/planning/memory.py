"""Keeps regions from taking much more memory than XLA would."""

import math
from collections.abc import Collection

from jax_linalg._jax.graphs import Value, walk
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.compile import Compiled
from jax_linalg._regions.rules import Kind

_FREE_BYTES = 48 << 20
_FEWEST_THREADS = 16  # That are allowed for, so that the usual machines get the same regions.


def takes_too_much(stretch: Stretch, compiled: Compiled, stored: Collection[Value]) -> bool:
  """Args:
  stored: the values that XLA would keep in memory too.
  """
  batch, target = stretch.batch, stretch.batch.axes.target
  threads = min(
    math.ceil(batch.count / compiled.lanes), max(target.machine.threads, _FEWEST_THREADS)
  )
  scratch = compiled.allocation.size * compiled.lanes * (8 if compiled.program.is_wide() else 4)
  extra = threads * scratch + sum(value.bytes for value in stretch.outputs if value not in stored)
  if extra <= _FREE_BYTES:
    return False
  # XLA needs all the results of one step at once, and the region can have that much instead.
  steps = (node for node in walk(stretch.nodes) if batch.axes.rules[node].kind is not Kind.VIEWS)
  largest = max((sum(x.bytes for x in node.values if x in stored) for node in steps), default=0)
  return extra > _FREE_BYTES + largest
