"""Which rule goes with which primitive. A rule that fails leaves JAX's own, or none, in place."""

import functools
from collections.abc import Callable
from typing import Any

from jax_linalg import _jax
from jax_linalg._derivatives import eigh, reflectors, schur, sqrtm, svd
from jax_linalg._derivatives.algebra import standard_arithmetic
from jax_linalg._jax import autodiff, scipy_sqrtm, versions
from jax_linalg._plugin import failure

_MISSING: dict[str, autodiff.Rule] = {
  "hessenberg": reflectors.hessenberg_jvp,
  "tridiagonal": reflectors.tridiagonal_jvp,
  "householder_product": reflectors.householder_product_jvp,
  "schur": schur.schur_jvp,
}
_EXTENDED: dict[str, autodiff.Rule] = {"eigh": eigh.eigh_jvp, "svd": svd.svd_jvp}


def install() -> None:
  if not versions.CAN_ADD_DERIVATIVES:
    return
  for name in _MISSING:
    failure.contain(f"the derivative of {name}", functools.partial(_define, name))
  for name in _EXTENDED:
    failure.contain(f"the derivative of {name}", functools.partial(_extend, name))


def _define(name: str) -> None:
  primitive = _jax.primitives_by_name()[name]
  if autodiff.has_jvp(primitive):
    return
  if name == "schur":  # Without this, its rule would make the derivative of `sqrtm` silently wrong.
    scipy_sqrtm.wrap(sqrtm.with_derivative)
  autodiff.define_jvp(primitive, standard_arithmetic()(_MISSING[name]))


@functools.cache
def _extend(name: str) -> None:
  ours = standard_arithmetic()(_EXTENDED[name])

  def rule(stock: Callable[[], Any], *args: Any, **params: Any) -> Any:
    attempt = functools.partial(ours, stock, *args, **params)
    return failure.contain(f"the derivative of {name}", attempt, fallback=stock)

  autodiff.extend_jvp(_jax.primitives_by_name()[name], rule)
