"""A program as a graph with its calls inlined, and the way back to a jaxpr.

The region pass reads and rewrites these graphs, and so needs to know nothing of jaxprs.
"""

import contextlib
import dataclasses
import functools
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jax._src import core, sharding_impls
from jax._src.source_info_util import Transform

from jax_linalg._jax import expansions
from jax_linalg._jax.jaxprs import Equation, Primitive
from jax_linalg._jax.versions import open_jaxpr

# Larger constants are treated as any other operand.
_LARGEST_KNOWN_CONSTANT = 4096

# What stands for the dtype of JAX's default random keys.
KEY = np.dtype([("high", np.uint32), ("low", np.uint32)])

# For each primitive that only calls a jaxpr, the parameter that holds it.
_CALLS = {
  "jit": "jaxpr",
  "remat2": "jaxpr",
  "closed_call": "call_jaxpr",
  "eval_jaxpr": "call_jaxpr",
  "custom_jvp_call": "call_jaxpr",
  "custom_vjp_call": "call_jaxpr",
  "custom_vmap_call": "call",
}
LOOPS = ("scan", "while")
# The parameters that hold the bodies of a node, which may be rewritten.
_BODIES = {
  "scan": ("jaxpr",),
  "while": ("cond_jaxpr", "body_jaxpr"),
  "cond": ("branches",),
  "shard_map": ("jaxpr",),
  **{name: (parameter,) for name, parameter in _CALLS.items()},
}


class Value:
  """A variable or a constant. Its dtype is None unless it is a plain array in device memory."""

  def __init__(self, atom: Any, data: Any = None) -> None:
    aval = atom.aval
    self.atom = atom
    self._data = atom.val if isinstance(atom, core.Literal) else data
    self.dtype: Any = _plain_dtype(aval)
    self.shape: tuple[int, ...] = () if self.dtype is None else tuple(map(int, aval.shape))
    self.size = math.prod(self.shape)

  @property
  def is_constant(self) -> bool:
    return self._data is not None

  @property
  def is_literal(self) -> bool:
    """Whether it may be used outside the jaxpr that it comes from."""
    return isinstance(self.atom, core.Literal)

  @property
  def is_known(self) -> bool:
    is_numeric = self.dtype is not None and self.dtype is not KEY
    return self.is_constant and is_numeric and self.size <= _LARGEST_KNOWN_CONSTANT

  def known(self) -> np.ndarray:
    return np.asarray(self._data).astype(self.dtype)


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
  """An equation. `marks` and `callers` include those of the calls that were inlined around it."""

  primitive: Primitive
  params: Mapping[str, Any]
  inputs: Sequence[Value]
  outputs: Sequence[Value]
  equation: Equation
  marks: Mapping[str, Any]
  platform: str  # That of its program.
  callers: tuple[Equation, ...] = ()
  inlined_calls: int = 0  # How many of the last callers were inlined into its graph.
  bodies: Sequence["Graph"] = ()
  notes: dict[str, Any] = dataclasses.field(default_factory=dict)  # For what is costly to find.

  @functools.cached_property
  def name(self) -> str:
    return _name_of(self.primitive)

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
  def is_in_backward_pass(self) -> bool:
    stacks = (equation.source_info.name_stack.stack for equation in self.chain)
    return any(type(own) is Transform and own.name == "transpose" for s in stacks for own in s)

  @property
  def is_placed(self) -> bool:
    """Whether `compute_on` says where it runs."""
    return _is_placed(self.equation)

  def constants_of_bodies(self) -> Iterator[Value]:
    for body in self.bodies:
      for node in body.nodes:
        yield from (value for value in node.inputs if value.is_constant)
        yield from node.constants_of_bodies()
      yield from (value for value in body.outputs if value.is_constant)

  def walk(self) -> Iterator["Node"]:
    """This node and all those within its bodies."""
    yield self
    for body in self.bodies:
      for node in body.nodes:
        yield from node.walk()


@dataclasses.dataclass(eq=False)
class Graph:
  inputs: Sequence[Value]
  outputs: Sequence[Value]
  nodes: list[Node]
  jaxpr: Any  # What it was read from.
  platform: str
  is_rewritten: bool = False


def read_graph(jaxpr: Any, platform: str, *, is_whole: bool) -> Graph:
  """Calls are inlined only where each device has the whole of every array."""
  return _Reader(platform, is_whole, {}).read_graph(jaxpr, {}, ())


def write_graph(graph: Graph) -> Any:
  """The jaxpr of a graph: the original one, unless some part has been rewritten."""
  if not _has_changed(graph):
    return graph.jaxpr
  original = open_jaxpr(graph.jaxpr)
  outvars = [value.atom for value in graph.outputs]
  equations = [_write_node(node) for node in graph.nodes]
  jaxpr = original.replace(eqns=equations, outvars=outvars, debug_info=original.debug_info)
  return jaxpr if original is graph.jaxpr else graph.jaxpr.replace(jaxpr=jaxpr)


