"""What a loop carries from step to step, what it stacks, and what it reduces."""

import collections
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._jax.loops import Carried
from jax_linalg._regions.ir.instructions import Buffer
from jax_linalg._regions.ir.loops import LoopBuilder, copied, copy, has_slow_steps, reshape
from jax_linalg._regions.ir.symbols import Combine, Symbols, maximum, minimum, where
from jax_linalg._regions.ir.views import MOST_ENTRIES_IN_CELLS, Operand, View, cells_of
from jax_linalg._regions.translation.scopes import Owned, kind_of, updated_in_place
from jax_linalg._regions.translation.translating import Translating

_MOST_CARRIED_IN_CELLS = 2304
_MOST_STACKED_FROM_CELLS = 2304  # Entries of one step.
# Longer sums keep their rounding errors. XLA adds up a reduction as a tree, but a product in runs.
_LONGEST_PLAIN_SUM, _LONGEST_PLAIN_PRODUCT = 256, 2048


class Carries:
  """Each carried value is either cells, or an array that the body changes in place."""

  def __init__(
    self, translator: Translating, node: Node, carried: Sequence[Carried], in_cells: bool = False
  ) -> None:
    batch = translator.batch
    updated = updated_in_place(node, batch)
    self.current: list[Operand] = []
    self._masks: dict[int, Symbols | None] = {}  # For each array, that of the loops around this.
    self._updated: list[Symbols] = []
    for i, carry in enumerate(carried):
      x = translator.read(carry.initial)
      is_array = x.size > _MOST_CARRIED_IN_CELLS or kind_of(carry.current, batch) in updated
      if is_array and not in_cells:
        x, self._masks[i] = translator.take_over(carry.initial, x, carry.final)
      self.current.append(x if i in self._masks else cells_of(x))

  def enter(self, loop: LoopBuilder) -> None:
    self.current = [x if isinstance(x, View) else loop.carry(x) for x in self.current]

  def _arrays(self, goes_on: Symbols | None) -> Iterator[tuple[int, View, Symbols | None]]:
    """Each carried array, with its number and a mask of the examples that may still change it."""
    for i, outer in self._masks.items():
      view, inner = self.current[i], None if goes_on is None else goes_on.reshape()
      assert isinstance(view, View)
      yield i, view, outer & inner if outer and inner else outer or inner

  def owned(self, goes_on: Symbols | None = None) -> Owned:
    return {view.array: mask for _, view, mask in self._arrays(goes_on)}

  def update(self, results: Sequence[Operand], goes_on: Symbols | None = None) -> None:
    """Takes the results of a step as the next carried values. Call it at the end of the body.

    Where `goes_on` is false, the old values stay. Its axes are the leading ones of each value.
    """
    for old, result in zip(self.current, results, strict=True):
      if isinstance(old, Symbols):
        new = cells_of(result)
        if goes_on is not None:
          new = where(
            goes_on.reshape(*goes_on.shape, *[1] * (len(old.shape) - len(goes_on.shape))), new, old
          )
        self._updated.append(new)
    assign([(view, results[i], mask) for i, view, mask in self._arrays(goes_on)])

  def finish(self, loop: LoopBuilder) -> list[Operand]:
    last = iter(loop.finish(self._updated))
    return [x if isinstance(x, View) else next(last) for x in self.current]


def assign(assignments: Sequence[tuple[View, Operand, Symbols | None]]) -> None:
  """Copies each source to its target under its mask, as if all at once."""
  pending = [x for x in assignments if not (isinstance(x[1], View) and x[1].is_same_as(x[0]))]
  changed = {target.array for target, _, _ in pending}

  def saved(x: Operand) -> Operand:
    if not isinstance(x, View) or x.array not in changed:
      return x
    return x.read() if x.size <= MOST_ENTRIES_IN_CELLS else copied(x)

  for target, source, mask in [(target, saved(source), mask) for target, source, mask in pending]:
    copy(source, target, only_if=mask)


