"""Turns a jaxpr into a graph, with its calls inlined."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import core, sharding_impls

from jax_linalg._jax import expansions
from jax_linalg._jax.graphs import (
  BODIES,
  CALLS,
  EXPANDED,
  LARGEST_KNOWN_CONSTANT,
  Graph,
  Node,
  Value,
  is_manual,
  is_placed,
  live_nodes,
)
from jax_linalg._jax.jaxprs import Equation
from jax_linalg._jax.primitives import PLAIN_FUNCTIONS
from jax_linalg._jax.versions import open_jaxpr

# It is called with an exception from another's code, and raises that again if it must not be lost.
Screen = Callable[[Exception], None]

# Its body holds doubles even if x64 is off, and JAX would truncate those outside of that context.
_IN_DOUBLE = "jax_linalg_double_precision"
_WIDE_DTYPES = tuple(map(np.dtype, ["int64", "uint64", "float64", "complex128"]))

_MOST_TRACES = 512
_traces: dict[Hashable, Any] = {}


def read_graph(jaxpr: Any, platform: str, *, is_split: bool, screen: Screen) -> Graph:
  """`is_split` says whether XLA will split the program's arrays among several devices."""
  return _Reader(platform, is_split, screen, {}).read_graph(jaxpr, {}, ())


def nodes_of(
  function: Callable[..., Any],
  operands: Sequence[Value],
  result: Value,
  like: Node,
  settings: tuple[Hashable, ...] = (),
) -> list[Node]:
  """The nodes that make `result = function(*operands, *settings)`, with the source line of `like`.

  The function must be a plain one of `jax.lax`'s primitives. Its traces are cached, so it
  must not be a closure.
  """
  types = tuple(expansions.plain_type(value.aval) for value in operands)
  x64 = jax.config.jax_enable_x64 or any(x.dtype in _WIDE_DTYPES for x in (*operands, result))
  key = getattr(function, "__code__", function), types, settings, result.shape, x64
  if (jaxpr := _traces.get(key)) is None:
    with (
      jax.enable_x64(x64),
      jax.numpy_rank_promotion("allow"),
      jax.numpy_dtype_promotion("standard"),
    ):
      jaxpr = expansions.traced(
        lambda *x: jnp.broadcast_to(function(*x, *settings), result.shape), *types
      )
    if len(_traces) >= _MOST_TRACES:
      _traces.clear()
    _traces[key] = jaxpr
  reader = _Reader("", False, lambda error: None, {})
  (computed,) = reader.read(jaxpr, operands, like.marks, like.callers, inlined_calls=1)
  nodes = [
    like.replace(
      name=x.name,
      primitive=x.primitive,
      params=x.params,
      inputs=x.inputs,
      outputs=x.outputs,
      bodies=(),
    )
    for x in reader.nodes
  ]
  assert (computed.shape, computed.dtype) == (result.shape, result.dtype)
  if not nodes or list(nodes[-1].outputs) != [computed]:
    return [*nodes, identity(computed, result, like)]
  nodes[-1].outputs = [result]
  return nodes


def identity(source: Value, result: Value, like: Node) -> Node:
  return like.replace(
    name="copy", primitive=jax.lax.copy_p, params={}, inputs=[source], outputs=[result], bodies=()
  )


def first_entry(series: Value, result: Value, like: Node) -> list[Node]:
  """The nodes that make `result = series[0]`."""
  return nodes_of(_at_zero, [series], result, like)


def _at_zero(series: jax.Array) -> jax.Array:
  return jax.lax.index_in_dim(series, 0, keepdims=False)


def repeated(source: Value, result: Value, like: Node) -> Node:
  """The node that gives the source at each place along the result's first axis."""
  params = {
    "shape": result.shape,
    "broadcast_dimensions": tuple(range(1, len(result.shape))),
    "sharding": None,
  }
  primitive = jax.lax.broadcast_in_dim_p
  return identity(source, result, like).replace(
    name=primitive.name, primitive=primitive, params=params
  )


def equations_in(jaxpr: Any, steps_of_a_while: int) -> Iterator[tuple[Equation, int]]:
  """Yields each `while` and each equation without a body, with how often it runs.

  This is much quicker than reading a graph. A jaxpr that is called several times from within
  equally long loops is looked at once.
  """
  pending, seen = [(open_jaxpr(jaxpr), 1)], set()
  while pending:
    outer, passes = pending.pop()
    for equation in outer.eqns:
      name = equation.primitive.name
      has_bodies = name in BODIES or name == "custom_linear_solve"
      if name == "while" or not has_bodies:
        yield equation, passes
      if not has_bodies:
        continue
      steps = steps_of_a_while if name == "while" else equation.params.get("length", 1)
      inner_passes = passes * (steps if isinstance(steps, int) else 1)
      for inner in core.jaxprs_in_params(equation.params):
        if (id(inner), inner_passes) not in seen:
          seen.add((id(inner), inner_passes))
          pending.append((inner, inner_passes))