def live_nodes(nodes: Sequence[Node], outputs: Sequence[Value]) -> list[Node]:
  needed, kept = set(outputs), []
  for node in reversed(nodes):
    if node.has_effects or not needed.isdisjoint(node.outputs):
      needed.update(node.inputs)
      kept.append(node)
  return kept[::-1]


def scan_counts(params: Mapping[str, Any]) -> tuple[int, int]:
  """How many operands of a `scan` are constants, and how many after them are carried."""
  if "ft_in" not in params:  # Before JAX 0.11.
    return params["num_consts"], params["num_carry"]
  constants, carried, _ = params["ft_in"].unpack()
  return len(constants), len(carried)


def is_manual(node: Node) -> bool:
  """Whether a `shard_map` leaves no mesh axis to the compiler."""
  mesh = node.params["mesh"]
  manual = {*mesh.manual_axes, *node.params.get("newly_manual_axes", ())}
  manual.update(node.params.get("manual_axes", ()))
  return all(size == 1 or axis in manual for axis, size in mesh.shape.items())


def holds_equation(jaxpr: Any, tests: Mapping[str, Callable[[Equation, bool], bool]]) -> bool:
  """Whether some equation passes the test for its primitive. It is much quicker than reading.

  A test is also told whether the equation lies in a loop.
  """
  pending, seen = [(open_jaxpr(jaxpr), False)], set()
  names = {*tests, *_BODIES, "custom_linear_solve"}
  while pending:
    outer, is_in_loop = pending.pop()
    for equation in [own for own in outer.eqns if own.primitive.name in names]:
      if test := tests.get(equation.primitive.name):
        if test(equation, is_in_loop):
          return True
        continue
      repeats = is_in_loop or equation.primitive.name in LOOPS
      for inner in core.jaxprs_in_params(equation.params):
        if (id(inner), repeats) not in seen:
          seen.add((id(inner), repeats))
          pending.append((inner, repeats))
  return False


def _name_of(primitive: Primitive) -> str:
  """Another's primitive may have the name of one of JAX's, but must not be taken for it."""
  is_jaxs = primitive in _jaxs_primitives()
  return primitive.name if is_jaxs else f"{primitive.name} (not JAX's)"


@functools.cache
def _jaxs_primitives() -> frozenset[Primitive]:
  modules = [module for name, module in list(sys.modules.items()) if name.startswith("jax._src.")]
  found = (value for module in modules for value in list(vars(module).values()))
  return frozenset(value for value in found if issubclass(type(value), Primitive))


def _is_placed(equation: Equation) -> bool:
  """Since JAX 0.12, `compute_on` is a primitive instead, whose body we never look at."""
  return getattr(equation.ctx, "compute_type", None) is not None


