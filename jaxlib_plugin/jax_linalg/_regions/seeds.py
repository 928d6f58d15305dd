"""What a region may start from: small factorisations and products that are done many times."""

import dataclasses
from collections.abc import Iterator, Sequence

from jax_linalg._jax.graphs import Node
from jax_linalg._regions import kernel_calls
from jax_linalg._regions.axes import LONGEST_VECTOR, Axes, AxisClass
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.rules.products import is_small_and_batched


@dataclasses.dataclass(frozen=True)
class Seed:
  """A call with a batch, or else one in a loop.

  Attributes:
    classes: those of its batch axes.
    beside: without any, the long axes of the node that it lies in. They may be a batch whose
      examples share the call, as the series of a linear filter share its covariances.
  """

  size: int
  classes: tuple[AxisClass, ...]
  beside: tuple[AxisClass, ...] = ()

  def serves(self, batch: Sequence[AxisClass]) -> bool:
    if self.classes:
      return bool(batch) and set(batch) <= set(self.classes)
    return set(batch) <= set(self.beside)


def seeds_in(outer: Node, axes: Axes) -> list[Seed]:
  """The seeds among a node and its bodies."""
  if "seeds" not in outer.notes:
    outer.notes["seeds"] = list(dict.fromkeys(_find_seeds(outer, axes)))
  seeds: list[Seed] = outer.notes["seeds"]
  return seeds


def _find_seeds(outer: Node, axes: Axes) -> Iterator[Seed]:
  for node in outer.walk():
    rule = axes.rules.get(node)
    if rule and rule.kind is Kind.CALLS_KERNEL:
      batch_axes: Sequence[int] = range(len(kernel_calls.problem_of(node).batch_shape))
    elif rule and rule.kind is Kind.MULTIPLIES:
      numbers = node.params["dimension_numbers"]
      if not is_small_and_batched(numbers, *(value.shape for value in node.inputs)):
        continue
      batch_axes = numbers[1][0]
    else:
      continue
    size, own = node.inputs[0].size, axes.of(node.inputs[0])
    if classes := tuple(dict.fromkeys(c for axis in batch_axes if (c := own[axis]) is not None)):
      yield Seed(size, classes)
    elif node.is_in_loop and size <= kernel_calls.ALWAYS_SMALL:
      yield Seed(size, (), _long_axes(outer, axes))


def _long_axes(node: Node, axes: Axes) -> tuple[AxisClass, ...]:
  classes = (own for value in (*node.inputs, *node.outputs) for own in axes.of(value))
  return tuple(
    dict.fromkeys(c for c in classes if c is not None and axes.sizes[c] > LONGEST_VECTOR)
  )
