"""Checks that JAX's internals are where we expect them."""

import inspect
from typing import Any

import jax
from jax._src import core, dispatch, xla_metadata
from jax._src.custom_partitioning_sharding_rule import sdy_sharding_rule_to_mlir
from jax._src.interpreters import ad, batching, mlir

from jax_linalg._jax.jaxprs import Equation
from jax_linalg._jax.lowering import Context, stock_lowering
from jax_linalg._jax.marks import _metadata_state
from jax_linalg._jax.versions import CAN_PARTITION


def _check_internals() -> None:
  """Fails now for what would otherwise fail in the middle of a user's program."""
  fields: dict[Any, set[str]] = {
    Context: {"avals_in", "avals_out", "jaxpr_eqn_ctx", "module_context", "primitive", "replace"},
    mlir.ModuleContext: {"axis_context", "backend", "lowering_parameters", "platforms"},
    mlir.LoweringParameters: {"for_export"},
    Equation: {"ctx", "invars", "outvars", "params", "primitive", "replace"},
    core.JaxprEqnContext: {"xla_metadata"},
    core: {"jaxprs_in_params"},
    mlir: {
      "dense_int_array",
      "dtype_to_ir_type",
      "hlo",
      "full_like_aval",
      "ir",
      "ir_attribute",
      "register_lowering",
    },
    xla_metadata: {"set_xla_metadata"},
    _metadata_state: {"current_xla_metadata"},
    ad: {"instantiate_zeros"},
    batching: {"fancy_primitive_batchers"},
    dispatch: {"apply_primitive"},
  }
  for holder, wanted in fields.items():
    arguments = inspect.signature(holder).parameters if isinstance(holder, type) else ()
    if missing := wanted - {*dir(holder), *getattr(holder, "__annotations__", ()), *arguments}:
      raise ImportError(f"{holder.__name__} has no {', '.join(sorted(missing))}")
  if not callable(stock_lowering(jax.lax.add_p, "cpu")):
    raise ImportError("lowering rules are stored in another way")
  if CAN_PARTITION:
    inspect.signature(sdy_sharding_rule_to_mlir).bind("rule", "operand types", "result types")


_check_internals()
