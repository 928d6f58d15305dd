"""Lowering a program while seeing which equation, within which others, is being lowered.

A lowering rule is not told its equation, and JAX lowers only the first of equal ones. So for as
long as one watched lowering takes, the function that lowers a jaxpr is wrapped.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from jax._src import source_info_util
from jax._src.interpreters import mlir

from jax_linalg._jax.jaxprs import Equation, Jaxpr
from jax_linalg._jax.sharding import partition_count_in

_one_at_a_time = threading.RLock()


class Step(NamedTuple):
  """An equation that is being lowered, and the jaxpr that holds it."""

  equation: Equation
  jaxpr: Jaxpr
  partitions: int


class Watch:
  """Calls `on_equation` before each equation is lowered, when that is the last of `path`."""

  def __init__(self, on_equation: Callable[[], None]) -> None:
    self.path: list[Step] = []
    self._on_equation = on_equation
    self._thread = threading.get_ident()
    self._module: Any = None
    self._unshared_depth = 0  # JAX must not reuse its lowering of this many steps of the path.

  def lower(self, traced: Any, platform: str) -> Sequence[int]:
    """Lowers what `jit` has traced, and returns which of its arguments the program kept."""

    def jaxpr_subcomp(context: Any, jaxpr: Jaxpr, *args: Any, **kwargs: Any) -> Any:
      if not self.sees(context):
        return stock(context, jaxpr, *args, **kwargs)
      self._module, depth = context.module, len(self.path)
      visited: Any = _Visited(jaxpr, lambda: self._visit(context, jaxpr, depth))
      try:
        return stock(context, visited, *args, **kwargs)
      finally:
        del self.path[depth:]

    with _one_at_a_time:
      stock = mlir.jaxpr_subcomp
      vars(mlir)["jaxpr_subcomp"] = jaxpr_subcomp
      try:
        lowered = traced.lower(lowering_platforms=(platform,))
      finally:
        vars(mlir)["jaxpr_subcomp"] = stock
    return sorted(lowered._lowering.compile_args["kept_var_idx"])

  def sees(self, context: Any) -> bool:
    """Another thread, or a rule that computes a constant, may lower another program meanwhile."""
    is_ours = self._module is None or self._module is context.module
    return is_ours and threading.get_ident() == self._thread

  def visit_equals_too(self) -> None:
    """Has JAX lower anew the equations that equal the current one, or one of those around it."""
    self._unshared_depth = len(self.path)

  def _visit(self, context: Any, jaxpr: Jaxpr, depth: int) -> Iterator[Equation]:
    partitions = partition_count_in(context)
    for equation in jaxpr.eqns:
      self.path[depth:] = [Step(equation, jaxpr, partitions)]
      self._on_equation()
      yield _prepared(equation)
      if self._unshared_depth > depth:
        self._unshared_depth = depth
        context.cached_primitive_lowerings.clear()
        getattr(context, "lowering_cache", {}).clear()  # JAX 0.5.0 has only the first.


def _prepared(equation: Equation) -> Equation:
  params = equation.params
  if equation.primitive.name == "scan" and "unroll" in params:
    params = {**params, "unroll": 1}  # An unrolled body would be recorded several times.
  # What the equation's rule traces would inherit its source line, and so lose its own.
  return equation.replace(params=params, source_info=source_info_util.new_source_info())


class _Visited:
  """Stands in for a jaxpr, and for its list of equations, over which it iterates by `visit`."""

  def __init__(self, jaxpr: Jaxpr, visit: Callable[[], Iterator[Equation]]) -> None:
    self._jaxpr, self._visit = jaxpr, visit

  def __getattr__(self, name: str) -> Any:
    return self if name == "eqns" else getattr(self._jaxpr, name)

  def __iter__(self) -> Iterator[Equation]:
    return self._visit()

  def __reversed__(self) -> Iterator[Equation]:
    return reversed(self._jaxpr.eqns)
