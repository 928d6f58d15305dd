"""The derivative of `jax.scipy.linalg.sqrtm`: from X X = A follows X dX + dX X = dA.

JAX's recurrence must not be differentiated. It selects a constant wherever an entry of the root is
zero, so with a rule for `schur` alone its derivative at a diagonal matrix is finite and wrong.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jax_linalg._derivatives.sylvester import solve_root_equation


def with_derivative(stock: Callable[[Array], Array]) -> Callable[[Array], Array]:
  @jax.custom_jvp
  def sqrtm(a: Array) -> Array:
    return stock(a)

  @sqrtm.defjvp
  def sqrtm_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (a,), (da,) = primals, tangents
    x = sqrtm(a)
    is_constant = da.dtype == jax.dtypes.float0
    return x, jnp.zeros_like(x) if is_constant else solve_root_equation(x, da.astype(x.dtype))

  return jax.jit(sqrtm)
