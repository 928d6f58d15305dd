"""`sqrtm`."""

import jax
from jax import Array
from jax.typing import ArrayLike

from jax_linalg._derivatives.sylvester import solve_root_equation
from jax_linalg._functions import arguments
from jax_linalg._functions.kernel import RoutedFunction
from jax_linalg.ops import functions


def sqrtm(a: ArrayLike) -> Array:
  """The principal square roots of the matrices `a[..., n, n]`, like `jax.scipy.linalg.sqrtm`.

  The result is always complex. A matrix that has no root gives NaN or Inf. Derivatives exist
  unless an eigenvalue is zero or negative, and repeated eigenvalues do them no harm. For a
  positive definite matrix, `hermitian_function(a, jnp.sqrt)` is faster, and keeps it real.

  Example:
    >>> jax_linalg.sqrtm(jnp.array([[4.0, 4.0], [0.0, 4.0]])).real.tolist()
    [[2.0, 1.0], [0.0, 2.0]]
  """
  x: Array = _sqrtm(arguments.matrix_or_scalar("sqrtm", a))
  return x


@jax.jit
def _sqrtm(a: Array) -> Array:
  return principal_root(arguments.to_complex(arguments.widen(a)))


@jax.custom_jvp
def principal_root(a: Array) -> Array:
  return _KERNEL(a)[0]


@principal_root.defjvp
def _root_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
  x = principal_root(*primals)
  return x, solve_root_equation(x, *tangents)  # X dX + dX X = dA


def _plain(a: Array) -> list[Array]:
  root = jax.numpy.vectorize(jax.scipy.linalg.sqrtm, signature="(n,n)->(n,n)")
  return [a if a.size == 0 else root(a)]


_KERNEL = RoutedFunction(functions.SQRTM, lambda a: [(a.dtype, a.shape[-2:])], _plain)
