"""The operands and results of `scan` and `while`, sorted by the part that each plays."""

import dataclasses
import importlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jax_linalg._jax.graphs import Graph, Node, Value


class Passed(NamedTuple):
  """A value outside a body, and what stands for it within."""

  outer: Value
  inner: Value


class Carried(NamedTuple):
  """A value that each pass through a loop hands to the next."""

  initial: Value
  current: Value  # An input of the body.
  updated: Value  # An output of the body.
  final: Value


@dataclasses.dataclass(frozen=True)
class Loop:
  """A `scan` or a `while`.

  Attributes:
    constants: the operands that the body reads whole.
    scanned: the operands of which each step reads one entry along the first axis.
    stacked: the results to which each step gives one.
    totalled: the results that are a sum over all steps. JAX has no such thing, so a loop with any
      must end up in a region.
    nodes: those of the body.
    test: the condition of a `while`. It reads `test_constants`, and then the carried values.
  """

  constants: Sequence[Passed]
  carried: Sequence[Carried]
  nodes: Sequence[Node]
  scanned: Sequence[Passed] = ()
  stacked: Sequence[Passed] = ()
  totalled: Sequence[Passed] = ()
  test: Graph | None = None
  test_constants: Sequence[Passed] = ()

  @classmethod
  def of(cls, node: Node) -> "Loop":
    body, test = node.bodies[-1], node.bodies[0] if node.name == "while" else None
    tested = node.params["cond_nconsts"] if test else 0
    constants, carried = _counts(node)
    taken = list(map(Passed, node.inputs[tested:], body.inputs))
    given = list(map(Passed, node.outputs, body.outputs))
    totals_start = len(given) - node.params.get("totalled", 0)
    return cls(
      taken[:constants],
      [
        Carried(*x, y.inner, y.outer)
        for x, y in zip(taken[constants:], given[:carried], strict=False)
      ],
      body.nodes,
      taken[constants + carried :],
      given[carried:totals_start],
      given[totals_start:],
      test,
      list(map(Passed, node.inputs[:tested], test.inputs)) if test else [],
    )

  def replace(self, **changes: Any) -> "Loop":
    return dataclasses.replace(self, **changes)

  def with_carries(self, carried: Sequence[Carried]) -> "Loop":
    """The loop with some of its carried values, among them all that its test reads."""
    if self.test is None:
      return self.replace(carried=carried)
    constants = self.test.inputs[: len(self.test_constants)]
    tested = [self.tested(carry) for carry in carried]
    test = dataclasses.replace(self.test, inputs=[*constants, *tested], is_rewritten=True)
    return self.replace(carried=carried, test=test)

  def tested(self, carry: Carried) -> Value:
    """What stands for a carried value within the test."""
    assert self.test
    place = next(i for i, x in enumerate(self.carried) if x.current is carry.current)
    return self.test.inputs[len(self.test_constants) + place]

  def as_node(self, like: Node) -> Node:
    """The loop as a node, with the length, the direction and the source line of another."""
    taken = [*self.constants, *(Passed(x.initial, x.current) for x in self.carried), *self.scanned]
    given = [*(Passed(x.final, x.updated) for x in self.carried), *self.stacked, *self.totalled]
    inputs, outputs = ([x.inner for x in passed] for passed in (taken, given))
    body = Graph(inputs, outputs, list(self.nodes), like.bodies[-1].jaxpr, is_rewritten=True)
    params = {**like.params, **self._counting_params(like.params)}
    params.pop("totalled", None)
    return like.replace(
      params=params | {"totalled": len(self.totalled)} if self.totalled else params,
      inputs=[x.outer for x in (*self.test_constants, *taken)],
      outputs=[x.outer for x in given],
      bodies=[self.test, body] if self.test else [body],
    )

  def _counting_params(self, old: Mapping[str, Any]) -> dict[str, Any]:
    if self.test:
      return {"cond_nconsts": len(self.test_constants), "body_nconsts": len(self.constants)}
    if "ft_in" not in old:  # Before JAX 0.11.
      return {"num_consts": len(self.constants), "num_carry": len(self.carried)}
    trees = importlib.import_module(type(old["ft_in"]).__module__)

    def groups(*parts: Sequence[Any]) -> Any:
      return trees.pack(tuple(trees.nones(len(part)) for part in parts))

    return {
      "ft_in": groups(self.constants, self.carried, self.scanned),
      "ft_out": groups(self.carried, self.stacked),
    }


def _counts(node: Node) -> tuple[int, int]:
  """How many inputs of a loop's body are constants, and how many after them are carried."""
  params = node.params
  if node.name == "while":
    return params["body_nconsts"], len(node.bodies[1].inputs) - params["body_nconsts"]
  if "ft_in" not in params:  # Before JAX 0.11.
    return params["num_consts"], params["num_carry"]
  constants, carried, _ = params["ft_in"].unpack()
  return len(constants), len(carried)


def unchanged_operands(node: Node) -> list[Passed]:
  """The operands that a node's bodies read as they are, in every pass."""
  if node.name in ("scan", "while"):
    loop = Loop.of(node)
    return [*loop.constants, *loop.test_constants]
  operands = node.inputs[node.name == "cond" :]
  return [Passed(*pair) for body in node.bodies for pair in zip(operands, body.inputs, strict=True)]


def handovers(node: Node) -> Iterator[tuple[Value, Value]]:
  """Each value that passes into, around or out of a node's bodies, and the value that it becomes.

  Where one has an axis more than the other, that is its first, along which a `scan` runs.
  """
  if node.name not in ("scan", "while"):
    for body in node.bodies:
      yield from zip(node.inputs[node.name == "cond" :], body.inputs, strict=True)
      yield from zip(body.outputs, node.outputs, strict=True)
    return
  loop = Loop.of(node)
  yield from (*loop.test_constants, *loop.constants, *loop.scanned)
  for initial, current, updated, final in loop.carried:
    yield from ((initial, current), (updated, current), (current, final))
  if loop.test:
    tested = loop.test.inputs[len(loop.test_constants) :]
    yield from zip((x.current for x in loop.carried), tested, strict=True)
  yield from ((x.inner, x.outer) for x in (*loop.stacked, *loop.totalled))
