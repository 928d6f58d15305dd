"""Calls that become one kernel where the routes allow, and plain JAX elsewhere."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from jax import Array

from jax_linalg._functions import double_precision
from jax_linalg._functions.batches import mapped_axis_first
from jax_linalg._plugin import failure
from jax_linalg.ops import Op

_FUNCTIONS: list["RoutedFunction"] = []


@dataclasses.dataclass
class RoutedFunction:
  """A function of matrices with equally many batch axes. Derivatives are left to its callers.

  Attributes:
    op: how it is routed. One without a kernel has only a name, and regions look into it.
    results: takes the operands' types and the parameters, and gives each result's dtype and its
      shape after the batch axes. Those are the last operand's.
    plain: the same function in plain JAX.
    plain_if_split: takes the place of `plain` in a program for several devices.
    align: broadcasts operands whose batch axes differ, as far as the function needs it.
  """

  op: Op | str
  results: Callable[..., Sequence[tuple[Any, tuple[int, ...]]]]
  plain: Callable[..., Sequence[Array]]
  plain_if_split: Callable[..., Sequence[Array]] | None = None
  align: Callable[..., Sequence[Array]] = lambda *operands: operands
  _bind: Callable[..., Sequence[Array]] | None = None  # None as long as the plugin is off.

  def __post_init__(self) -> None:
    _FUNCTIONS.append(self)

  @property
  def name(self) -> str:
    return self.op if isinstance(self.op, str) else self.op.name

  def __call__(self, *operands: Array, **params: float) -> Sequence[Array]:
    return (self._bind or self.plain)(*self.align(*operands), **params)

  def _batch(self, operands: Sequence[Array], axes: Sequence[int | None], **params: float) -> Any:
    results = self(*mapped_axis_first(operands, axes), **params)
    return results, [0] * len(results)

  def _define_primitive(self) -> None:
    from jax_linalg import _jax

    self._bind = _jax.define_function(
      f"jax_linalg_{self.name}",
      self.results,
      self._batch,
      self.plain,
      self.plain_if_split or self.plain,
      has_kernel=isinstance(self.op, Op),
    ).bind


def _let_regions_into_double_precision() -> None:
  from jax_linalg._jax import primitives

  primitives.PLAIN_FUNCTIONS[double_precision.primitive()] = double_precision.evaluate


def define_primitives() -> None:
  failure.contain("regions in double precision", _let_regions_into_double_precision)
  for kernel in _FUNCTIONS:
    if kernel._bind is None:
      failure.contain(kernel.name, kernel._define_primitive)
