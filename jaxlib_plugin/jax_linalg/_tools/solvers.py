"""The catalogue of solvers: a well-conditioned call of each, for tests and benchmarks."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

import jax_linalg
from jax_linalg._tools.inputs import Inputs


class Solver(NamedTuple):
  call: Callable[..., Any]
  operands: Callable[[Inputs], Sequence[np.ndarray]]
  sizes: Sequence[int] = (2, 6, 12)  # Typical values of `Inputs.n`.


_LENGTHS, _BLOCK_ORDERS = (16, 128, 512), (2, 4, 8)


def _band(diagonals: slice) -> Callable[[Inputs], Sequence[np.ndarray]]:
  return lambda x: [x.band()[:, diagonals], x.right_hand_sides()]


def _blocks(x: Inputs) -> list[np.ndarray]:
  return x.blocks(count=16)


def _far_from_the_cut(x: Inputs) -> list[np.ndarray]:
  return [x.lower_triangular() + x.square()]


def _stable(x: Inputs) -> list[np.ndarray]:
  """In both continuous and discrete time."""
  return [x.square() / x.n - np.eye(x.n, dtype=x.dtype) / 2, x.hermitian()]


def _plant(x: Inputs) -> list[np.ndarray]:
  inputs = Inputs(x.dtype, x.batch, max(x.n // 2, 1), x.n)
  return [x.square(), inputs.rectangular(), x.positive_definite(), inputs.positive_definite()]


def _plant_with_e_and_s(x: Inputs) -> list[np.ndarray]:
  a, b, q, r = _plant(x)
  identity = np.eye(x.n, dtype=x.dtype)
  return [(a - identity) / 2, b, q, r, identity + x.square() / 4, b[:, ::-1] / 4]


def _factor(x: Inputs) -> list[np.ndarray]:
  return [np.triu(x.positive_definite()), x.signals()]


SOLVERS = {
  "solve_banded": Solver(
    functools.partial(jax_linalg.solve_banded, (2, 2)), _band(slice(5)), _LENGTHS
  ),
  "solve_banded, general": Solver(
    functools.partial(jax_linalg.solve_banded, (2, 1)), _band(slice(1, 5)), _LENGTHS
  ),
  "solveh_banded": Solver(jax_linalg.solveh_banded, _band(slice(3)), _LENGTHS),
  "solveh_banded, lower": Solver(
    functools.partial(jax_linalg.solveh_banded, lower=True), _band(slice(2, 4)), _LENGTHS
  ),
  "solve_block_tridiagonal": Solver(jax_linalg.solve_block_tridiagonal, _blocks, _BLOCK_ORDERS),
  "solve_block_tridiagonal, pos": Solver(
    lambda dl, d, du, b: jax_linalg.solve_block_tridiagonal(dl, d, None, b, assume_a="pos"),
    _blocks,
    _BLOCK_ORDERS,
  ),
  "logm": Solver(jax_linalg.logm, _far_from_the_cut),
  "fractional_matrix_power": Solver(
    functools.partial(jax_linalg.fractional_matrix_power, t=1.3), _far_from_the_cut
  ),
  "solve_continuous_lyapunov": Solver(jax_linalg.solve_continuous_lyapunov, _stable),
  "solve_discrete_lyapunov": Solver(jax_linalg.solve_discrete_lyapunov, _stable),
  "solve_continuous_are": Solver(jax_linalg.solve_continuous_are, _plant),
  "solve_continuous_are, general": Solver(jax_linalg.solve_continuous_are, _plant_with_e_and_s),
  "solve_discrete_are": Solver(jax_linalg.solve_discrete_are, _plant),
  "solve_discrete_are, general": Solver(jax_linalg.solve_discrete_are, _plant_with_e_and_s),
  "cholesky_update": Solver(jax_linalg.cholesky_update, _factor),
  "cholesky_update, down": Solver(
    lambda r, w: jax_linalg.cholesky_update(r.mT, w / 4, lower=True, downdate=True), _factor
  ),
  "polar, proper": Solver(
    lambda a: jnp.stack(jax_linalg.polar(a.real, proper=True), -1),
    lambda x: [x.square() / 4 + np.diag([-1, *range(2, x.n + 1)]).astype(x.dtype)],
  ),
}