class _Reader:
  """It reads one graph. `expanded` keeps the expansions of equations for those of all bodies."""

  def __init__(
    self, platform: str, is_split: bool, screen: Screen, expanded: dict[Any, Any]
  ) -> None:
    self.nodes: list[Node] = []
    self._platform = platform
    self._is_split = is_split
    self._screen = screen
    self._expanded = expanded

  def read_graph(
    self, jaxpr: Any, marks: Mapping[str, Any], callers: tuple[Equation, ...]
  ) -> Graph:
    inputs = [Value(variable.aval, variable) for variable in open_jaxpr(jaxpr).invars]
    outputs = self.read(jaxpr, inputs, marks, callers, inlined_calls=0)
    return Graph(inputs, outputs, live_nodes(self.nodes, outputs), jaxpr)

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
      atom = core.Literal(data, variable.aval) if is_inlined else variable
      values[variable] = Value(variable.aval, atom, data)

    def value_of(atom: Any) -> Value:
      return Value(atom.aval, atom) if isinstance(atom, core.Literal) else values[atom]

    for equation in inner.eqns:
      name, inputs = expansions.name_of(equation.primitive), list(map(value_of, equation.invars))
      own_marks = equation.ctx.xla_metadata
      marks = {**outer_marks, **own_marks} if own_marks else outer_marks
      if call := self._as_plain_call(name, equation, inputs):
        outputs = self.read(*call, marks, (*callers, equation), inlined_calls + 1)
      elif (
        name == "platform_index"
        and (index := self._choice(equation.params["platforms"])) is not None
      ):
        aval = equation.outvars[0].aval
        outputs = [Value(aval, core.Literal(np.int32(index), aval))]
      else:
        outputs = [Value(v.aval, None if is_inlined else v) for v in equation.outvars]
        primitive, params = equation.primitive, equation.params
        node = Node(
          name, primitive, params, inputs, outputs, equation, marks, callers, inlined_calls
        )
        self._read_bodies(node)
        self.nodes.append(node)
      values.update(zip(equation.outvars, outputs, strict=True))
    return [value_of(atom) for atom in inner.outvars]

  def _read_bodies(self, node: Node) -> None:
    def read(jaxpr: Any) -> Graph:
      is_split = self._is_split and not is_manual(node)
      reader = _Reader(self._platform, is_split, self._screen, self._expanded)
      return reader.read_graph(jaxpr, node.marks, node.chain)

    if node.name in BODIES:
      held = (node.params[parameter] for parameter in BODIES[node.name])
      node.bodies = [
        read(jaxpr) for one in held for jaxpr in (one if type(one) is tuple else [one])
      ]
    elif self._stays_whole(node.equation):
      with jax.enable_x64(jax.config.jax_enable_x64 or node.primitive.name == _IN_DOUBLE):
        if jaxpr := self._expansion_of(node.equation):
          node.name, node.bodies = EXPANDED, [read(jaxpr)]

  def _stays_whole(self, equation: Equation) -> bool:
    """Whether XLA is to get the primitive, since its expansion is only right within a region."""
    is_ours = equation.primitive in PLAIN_FUNCTIONS
    return (is_ours and self._is_split) or equation.primitive.name in ("random_gamma", _IN_DOUBLE)

  def _as_plain_call(
    self, name: str, equation: Equation, inputs: Sequence[Value]
  ) -> tuple[Any, Sequence[Value]] | None:
    """The jaxpr that an equation runs and its operands, if inlining it would lose nothing."""
    params = equation.params
    if name in CALLS and not _asks_more_than_a_call(name, params):
      jaxpr = params[CALLS[name]]
    elif name == "custom_linear_solve":  # Its other jaxprs serve only derivatives.
      lengths, jaxpr = params["const_lengths"], params["jaxprs"].solve
      start = lengths.matvec + lengths.vecmat
      inputs = [*inputs[start : start + lengths.solve], *inputs[sum(lengths) :]]
    elif (
      name == "cond" and (index := self._choice(params.get("branches_platforms") or ())) is not None
    ):
      jaxpr, inputs = params["branches"][index], inputs[1:]
    elif self._stays_whole(equation) or (jaxpr := self._expansion_of(equation)) is None:
      return None
    if equation.effects or is_placed(equation):
      return None
    jaxpr = expansions.without_high_level_primitives(jaxpr)
    if any(np.size(data) > LARGEST_KNOWN_CONSTANT for data in getattr(jaxpr, "consts", ())):
      return None  # It would become a literal, which is compiled into the executable.
    if metadata := equation.ctx.xla_metadata:
      inner = (within.ctx.xla_metadata or {} for within in open_jaxpr(jaxpr).eqns)
      if not all(metadata.items() <= marks.items() for marks in inner):
        return None
    return jaxpr, inputs

  def _choice(self, owners: Sequence[Sequence[str] | None]) -> int | None:
    """The branch of `platform_dependent` for this platform. The default one comes last."""
    return next(
      (i for i, names in enumerate(owners) if names is None or self._platform in names), None
    )

  def _expansion_of(self, equation: Equation) -> Any:
    """The jaxpr through which the equation would be lowered, if that hides work from regions."""
    function = expansions.function_behind(equation, self._platform)
    if function is None:
      return None
    types = tuple(atom.aval for atom in equation.invars)
    key = (equation.primitive, types, equation.ctx, *equation.params.items())
    if key not in self._expanded:
      try:
        self._expanded[key] = expansions.traced_for(equation, function)
      except Exception as error:  # If it is at fault, it raises again when JAX lowers the equation.
        self._screen(error)
        self._expanded[key] = None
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
