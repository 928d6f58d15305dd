"""Which axes are worth trying as the batch."""

import collections
from collections.abc import Iterable

from jax_linalg._jax.graphs import Node
from jax_linalg._regions import format
from jax_linalg._regions.analysis.axes import Axes, AxisClass
from jax_linalg._regions.costs.judges import Judge

Classes = tuple[AxisClass, ...]

_MOST_FOR_A_LOOP = 3
_LEAST_SHARE_OF_BEST = 0.6


def nominations(node: Node, axes: Axes, judge: Judge) -> Iterable[Classes]:
  """A few choices of the batch under which the node might be held."""
  if node not in axes.rules:
    return ()
  if not node.bodies:
    return _by_shape(node, axes)
  passing = {frozenset(axes.of(value)) for value in node.values}
  weights: dict[Classes, float] = collections.defaultdict(float)
  for inner in node.walk():
    if inner in axes.rules and not inner.bodies:
      for classes in _by_shape(inner, axes):
        weights[classes] += judge.time_in_xla(inner) + 1e-3
  by_weight = sorted(weights, key=weights.__getitem__, reverse=True)
  best = [x for x in by_weight if any(classes.issuperset(x) for classes in passing)][
    :_MOST_FOR_A_LOOP
  ]
  return [x for x in best if weights[x] >= _LEAST_SHARE_OF_BEST * weights[best[0]]]


def _by_shape(node: Node, axes: Axes) -> Iterable[Classes]:
  """The first and the longest axis of its largest array, and several leading axes together."""
  # What an array has beyond the entries that are picked from it does not count.
  first = axes.rules[node].in_xla in ("gather", "scatter")
  value, labels = max(
    list(zip(node.values, axes.labels[node], strict=True))[first:], key=lambda x: x[0].size
  )
  labelled = (one for one, label in zip(axes.of(value), labels, strict=True) if label is not None)
  kept = list(dict.fromkeys(one for one in labelled if one is not None))
  if not kept:
    return ()
  longest = max(kept, key=axes.sizes.__getitem__)
  nested = (tuple(kept[:count]) for count in range(2, min(len(kept), format.MOST_BATCH_AXES) + 1))
  return dict.fromkeys([(kept[0],), (longest,), *nested])
