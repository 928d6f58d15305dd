"""Which rule goes with which primitive."""

from jax_linalg import _jax
from jax_linalg._derivatives import eigh, reflectors, schur, sqrtm, svd
from jax_linalg._derivatives.algebra import standard_arithmetic
from jax_linalg._jax import autodiff as compat

_MISSING: dict[str, compat.Rule] = {
  "hessenberg": reflectors.hessenberg_jvp,
  "tridiagonal": reflectors.tridiagonal_jvp,
  "householder_product": reflectors.householder_product_jvp,
  "schur": schur.schur_jvp,
}
_EXTENDED = {"eigh": eigh.eigh_jvp, "svd": svd.svd_jvp}


def install() -> None:
  if not compat.IS_SUPPORTED:
    return
  primitives = _jax.linalg_primitives()
  # First, because the rule for `schur` without this one would make `sqrtm` silently wrong.
  if not compat.has_jvp(primitives["schur"]):
    compat.wrap_sqrtm(sqrtm.with_derivative)
  for name, missing in _MISSING.items():
    if not compat.has_jvp(primitives[name]):
      compat.define_jvp(primitives[name], standard_arithmetic()(missing))
  for name, extended in _EXTENDED.items():
    compat.extend_jvp(primitives[name], standard_arithmetic()(extended))
