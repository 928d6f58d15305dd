"""The primitives that have bodies. `translation/control.py` says what they mean."""

from typing import Any

from jax_linalg._jax.graphs import EXPANDED, Node
from jax_linalg._regions.rules.rule import Kind, Labels, rule

# A loop over the long axis of some nodes. `analysis/rolling.py` makes it.
ROLL = "roll"


def _no_labels(node: Node) -> Labels:
  """The axes of the operands and results are tied to those within the bodies instead."""
  return []


def _has_no_steps(node: Node) -> str | None:
  length = node.params["length"]
  return None if isinstance(length, int) and 0 < length < 2**31 else "its length is out of range"


@rule("scan", _no_labels, kind=Kind.CONTROLS, objection=_has_no_steps)
def _scan(
  *,
  length: int,
  reverse: bool,
  unroll: Any,
  jaxpr: Any,
  totalled: int = 0,
  ft_in: Any = None,
  ft_out: Any = None,
  num_consts: Any = None,
  num_carry: Any = None,
  linear: Any = None,
  _split_transpose: Any = None,
) -> None:
  """Like the functions below, it only names the parameters that are understood."""


@rule("while", _no_labels, kind=Kind.CONTROLS)
def _while(
  *, cond_nconsts: int, body_nconsts: int, cond_jaxpr: Any, body_jaxpr: Any, totalled: int = 0
) -> None: ...


@rule("cond", _no_labels, kind=Kind.CONTROLS, dtype_kinds="iV")
def _cond(*, branches: Any) -> None: ...


@rule("remat2", _no_labels, kind=Kind.CONTROLS)
def _checkpoint(*, jaxpr: Any, prevent_cse: Any, differentiated: bool, policy: Any) -> None: ...


@rule(f"{EXPANDED} {ROLL}", _no_labels, kind=Kind.CONTROLS)
def _any_parameters(**params: Any) -> None: ...
