"""`cholesky_update`, which also gives JAX's primitive of that name its missing rules."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import adjoint, offsets, standard_arithmetic
from jax_linalg._functions import arguments
from jax_linalg._functions.batches import with_one_batch
from jax_linalg._functions.solver import Loop, solver
from jax_linalg.ops import functions


def cholesky_update(
  r_matrix: ArrayLike, w_vector: ArrayLike, *, lower: bool = False, downdate: bool = False
) -> Array:
  """The Cholesky factor of A + w wᴴ from that of A = Rᴴ R, like `jax.lax.linalg.cholesky_update`.

  Args:
    r_matrix: factors `(..., n, n)`, of which only the triangle is read.
    w_vector: vectors `(..., n)`. The batch axes broadcast.
    lower: whether the factor and the result are L = Rᴴ, as `jnp.linalg.cholesky` gives them.
    downdate: whether to subtract w wᴴ instead. The result is NaN unless that is positive definite.

  Example:
    >>> r, w = jnp.array([[5.0]]), jnp.array([3.0])
    >>> round(jax_linalg.cholesky_update(r, w, downdate=True).item(), 5)
    4.0
  """
  r = arguments.matrix("cholesky_update", r_matrix, name="r_matrix")
  w = arguments.shaped("cholesky_update", "w_vector", w_vector, r.shape[-1:])
  arguments.check_batches("cholesky_update", r_matrix=(r, 2), w_vector=(w, 1))
  x: Array = _cholesky_update(r, w, lower=bool(lower), downdate=bool(downdate))
  return x


def complete_jaxs_primitive() -> None:
  from jax_linalg._jax import autodiff

  autodiff.complete(functions.CHOLESKY_UPDATE.name, cholesky_update)


@functools.partial(jax.jit, static_argnames=("lower", "downdate"))
@standard_arithmetic()
def _cholesky_update(r: Array, w: Array, *, lower: bool, downdate: bool) -> Array:
  dtype = arguments.result_dtype(r, w)
  row, r = with_one_batch([arguments.widen(x, dtype) for x in (w.conj(), r)], (1, 2))
  updated = _updated(downdate, row[..., None, :], adjoint(r) if lower else r)
  return (adjoint(updated) if lower else updated).astype(dtype)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _updated(downdate: bool, row: Array, r: Array) -> Array:
  """The factor of Rᴴ R ± rowᴴ row."""
  return _KERNEL(row, r, downdate=downdate)[0]


@_updated.defjvp
@standard_arithmetic()
def _updated_jvp(downdate: bool, primals: Any, tangents: Any) -> tuple[Array, Array]:
  """dU = Φ(U⁻ᴴ dA U⁻¹) U, where Φ keeps the upper triangle and halves the diagonal."""
  u = _updated(downdate, *primals)
  # Dividing the factors by U, and not their product, keeps the condition from being squared.
  (row, r), (d_row, dr) = (
    [lax.linalg.triangular_solve(u, x) for x in (row, jnp.triu(r))]
    for row, r in (primals, tangents)
  )
  half = adjoint(r) @ dr + (-1 if downdate else 1) * adjoint(row) * d_row
  phi = jnp.triu(half + adjoint(half))
  return u, jnp.where(offsets(u) == 0, phi / 2, phi) @ u


def _update_one(loop: Loop[Any], row: Array, r: Array, *, downdate: bool) -> Array:
  """The method is that of kernels/algorithms/cholesky_update.h, which explains it."""

  def rotate(z: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
    own, on_diagonal = step
    a, b = (jnp.where(on_diagonal, x, 0).sum() for x in (own, z))
    if downdate:
      h = jnp.sqrt(abs(a) - abs(b)) * jnp.sqrt(abs(a) + abs(b))
      new = (a / h).conj() * own - (b / h).conj() * z
      rest = h / a.conj() * z - b / a.conj() * new
    else:
      h = jnp.hypot(abs(a), abs(b))
      new, rest = (a / h).conj() * own + (b / h).conj() * z, a / h * z - b / h * own
    new = jnp.where(on_diagonal, jnp.where(h > 0, h, jnp.nan), new)
    return jnp.where(b == 0, z, rest), jnp.where(b == 0, own, new)

  return jnp.triu(lax.scan(rotate, row[0], (jnp.triu(r), offsets(r) == 0))[1])


_KERNEL = solver(functions.CHOLESKY_UPDATE, _update_one, (2, 2))
