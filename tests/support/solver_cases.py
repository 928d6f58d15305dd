"""A well-conditioned call of each solver, for the tests that treat them alike."""

import jax.numpy as jnp
import numpy as np

import jax_linalg
from matrices import random


def _hermitian(a):
  return (a + a.mT.conj()) / 2


def _plant(n, draw):
  e = np.eye(n) + draw(n, n) / 8
  return (
    draw(n, n) / 2,
    draw(n, 2),
    3 * np.eye(n) + draw(n, n) / 8,
    2 * np.eye(2) + draw(2, 2) / 8,
    e,
    draw(n, 2) / 8,
  )


def _blocks(n, draw):
  return draw(3, n, n) / 4, 4 * np.eye(n) + draw(4, n, n) / 4, draw(3, n, n) / 4, draw(4, n, 2)


def _band(rows, main):
  def operands(n, draw):
    return draw(rows, n + 3) / 4 + 3 * (np.arange(rows) == main)[:, None], draw(n + 3, 2)

  return operands


def _near_identity(n, draw):
  return (2 * np.eye(n) + draw(n, n) / 4,)


def _stable(n, draw):
  return draw(n, n) / 16 - np.eye(n) / 2, draw(n, n)


def _factor(n, draw):
  return 3 * np.eye(n) + np.triu(draw(n, n), 1) / 4, draw(n) / 4


def _positive_blocks(dl, d, du, b):
  return jax_linalg.solve_block_tridiagonal(dl, _hermitian(d), None, b, assume_a="pos")


# For each: the function, and what makes its operands from an order and a source of entries.
SOLVERS = {
  "solve_banded": (lambda ab, b: jax_linalg.solve_banded((2, 1), ab, b), _band(4, 1)),
  "solveh_banded": (jax_linalg.solveh_banded, _band(3, 2)),
  "solveh_banded, lower": (lambda ab, b: jax_linalg.solveh_banded(ab, b, lower=True), _band(2, 0)),
  "solve_block_tridiagonal": (jax_linalg.solve_block_tridiagonal, _blocks),
  "solve_block_tridiagonal, pos": (_positive_blocks, _blocks),
  "logm": (jax_linalg.logm, _near_identity),
  "fractional_matrix_power": (lambda a: jax_linalg.fractional_matrix_power(a, 1.3), _near_identity),
  "solve_continuous_lyapunov": (jax_linalg.solve_continuous_lyapunov, _stable),
  "solve_discrete_lyapunov": (jax_linalg.solve_discrete_lyapunov, _stable),
  "solve_continuous_are": (jax_linalg.solve_continuous_are, _plant),
  "solve_discrete_are": (jax_linalg.solve_discrete_are, _plant),
  "cholesky_update": (jax_linalg.cholesky_update, _factor),
  "cholesky_update, down": (
    lambda r, w: jax_linalg.cholesky_update(r.mT, w, lower=True, downdate=True),
    _factor,
  ),
  "polar, proper": (
    lambda a: jnp.stack(jax_linalg.polar(a.real, proper=True), -1),
    lambda n, draw: (np.diag([-1, *range(2, n + 1)]) + draw(n, n) / 8,),
  ),
}


def operands(name, batch, n=3, dtype=np.float64):
  seeds = iter(range(100))
  arrays = SOLVERS[name][1](n, lambda *shape: random((*batch, *shape), dtype, next(seeds)))
  return [x.astype(dtype) for x in arrays]