class Stacks:
  """The results to which each step gives a part.

  Args:
    results: for each, the value outside the body and the one within.
    axes: for each, the axis of size one along which the steps lie. With None, a new first one.
  """

  def __init__(
    self,
    translator: Translating,
    results: Sequence[tuple[Value, Value]],
    axes: Sequence[int | None],
  ) -> None:
    self._translator, self._results, self._axes = translator, results, axes
    self._targets: dict[int, View] = {}  # For those that do not go to the loop's common rows.
    batch = translator.batch
    for i, ((outer, inner), axis) in enumerate(zip(results, axes, strict=True)):
      home = translator.home_of(outer)
      if home and outer.size and not has_slow_steps(home, axis or 0, translator.interleaves):
        self._targets[i] = home
      elif batch.size_of(inner) > _MOST_STACKED_FROM_CELLS and not batch.is_sum(outer):
        self._targets[i] = View.new(translator.builder, batch.shape_of(outer), outer.dtype)

  def _step_of(self, view: View, i: int, loop: LoopBuilder) -> View:
    axis = self._axes[i]
    step = view.at(axis or 0, loop.step)
    without_axis = step.reshaped(step.shape[1:]) if axis is None else step
    assert without_axis
    return without_axis

  def direct_sums(self, loop: LoopBuilder, totalled: Sequence[tuple[Value, Value]]) -> None:
    """Has the body add its sums over the batch straight to the results of the region."""
    translator = self._translator
    sinks: dict[Value, list[View]] = collections.defaultdict(list)
    for i, (outer, inner) in enumerate(self._results):
      if translator.batch.is_sum(outer):
        sinks[inner] += (self._step_of(sink, i, loop) for sink in translator.sinks_of(outer))
    for outer, inner in totalled:
      sinks[inner] += translator.sinks_of(outer)
      for sink in translator.sinks_of(outer):
        assert isinstance(sink.array, Buffer)
        sink.array.sums = "with errors"
    translator.set_sinks(sinks)

  def keep(self, loop: LoopBuilder, steps: Sequence[Operand]) -> list[Operand | None]:
    """Stores this step's parts, and returns the whole results. Call it at the end of the body."""
    whole: list[Operand | None] = [None] * len(steps)
    for i, target in self._targets.items():
      copy(steps[i], self._step_of(target, i, loop))
      whole[i] = target
    is_sum = self._translator.batch.is_sum
    others = [
      i
      for i, (x, _) in enumerate(self._results)
      if x.size and i not in self._targets and not is_sum(x)
    ]
    for i, view in zip(others, loop.stack([cells_of(steps[i]) for i in others]), strict=True):
      if (axis := self._axes[i]) is None:
        whole[i] = view
      else:  # The steps take the place of the axis of size one.
        order = list(range(1, len(view.shape)))
        order[axis] = 0
        whole[i] = reshape(view.transpose(*order, axis + 1), [view.shape[k] for k in order])
    return whole


class Reduction:
  """A result of a roll that is reduced along the rolled axis."""

  def __init__(
    self, translator: Translating, loop: LoopBuilder, result: Value, producer: Node, length: int
  ) -> None:
    combine = translator.batch.axes.rules[producer].combine
    assert combine
    self._combine = combine
    start = Symbols.of_constant(translator.builder, _identity_of(combine, result.dtype))
    start = start.broadcast_to(translator.shape_of(result))
    longest = _LONGEST_PLAIN_PRODUCT if producer.name == "dot_general" else _LONGEST_PLAIN_SUM
    keeps_errors = combine is operator.add and result.dtype.kind in "fc" and length > longest
    self._total = loop.carry(start)
    self._error = loop.carry(start) if keeps_errors else None

  def take(self, term: Symbols) -> list[Symbols]:
    """What the loop carries next."""
    total = self._combine(self._total, term)
    if self._error is None:
      return [total]
    added = total - self._total  # Knuth's TwoSum.
    return [total, self._error + ((self._total - (total - added)) + (term - added))]

  def finish(self, last: Iterator[Symbols]) -> Symbols:
    total = next(last)
    if self._error is None:
      return total
    return total + next(last).partwise(lambda x: where(x.is_finite(), x, 0))  # It is NaN beside ∞.


def _identity_of(combine: Combine, dtype: np.dtype) -> np.ndarray:
  """The number that changes nothing when it is combined with another."""
  if combine is operator.and_:
    return ~np.zeros((), dtype)
  if combine not in (maximum, minimum):
    return np.array(combine is operator.mul, dtype)
  if dtype.kind in "iu":
    return np.array(np.iinfo(dtype).min if combine is maximum else np.iinfo(dtype).max, dtype)
  return np.array(
    combine is minimum if dtype.kind == "b" else np.inf if combine is minimum else -np.inf, dtype
  )
