"""A program as a graph of nodes and values.

`reading` makes one from a jaxpr, and `writing` makes a jaxpr of it again. The region pass works on
these graphs, and so needs to know nothing of jaxprs.
"""

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jax._src import core

from jax_linalg._jax import expansions
from jax_linalg._jax.jaxprs import Equation, Primitive

# Larger constants are treated as any other operand.
LARGEST_KNOWN_CONSTANT = 4096

# What stands for the dtype of JAX's default random keys.
KEY = np.dtype([("high", np.uint32), ("low", np.uint32)])

LOOPS = ("scan", "while")

# For each primitive that only calls a jaxpr, the parameter that holds it.
CALLS = {
  "jit": "jaxpr",
  "remat2": "jaxpr",
  "closed_call": "call_jaxpr",
  "eval_jaxpr": "call_jaxpr",
  "custom_jvp_call": "call_jaxpr",
  "custom_vjp_call": "call_jaxpr",
  "custom_vmap_call": "call",
}
# The parameters that hold the bodies of a node, which may be rewritten.
BODIES = {
  "scan": ("jaxpr",),
  "while": ("cond_jaxpr", "body_jaxpr"),
  "cond": ("branches",),
  "shard_map": ("jaxpr",),
  **{name: (parameter,) for name, parameter in CALLS.items()},
}
# The name of a node whose one body says what its primitive means. It is written back unchanged.
EXPANDED = "expanded"


class Value:
  """A variable or a constant. Its dtype is None unless it is a plain array in device memory."""

  def __init__(self, aval: Any, atom: Any = None, data: Any = None) -> None:
    self.aval = aval
    self._atom = atom
    self._data = atom.val if isinstance(atom, core.Literal) else data
    self.dtype: Any = _plain_dtype(aval)
    self.shape: tuple[int, ...] = () if self.dtype is None else tuple(map(int, aval.shape))
    self.size = math.prod(self.shape)

  @property
  def atom(self) -> Any:
    """What stands for it in a jaxpr."""
    if self._atom is None:
      self._atom = core.Var(self.aval)
    return self._atom

  @property
  def bytes(self) -> int:
    return self.size * int(self.dtype.itemsize) if self.dtype is not None else 0

  @property
  def is_constant(self) -> bool:
    return self._data is not None

  @property
  def is_literal(self) -> bool:
    """Whether it may be used outside the jaxpr that it comes from."""
    return isinstance(self._atom, core.Literal)

  @property
  def is_small(self) -> bool:
    return self.size <= LARGEST_KNOWN_CONSTANT

  @property
  def is_known(self) -> bool:
    return self.is_constant and self.dtype is not None and self.dtype is not KEY and self.is_small

  def known(self) -> np.ndarray:
    return np.asarray(self._data).astype(self.dtype)

  def fresh(self) -> "Value":
    """A new variable of the same type."""
    other = object.__new__(Value)
    vars(other).update(vars(self), _atom=None, _data=None)
    return other

  def stacked(self, length: int) -> "Value":
    """A new variable with one more leading axis."""
    return Value(core.unmapped_aval(length, 0, self.aval))

  def cut_to_one(self, axis: int) -> "Value":
    """A new variable with size one along the axis. It cannot be written to a jaxpr."""
    other = self.fresh()
    other.shape = (*self.shape[:axis], 1, *self.shape[axis + 1 :])
    other.size = math.prod(other.shape)
    return other


def new_value(shape: Sequence[int], dtype: np.dtype) -> Value:
  return Value(core.ShapedArray(tuple(shape), dtype))


def literal(data: np.ndarray) -> Value:
  aval = core.ShapedArray(data.shape, data.dtype)
  return Value(aval, core.Literal(data, aval))


def _plain_dtype(aval: Any) -> np.dtype | None:
  if type(aval) is not core.ShapedArray or aval.memory_space != core.MemorySpace.Device:
    return None
  if not core.is_constant_shape(aval.shape):
    return None
  if isinstance(aval.dtype, np.dtype):
    return aval.dtype
  return KEY if expansions.is_threefry_key(aval.dtype) else None


