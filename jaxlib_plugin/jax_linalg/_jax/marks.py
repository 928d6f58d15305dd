"""Marks on equations. They are part of jit's cache key, and survive every transformation."""

import functools
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import jax
from jax._src import xla_metadata
from jax._src.interpreters import mlir

from jax_linalg._jax.jaxprs import Equation
from jax_linalg._jax.lowering import Context
from jax_linalg._jax.versions import ABORTS_ON_MARKED_CONSTANTS

_metadata_state = vars(jax._src).get("xla_metadata_lib", xla_metadata)


def marking(marks: Mapping[str, str]) -> AbstractContextManager[None]:
  if ABORTS_ON_MARKED_CONSTANTS:
    _leave_constants_unmarked()
  return xla_metadata.set_xla_metadata(**marks)


@functools.cache
def _leave_constants_unmarked() -> None:
  mark = vars(mlir)["wrap_xla_metadata_in_place"]

  def mark_unless_constant(ctx: Context, operation: Any) -> None:
    if getattr(operation, "name", None) != "stablehlo.constant":
      mark(ctx, operation)

  vars(mlir)["wrap_xla_metadata_in_place"] = mark_unless_constant


def marks_of(source: Context | Equation) -> Mapping[str, Any]:
  """An equation's own marks, and during lowering also those of the equations around it."""
  if not isinstance(source, Context):
    return source.ctx.xla_metadata or {}
  # A jaxpr traced before `disabled()` and evaluated within it is marked on its top level only.
  on_equation = source.jaxpr_eqn_ctx and source.jaxpr_eqn_ctx.xla_metadata
  return {**(_metadata_state.current_xla_metadata() or {}), **(on_equation or {})}
