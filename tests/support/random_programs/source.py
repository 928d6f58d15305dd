"""A program as a tree of functions, whose statements are Python text."""

import dataclasses
import functools
import math
import re

import jax
import numpy as np

import jax_linalg
from random_programs.arguments import is_key

IMPORTS = """\
import jax, jax.numpy as jnp, jax.scipy as jsp, jax.scipy.optimize, jax.scipy.spatial.transform
import jax_linalg
from jax import lax, nn, random, vmap
from jax.experimental import sparse
from random_programs.arguments import arrays_in, integers, keys, normal, truths
"""
NAME = re.compile(r"\bv\d+\b")


@dataclasses.dataclass(eq=False, repr=False)
class Variable:
  """It prints as its name. Its shape is the one that its own function sees.

  Attributes:
    batch_axis: the axis along which the program's examples lie, if it has that.
  """

  name: str
  shape: tuple
  dtype: object
  batch_axis: int | None = None

  def __repr__(self):
    return self.name

  @property
  def size(self):
    return math.prod(self.shape)

  @property
  def rank(self):
    return len(self.shape)

  @property
  def type(self):
    return jax.ShapeDtypeStruct(self.shape, self.dtype)

  @property
  def kind(self):
    if is_key(self.dtype):
      return "key"
    return {"f": "real", "c": "complex", "b": "bool"}.get(np.dtype(self.dtype).kind, "integer")


@dataclasses.dataclass(frozen=True, eq=False)
class Statement:
  """`targets = text`, after the definitions of the functions that the text names.

  Attributes:
    targets: a variable, or tuples of them.
  """

  targets: object
  text: str
  functions: tuple = ()

  @property
  def variables(self):
    return jax.tree.leaves(self.targets)

  def names_read(self):
    return set(NAME.findall(self.text)).union(*(x.names_read() for x in self.functions))

  def lines(self, wrapper=None):
    for function in self.functions:
      yield from function.lines(wrapper)
    yield f"{self.targets} = {self.text}"
    if wrapper:
      yield from _wrapped(self.variables, wrapper)


@dataclasses.dataclass(frozen=True, eq=False)
class Function:
  """Attributes:
  results: a variable, or tuples of them.
  """

  name: str
  parameters: tuple
  statements: tuple
  results: object

  def __str__(self):
    return self.name

  def names_read(self):
    """Those from the functions around it."""
    read = {x.name for x in jax.tree.leaves(self.results)}
    defined = [*self.parameters, *(x for line in self.statements for x in line.variables)]
    return read.union(*(x.names_read() for x in self.statements)) - {x.name for x in defined}

  def lines(self, wrapper=None):
    """With `wrapper`, every variable passes through the function of that name."""
    yield f"def {self.name}({', '.join(x.name for x in self.parameters)}):"
    body = [
      *(_wrapped(self.parameters, wrapper) if wrapper else ()),
      *(line for statement in self.statements for line in statement.lines(wrapper)),
      f"return {self.results}",
    ]
    yield from (f"  {line}" for line in body)

  def pruned(self):
    """The function without the statements that no result depends on."""
    needed, kept = {x.name for x in jax.tree.leaves(self.results)}, []
    for statement in reversed(self.statements):
      if any(x.name in needed for x in statement.variables):
        functions = tuple(x.pruned() for x in statement.functions)
        kept.append(dataclasses.replace(statement, functions=functions))
        needed |= kept[-1].names_read()
    return dataclasses.replace(self, statements=tuple(reversed(kept)))


def _wrapped(variables, wrapper):
  return (f"{x} = {wrapper}({x}, {x.name[1:]})" for x in variables)


@functools.cache
def _imported():
  names = {}
  exec(IMPORTS, names)
  return names


def define(lines, name, **others):
  """Runs the lines, and returns what they call `name`."""
  names = _imported() | others
  exec("\n".join(lines), names)
  return names[name]


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
  """Attributes:
  body: a function without parameters, which reads the arguments by their names.
  arguments: for each variable, the text that makes it.
  has_x64: whether it runs with `jax_enable_x64`.
  """

  body: Function
  arguments: dict
  has_x64: bool

  def pruned(self):
    body = self.body.pruned()
    read = body.names_read()
    arguments = {x: text for x, text in self.arguments.items() if x.name in read}
    return Program(body, arguments, self.has_x64)

  @property
  def main(self):
    return dataclasses.replace(self.body, name="program", parameters=tuple(self.arguments))

  def __str__(self):
    setting = f'jax.config.update("jax_enable_x64", {self.has_x64})'
    args = ["args = [", *(f"  {text},  # {x}" for x, text in self.arguments.items()), "]"]
    return "\n".join([IMPORTS + setting, *self.main.lines(), *args])

  @property
  def function(self):
    """A new one each time. Call it within `settings()`."""
    return define(self.main.lines(), "program")

  @functools.cached_property
  def args(self):
    return define([f"args = [{', '.join(self.arguments.values())}]"], "args")

  def settings(self):
    return jax.enable_x64(self.has_x64)

  def lower(self, args=None):
    """With whatever the caller has forced or disabled."""
    with self.settings():
      return jax.jit(self.function).lower(*(self.args if args is None else args))

  def lower_as_stock(self, args=None):
    with jax_linalg.disabled():
      return self.lower(args)

  def run(self, compiled, args=None):
    """The results as NumPy arrays."""
    with self.settings():
      results = compiled(*(self.args if args is None else args))
    return [np.asarray(x) for x in jax.tree.leaves(results)]
