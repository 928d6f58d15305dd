"""The derivative of `eigh`, in which a repeated eigenvalue spoils only its own eigenvectors.

With B = Vᴴ dA V, dλⱼ = bⱼⱼ and dvⱼ = Σᵢ vᵢ bᵢⱼ / (λⱼ - λᵢ) over i ≠ j. That is JAX's rule, whose
transpose multiplies the zero cotangent of an unused vector by 1/0 and so spoils everything.

A zero cotangent does not prove that a vector is unused: in V f(Λ) Vᴴ it is also zero wherever
f(λ) = 0, and 0/0 then stands for f'(λ). But a differentiable function of V alone cannot depend on
the basis of an eigenspace. So the term is dropped only if no eigenvalue is used, which JAX tells a
primitive's transpose by a symbolic zero.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import (
  adjoint,
  diagonal,
  differences,
  keep,
  offsets,
  standard_arithmetic,
)
from jax_linalg._jax import autodiff as compat


def eigh_jvp(stock: Callable[[], Any], a: Array, da: Array, **params: Any) -> Any:
  if params.get("subset_by_index") is not None:
    return stock()
  v, w = lax.linalg.eigh_p.bind((a + adjoint(a)) / 2, **params)
  b, gaps = adjoint(v) @ da @ v, differences(w)
  distinct = gaps != 0
  dv = v @ (b * keep(distinct, 1 / jnp.where(distinct, gaps, 1)))
  repeated = (~distinct & (offsets(a) != 0)).any(-2)
  return (v, w), _spoil_p.bind(repeated, dv, diagonal(b.real), spare_zeros=False)


@standard_arithmetic()
def _spoil(repeated: Array, dv: Array, *dw: Array, spare_zeros: bool) -> list[Array]:
  """Puts NaN in the repeated columns of `dv`, and passes `dw` on."""
  spoiled = repeated[..., None, :]
  if spare_zeros:  # The product with Vᴴ that follows spreads one NaN over its column.
    spoiled &= dv != 0
  return [jnp.where(spoiled, dv * jnp.nan, dv), *dw]


def _transpose(repeated: Array, dv: Array | None, *dw: Array | None) -> list[Array | None]:
  if dv is not None:
    values_unused = len(dw) == 1 and dw[0] is None
    (dv,) = _spoil_p.bind(repeated, dv, spare_zeros=values_unused)
  return [dv, *dw]


_spoil_p = compat.define_masking_primitive(
  "jax_linalg_spoil_repeated", _spoil, _transpose, tangent_params={"spare_zeros": False}
)