@dataclasses.dataclass(eq=False)
class Node:
  """An equation.

  Attributes:
    name: that of its primitive if that is JAX's, or else one that none of JAX's has.
    equation: the one that it comes from, which has its source line and its effects.
    marks: its own, and those of the calls around it.
    callers: the equations around it, outermost first.
    inlined_calls: how many of the last callers were inlined into its graph.
    likely_steps: those of a `while`, if anything is known of them.
  """

  name: str
  primitive: Primitive
  params: Mapping[str, Any]
  inputs: Sequence[Value]
  outputs: Sequence[Value]
  equation: Equation
  marks: Mapping[str, Any]
  callers: tuple[Equation, ...] = ()
  inlined_calls: int = 0
  bodies: Sequence["Graph"] = ()
  likely_steps: int | None = None

  def replace(self, **changes: Any) -> "Node":
    other = object.__new__(Node)  # `dataclasses.replace` takes several times as long.
    vars(other).update(vars(self), **changes)
    vars(other).pop("constants_of_bodies", None)
    return other

  @property
  def values(self) -> tuple[Value, ...]:
    return (*self.inputs, *self.outputs)

  @property
  def chain(self) -> tuple[Equation, ...]:
    return (*self.callers, self.equation)

  @property
  def has_effects(self) -> bool:
    return bool(self.equation.effects)

  @property
  def is_in_loop(self) -> bool:
    return any(caller.primitive.name in LOOPS for caller in self.callers)

  @property
  def is_placed(self) -> bool:
    return is_placed(self.equation)

  @functools.cached_property
  def constants_of_bodies(self) -> list[Value]:
    """The constants that its bodies read, at any depth."""
    found = []
    for body in self.bodies:
      found += [value for value in body.outputs if value.is_constant]
      for node in body.nodes:
        found += [value for value in node.inputs if value.is_constant]
        found += node.constants_of_bodies if node.bodies else []
    return found

  def walk(self) -> Iterator["Node"]:
    """This node and all those within its bodies."""
    yield self
    for body in self.bodies:
      yield from walk(body.nodes)


@dataclasses.dataclass(eq=False)
class Graph:
  inputs: Sequence[Value]
  outputs: Sequence[Value]
  nodes: list[Node]
  jaxpr: Any  # What it was read from, or what the graph that it was made from was.
  is_rewritten: bool = False


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
  """The nodes, each followed by those within its bodies."""
  for node in nodes:
    if node.bodies:
      yield from node.walk()
    else:
      yield node


def live_nodes(nodes: Sequence[Node], outputs: Iterable[Value]) -> list[Node]:
  """Those that have effects, or on which the outputs depend."""
  needed, kept = set(outputs), []
  for node in reversed(nodes):
    if not needed.isdisjoint(node.outputs) or node.has_effects:
      needed.update(node.inputs)
      kept.append(node)
  return kept[::-1]


def copy_nodes(nodes: Iterable[Node], values: dict[Value, Value]) -> list[Node]:
  """Copies that read `values[x]` in place of x, and give new variables, which it adds there."""
  copies = []
  for node in nodes:
    inputs = [values.get(value, value) for value in node.inputs]
    outputs = [value.fresh() for value in node.outputs]
    values.update(zip(node.outputs, outputs, strict=True))
    copies.append(node.replace(inputs=inputs, outputs=outputs))
  return copies


def is_placed(equation: Equation) -> bool:
  """Whether `compute_on` says where it runs. Since JAX 0.12 that is a primitive instead."""
  return getattr(equation.ctx, "compute_type", None) is not None


def is_manual(node: Node) -> bool:
  """Whether the node is a `shard_map` that leaves no mesh axis to the compiler."""
  if node.name != "shard_map":
    return False
  mesh = node.params["mesh"]
  manual = {*mesh.manual_axes, *node.params.get("newly_manual_axes", ())}
  manual.update(node.params.get("manual_axes", ()))
  return all(size == 1 or axis in manual for axis, size in mesh.shape.items())
