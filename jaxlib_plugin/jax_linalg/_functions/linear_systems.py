"""`solve` and `inv`."""

import functools
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import adjoint, identity_like, standard_arithmetic
from jax_linalg._functions import arguments
from jax_linalg._functions.kernel import RoutedFunction
from jax_linalg._functions.substitution import solve_factored
from jax_linalg.ops import functions

# Up to here a matrix that a batch shares is copied for the kernel. Beyond, it is factored once.
_LARGEST_COPIED_ORDER = 8


def solve(a: ArrayLike, b: ArrayLike, *, assume_a: Literal["gen", "pos"] = "gen") -> Array:
  """Solves `a @ x = b`, like `jnp.linalg.solve`.

  Args:
    a: square matrices, `(..., n, n)`.
    b: one vector `(n,)`, or matrices `(..., n, k)` whose batch axes broadcast with those of `a`.
      For a batch of vectors, pass `b[..., None]` or use `jax.vmap`.
    assume_a: "gen" for LU with partial pivoting, or "pos" for Cholesky's method, if `a` is
      Hermitian positive definite.

  Returns:
    `x`, of shape `(..., n)` or `(..., n, k)`. It holds Inf or NaN where `a` is singular, and NaN
    where `a` is wrongly assumed to be positive definite.

  Example:
    >>> jax_linalg.solve(jnp.array([[2.0, 0.0], [1.0, 4.0]]), jnp.array([2.0, 9.0])).tolist()
    [1.0, 2.0]
  """
  a = arguments.matrix_or_scalar("solve", a)
  b = arguments.right_hand_sides("solve", b, a.shape[-1:])
  arguments.check_assumption("solve", assume_a)
  arguments.check_batches("solve", a=(a, 2), b=(b, min(b.ndim, 2)))
  x: Array = _solve(a, b, positive_definite=assume_a == "pos")
  return x


def inv(a: ArrayLike) -> Array:
  """The inverses of `a[..., n, n]`, like `jnp.linalg.inv`. A singular matrix gives Inf or NaN.

  Example:
    >>> jax_linalg.inv(jnp.array([[2.0, 4.0], [1.0, 4.0]])).tolist()
    [[1.0, -1.0], [-0.25, 0.5]]
  """
  x: Array = _inv(arguments.matrix("inv", a))
  return x


@functools.partial(jax.jit, static_argnames="positive_definite")
@standard_arithmetic()
def _solve(a: Array, b: Array, *, positive_definite: bool) -> Array:
  dtype, is_vector = arguments.result_dtype(a, b), b.ndim == 1
  a, b = arguments.widen(a, dtype), arguments.widen(b[:, None] if is_vector else b, dtype)
  a, b = (lax.expand_dims(x, range(max(a.ndim, b.ndim) - x.ndim)) for x in (a, b))
  a += jnp.zeros_like(b, shape=())  # In `shard_map`, the linear solve needs both to vary alike.
  kernel = functools.partial(_KERNEL, positive_definite=positive_definite)
  fixed = lax.stop_gradient(a)
  x: Array = lax.custom_linear_solve(
    lambda x: a @ x,
    _spread(b, over=a),
    lambda _, b: kernel(fixed, b)[0],
    lambda _, b: kernel(fixed.mT, b)[0],
  )
  return (x[..., 0] if is_vector else x).astype(dtype)


@jax.jit
def _inv(a: Array) -> Array:
  return inverse(arguments.widen(a)).astype(arguments.result_dtype(a))


@jax.custom_jvp
def inverse(a: Array) -> Array:
  return _KERNEL(a, positive_definite=False)[0]


@inverse.defjvp
@standard_arithmetic()
def _inverse_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
  x = inverse(*primals)
  return x, -(x @ tangents[0] @ x)


def _spread(x: Array, over: Array) -> Array:
  """Broadcasts the batch axes. Unlike `broadcast_to`, adding also passes on how they are split."""
  return x + jnp.zeros_like(over).sum(axis=(-2, -1), keepdims=True)


def _align(a: Array, b: Array | None = None) -> tuple[Array, ...]:
  if b is None:
    return (a,)
  n = a.shape[-1]
  is_copied = isinstance(n, int) and n <= _LARGEST_COPIED_ORDER
  return _spread(a, over=b) if is_copied else a, _spread(b, over=a)


@standard_arithmetic()
def _plain(a: Array, b: Array | None = None, *, positive_definite: bool) -> list[Array]:
  b = jnp.zeros_like(a) + identity_like(a) if b is None else b
  if not positive_definite:
    return [jnp.linalg.solve(a, b)]

  def solve_one(a: Array, b: Array) -> Array:
    return jax.scipy.linalg.cho_solve((lax.linalg.cholesky(a, symmetrize_input=False), True), b)

  return [jnp.vectorize(solve_one, signature="(n,n),(n,k)->(n,k)")(a, b)]


@standard_arithmetic()
def _plain_if_split(a: Array, b: Array | None = None, *, positive_definite: bool) -> list[Array]:
  if b is None or b.size == 0 or a.shape[:-2] == b.shape[:-2]:
    return _plain(a, b, positive_definite=positive_definite)
  # JAX's triangular solves with a shared matrix would gather b.
  if positive_definite:
    lower = lax.linalg.cholesky(a, symmetrize_input=False)
    return [solve_factored(lower, adjoint(lower), b)]
  lu, _, permutation = lax.linalg.lu(a)
  return [solve_factored(jnp.tril(lu, -1) + identity_like(a), lu, b, permutation)]


_KERNEL = RoutedFunction(
  functions.SOLVE,
  lambda *operands, positive_definite: [(operands[-1].dtype, operands[-1].shape[-2:])],
  _plain,
  _plain_if_split,
  _align,
)
