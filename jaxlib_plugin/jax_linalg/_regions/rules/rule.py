"""The table of the primitives that a region may hold."""

import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from jax_linalg._jax.graphs import KEY, Node, Value
from jax_linalg._regions.ir.builder import Builder
from jax_linalg._regions.ir.program import CELL_DTYPES
from jax_linalg._regions.ir.symbols import Combine, Symbols
from jax_linalg._regions.ir.views import Operand, View

# For each operand and then each result, a label for each axis. As in `einsum`, axes with one label
# run together: an index of one never meets another index of it. A label that no result has is
# reduced, by the rule's `combine`. None marks an axis along which entries mix in any other way.
Labels = Sequence[Sequence[Hashable | None]]

DTYPES = frozenset([*CELL_DTYPES, np.dtype(np.complex64), np.dtype(np.complex128)])

# Parameters that mean nothing on one device.
_IGNORED = frozenset(["sharding", "out_sharding", "weak_type"])
# Parameters that ask for something special unless they are None.
_UNSET = frozenset(["accuracy", "out_dtype"])


class Translation(Protocol):
  """What a rule may ask about the region that it is translating for."""

  builder: Builder

  def shape_of(self, value: Value) -> tuple[int, ...]:
    """That of one example, in which each batch axis has size one."""

  def is_shared(self, value: Value) -> bool:
    """Whether all examples have the same."""

  def indices_along(self, value: Value, axis: int) -> Symbols:
    """0, 1, 2, … along an axis of the value, as int32. Along a batch axis, the example's index."""

  def overwritable(self, node: Node, x: Operand) -> tuple[View, Symbols | None]:
    """The node's first operand, `x`, in an array that it may change.

    That is a copy only if the operand is still needed. The second result is None, or else a mask of
    the examples whose entries may change.
    """

  def sinks_of(self, value: Value) -> Sequence[View]:
    """The results of the region to which a sum over the batch is added."""


@dataclasses.dataclass(frozen=True)
class Use:
  """A node that is being translated."""

  node: Node
  within: Translation

  @property
  def builder(self) -> Builder:
    return self.within.builder

  @property
  def shape(self) -> tuple[int, ...]:
    """That of one example's share of the first result."""
    return self.within.shape_of(self.node.outputs[0])

  @property
  def dtype(self) -> np.dtype:
    dtype: np.dtype = self.node.outputs[0].dtype
    return dtype


class Kind(enum.Enum):
  VIEWS = enum.auto()  # It shows one array in another way, at no cost, as cells or as a view.
  REARRANGES = enum.auto()  # It moves entries, which costs nothing while they are cells.
  COMPUTES = enum.auto()
  INDEXES = enum.auto()  # It reads or writes a part of its first operand, which may be a view.
  MULTIPLIES = enum.auto()
  CALLS_KERNEL = enum.auto()
  CONTROLS = enum.auto()  # It has bodies.


@dataclasses.dataclass(frozen=True)
class Rule:
  """What a primitive means.

  Attributes:
    translate: takes a `Use`, the operands and the parameters, and gives the results. A parameter
      that it does not name keeps the node out of regions.
    labels: says which axes the node treats alike.
    dtype_kinds: NumPy's letters for the dtypes that the first operand may have. "V" admits random
      keys anywhere, for a primitive that only moves entries.
    objection: gives a reason to keep a node out of regions, or None.
    combine: for a reduction, makes its result from those for two parts of a reduced axis.
    operations: roughly how many the processor spends on each entry of the largest array.
    in_xla: how XLA computes it, as one of the kinds in `costs/xla.py`.
    free_if_constant: operands that leave it nothing to compute if they are constants.
  """

  translate: Callable[..., Any]
  labels: Callable[[Node], Labels]
  kind: Kind = Kind.COMPUTES
  dtype_kinds: str = "biufcV"
  objection: Callable[[Node], str | None] = lambda node: None
  combine: Combine | None = None
  operations: float = 1
  in_xla: str = "elementwise"
  free_if_constant: slice | None = None

  @functools.cached_property
  def _named_parameters(self) -> frozenset[str] | None:
    """None if it takes any."""
    parameters = inspect.signature(self.translate).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
      return None
    return frozenset(x.name for x in parameters if x.kind is x.KEYWORD_ONLY)

  def arguments(self, params: Mapping[str, Any]) -> Mapping[str, Any]:
    return {
      name: value
      for name, value in params.items()
      if name not in _IGNORED and not (name in _UNSET and value is None)
    }

  def reason_against(self, node: Node) -> str | None:
    named = self._named_parameters
    if (
      node.params and named is not None and (unknown := self.arguments(node.params).keys() - named)
    ):
      return f"regions do not support its parameter `{min(unknown)}`"
    for value in node.values:
      if value.dtype not in DTYPES and not (value.dtype is KEY and "V" in self.dtype_kinds):
        return f"regions do not support {value.aval.str_short()}"
    if node.inputs and node.inputs[0].dtype.kind not in self.dtype_kinds:
      return f"regions do not support it for {node.inputs[0].dtype}"
    return self.objection(node)


RULES: dict[str, Rule] = {}

_F = TypeVar("_F", bound=Callable[..., Any])


def rule(names: str, labels: Callable[[Node], Labels], **fields: Any) -> Callable[[_F], _F]:
  """Enters a function in the table, for the primitives with these names."""

  def enter(translate: _F) -> _F:
    RULES.update(dict.fromkeys(names.split(), Rule(translate, labels, **fields)))
    return translate

  return enter


def elementwise(names: str, dtype_kinds: str, f: Callable[..., Symbols], **fields: Any) -> None:
  """Enters a function of the operands alone, which works entry by entry."""
  rule(names, aligned, dtype_kinds=dtype_kinds, **fields)(lambda use, *operands: f(*operands))


def aligned(node: Node, mixed: Sequence[int] = ()) -> Labels:
  """The labels of a node whose arrays have the same axes, along which only `mixed` mix entries."""
  return [[None if i in mixed else i for i in range(len(value.shape))] for value in node.values]
