"""The table of the primitives that a region may hold."""

import dataclasses
import enum
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from jax_linalg._jax.graphs import KEY, Graph, Node, Value
from jax_linalg._regions.builder import Builder
from jax_linalg._regions.instructions import Instruction
from jax_linalg._regions.symbols import Symbols

# For each operand and result, a label for each axis. As in `einsum`, axes with one label run
# together, an index of one never meets another index of it, and a label that no result has is
# summed over. None marks an axis along which entries mix in any other way.
Labels = Sequence[tuple[Value, Sequence[Hashable | None]]]

DTYPES = frozenset(
  map(
    np.dtype,
    ["bool", "int32", "uint32", "int64", "uint64", "float32", "float64", "complex64", "complex128"],
  )
)

NOT_ON_GPU = "it is not supported in regions on a GPU"

# Parameters that mean nothing on one device.
_IGNORED = frozenset(["sharding", "out_sharding", "weak_type"])
# Parameters that ask for something special unless they are None.
_UNSET = frozenset(["accuracy", "out_dtype"])


class Translation(Protocol):
  """What a rule may ask about the region that it is translating for."""

  builder: Builder
  partial_sums: set[Value]
  remainders: dict[Value, Symbols]  # What rounding took from the share of a long sum.

  def shape_of(self, value: Value) -> tuple[int, ...]:
    """That of one example, in which each batch axis has size one."""

  def is_shared(self, value: Value) -> bool:
    """Whether all examples have the same."""

  def read(self, value: Value) -> Symbols:
    """One that the node or an earlier one of its graph reads."""

  def producer_of(self, value: Value) -> Node | None:
    """The node that computes it, if that is in the region."""

  def is_series(self, value: Value) -> bool:
    """Whether it is too long to hold, so that a `scan` loads or stores it step by step."""

  def load_step(self, series: Value) -> Symbols:
    """Its entries at the step of the loop that is being translated."""

  def store_steps(self, series: Value, step: Symbols, body: list[Instruction]) -> None:
    """Has the loop with this body store `step` in it."""

  def run(self, graph: Graph, operands: Sequence[Symbols]) -> list[Symbols]:
    """Translates a body."""

  def pass_on(self, x: Symbols, source: Value, target: Value) -> Symbols:
    """`x`, which stands for `source`, in the form in which `target` is held."""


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
    return self.within.shape_of(self.node.outputs[0])

  @property
  def dtype(self) -> np.dtype:
    dtype: np.dtype = self.node.outputs[0].dtype
    return dtype


class Kind(enum.Enum):
  RENAMES = enum.auto()  # It costs no instruction.
  COMPUTES = enum.auto()
  MULTIPLIES = enum.auto()
  CALLS_KERNEL = enum.auto()
  CONTROLS = enum.auto()  # It has bodies.


@dataclasses.dataclass(frozen=True)
class Rule:
  """What a primitive means.

  Attributes:
    translate: takes a `Use`, the operands and the parameters, and gives the results. A parameter
      that it does not name keeps the node out of regions.
    labels: says which axes the node treats as a batch.
    dtype_kinds: NumPy's letters for the dtypes that the first operand may have. "V" admits random
      keys anywhere, for a primitive that only moves entries.
    objection: gives a reason to keep a node out of regions, or None.
    linear_in: sets of operands, as slices. The result is linear in each set, given the others.
    cycles: roughly, for each entry of the largest operand or result, and a pack of examples.
    renames_if_constant: operands that leave it nothing to compute if they are constants.
  """

  translate: Callable[..., Symbols | Sequence[Symbols]]
  labels: Callable[[Node], Labels]
  kind: Kind = Kind.COMPUTES
  dtype_kinds: str = "biufcV"
  objection: Callable[[Node], str | None] = lambda node: None
  linear_in: Sequence[slice] = ()
  cycles: float = 1.5
  renames_if_constant: slice | None = None

  def __post_init__(self) -> None:
    parameters = inspect.signature(self.translate).parameters.values()
    named = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
    object.__setattr__(self, "_named", None if takes_all else named)

  def arguments(self, params: Mapping[str, Any]) -> Mapping[str, Any]:
    return {
      name: value
      for name, value in params.items()
      if name not in _IGNORED and not (name in _UNSET and value is None)
    }

  def reason_against(self, node: Node) -> str | None:
    named = vars(self)["_named"]
    if named is not None and (unknown := self.arguments(node.params).keys() - named):
      return f"its parameter `{min(unknown)}` is not supported in regions"
    for value in (*node.inputs, *node.outputs):
      if value.dtype not in DTYPES and not (value.dtype is KEY and "V" in self.dtype_kinds):
        return f"{value.atom.aval.str_short()} is not supported in regions"
    if node.inputs and node.inputs[0].dtype.kind not in self.dtype_kinds:
      return f"it is not supported in regions for {node.inputs[0].dtype}"
    return self.objection(node)


RULES: dict[str, Rule] = {}

ALL_OPERANDS = (slice(None),)
FIRST_OPERAND = (slice(0, 1),)
EITHER_OPERAND = (slice(0, 1), slice(1, 2))

_F = TypeVar("_F", bound=Callable[..., Any])


def rule(names: str, labels: Callable[[Node], Labels], **fields: Any) -> Callable[[_F], _F]:
  """Enters a function in the table, for the primitives with these names."""

  def enter(translate: _F) -> _F:
    RULES.update(dict.fromkeys(names.split(), Rule(translate, labels, **fields)))
    return translate

  return enter


def aligned(node: Node, mixed: Sequence[int] = ()) -> Labels:
  """The labels of a node whose arrays have the same axes, all of them a batch but `mixed`."""
  return [
    (value, [None if axis in mixed else axis for axis in range(len(value.shape))])
    for value in (*node.inputs, *node.outputs)
  ]