class _Reader:
  """It reads one graph. `expanded` keeps the expansions of equations for those of all bodies."""

  def __init__(self, platform: str, is_whole: bool, expanded: dict[Any, Any]) -> None:
    self.nodes: list[Node] = []
    self._platform = platform
    self._is_whole = is_whole
    self._expanded = expanded

  def read_graph(
    self, jaxpr: Any, marks: Mapping[str, Any], callers: tuple[Equation, ...]
  ) -> Graph:
    inputs = [Value(variable) for variable in open_jaxpr(jaxpr).invars]
    outputs = self.read(jaxpr, inputs, marks, callers, inlined_calls=0)
    return Graph(inputs, outputs, live_nodes(self.nodes, outputs), jaxpr, self._platform)

  def read(
    self,
    jaxpr: Any,
    operands: Sequence[Value],
    outer_marks: Mapping[str, Any],
    callers: tuple[Equation, ...],
    inlined_calls: int,
  ) -> list[Value]:
    """Appends a jaxpr's nodes. An inlined one gets new variables, as it may be called twice."""
    inner, is_inlined = open_jaxpr(jaxpr), inlined_calls > 0
    values = dict(zip(inner.invars, operands, strict=True))
    for variable, data in zip(inner.constvars, getattr(jaxpr, "consts", ()), strict=True):
      values[variable] = Value(core.Literal(data, variable.aval) if is_inlined else variable, data)

    def value_of(atom: Any) -> Value:
      return Value(atom) if isinstance(atom, core.Literal) else values[atom]

    for equation in inner.eqns:
      inputs = [value_of(atom) for atom in equation.invars]
      marks = {**outer_marks, **(equation.ctx.xla_metadata or {})}
      if call := self._as_plain_call(equation, inputs):
        outputs = self.read(*call, marks, (*callers, equation), inlined_calls + 1)
      else:
        outputs = [Value(core.Var(v.aval) if is_inlined else v) for v in equation.outvars]
        node = Node(
          equation.primitive, equation.params, inputs, outputs, equation, marks, self._platform
        )
        node.callers, node.inlined_calls = callers, inlined_calls
        node.bodies = self._read_bodies(node)
        self.nodes.append(node)
      values.update(zip(equation.outvars, outputs, strict=True))
    return [value_of(atom) for atom in inner.outvars]

  def _read_bodies(self, node: Node) -> list[Graph]:
    def read(jaxpr: Any) -> Graph:
      is_whole = self._is_whole or (node.name == "shard_map" and is_manual(node))
      reader = _Reader(self._platform, is_whole, self._expanded)
      return reader.read_graph(jaxpr, node.marks, node.chain)

    held = (node.params[parameter] for parameter in _BODIES.get(node.name, ()))
    return [read(jaxpr) for one in held for jaxpr in (one if type(one) is tuple else [one])]

  def _as_plain_call(
    self, equation: Equation, inputs: Sequence[Value]
  ) -> tuple[Any, Sequence[Value]] | None:
    """The jaxpr that an equation runs and its operands, if inlining it would lose nothing."""
    name, params = _name_of(equation.primitive), equation.params
    if not self._is_whole or equation.effects or _is_placed(equation):
      return None
    if name in _CALLS and not _asks_more_than_a_call(name, params):
      jaxpr = params[_CALLS[name]]
    elif name == "custom_linear_solve":  # Its other jaxprs serve only derivatives.
      lengths, jaxpr = params["const_lengths"], params["jaxprs"].solve
      start = lengths.matvec + lengths.vecmat
      inputs = [*inputs[start : start + lengths.solve], *inputs[sum(lengths) :]]
    elif name == "cond" and (owners := params.get("branches_platforms")):
      index = next((i for i, own in enumerate(owners) if own and self._platform in own), -1)
      jaxpr, inputs = params["branches"][index], inputs[1:]
    elif (jaxpr := self._expansion_of(name, equation)) is None:
      return None
    if any(np.size(data) > _LARGEST_KNOWN_CONSTANT for data in getattr(jaxpr, "consts", ())):
      return None  # It would become a literal, which is compiled into the executable.
    if metadata := equation.ctx.xla_metadata:
      inner = (own.ctx.xla_metadata or {} for own in open_jaxpr(jaxpr).eqns)
      if not all(metadata.items() <= own.items() for own in inner):
        return None
    return jaxpr, inputs

  def _expansion_of(self, name: str, equation: Equation) -> Any:
    """The jaxpr through which another library's primitive, or one on keys, would be lowered."""
    if equation.primitive in _jaxs_primitives():
      function = expansions.function_on_keys(name, equation)
    else:
      function = expansions.lowered_function(equation.primitive, self._platform)
    if function is None:
      return None
    types = tuple(atom.aval for atom in equation.invars)
    key = (equation.primitive, types, equation.ctx, *equation.params.items())
    if key not in self._expanded:
      self._expanded[key] = None
      # It is another's code. If it is at fault, it raises again when JAX lowers the equation.
      with contextlib.suppress(Exception):
        self._expanded[key] = expansions.traced(function, equation)
    return self._expanded[key]


def _asks_more_than_a_call(name: str, params: Mapping[str, Any]) -> bool:
  if name == "remat2":  # Its barrier keeps XLA from storing what is to be computed again.
    return bool(params["differentiated"] and params["prevent_cse"])
  if name != "jit":
    return False
  shardings = (*params["in_shardings"], *params["out_shardings"])
  return (
    not all(isinstance(sharding, sharding_impls.UnspecifiedValue) for sharding in shardings)
    or any(layout is not None for layout in (*params["in_layouts"], *params["out_layouts"]))
    or bool(params["compiler_options_kvs"])
    or getattr(params["inline"], "name", "").startswith("XLA")
  )


def _has_changed(graph: Graph) -> bool:
  return graph.is_rewritten or any(_has_changed(b) for node in graph.nodes for b in node.bodies)


def _write_node(node: Node) -> Equation:
  params = dict(node.params)
  bodies = map(write_graph, node.bodies)
  for parameter in _BODIES.get(node.name, ()):
    held = params[parameter]
    params[parameter] = tuple(bodies) if type(held) is tuple else next(bodies)
  return node.equation.replace(
    primitive=node.primitive,
    params=params,
    invars=[value.atom for value in node.inputs],
    outvars=[value.atom for value in node.outputs],
    source_info=_source_of(node),
  )


def _source_of(node: Node) -> Any:
  """JAX keeps an equation's names and traceback relative to the call around it."""
  source = node.equation.source_info
  for call in reversed(node.callers[len(node.callers) - node.inlined_calls :]):
    outer = call.source_info
    name_stack = outer.name_stack + source.name_stack
    traceback = source.traceback
    if traceback is not None and outer.traceback is not None:
      traceback = traceback + outer.traceback
    source = source.replace(name_stack=name_stack, traceback=traceback)
  return source
