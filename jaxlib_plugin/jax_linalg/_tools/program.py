"""Whole programs for `check` and `tune`. Each can run as one region."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jax_linalg._tools import residuals
from jax_linalg._tools.inputs import Inputs

STEPS = 20


def _step(xp: Any, a: Any, p: Any) -> Any:
  """The next covariance of a Kalman filter that observes its state with unit noise."""
  identity = xp.eye(a.shape[-1], dtype=a.dtype)
  predicted = a @ p @ a.conj().swapaxes(-1, -2) + identity
  return xp.linalg.solve(predicted + identity, predicted)


def covariances(a: jax.Array) -> jax.Array:
  """After `STEPS` steps of such filters, with these dynamics."""
  p: jax.Array = lax.fori_loop(0, STEPS, lambda _, p: _step(jnp, a, p), jnp.zeros_like(a))
  return p


def noisy_paths(starts: jax.Array) -> jax.Array:
  """Where `STEPS` steps of a stochastic equation lead from each row. It has no linear algebra."""

  def follow(x: jax.Array, number: jax.Array) -> jax.Array:
    def step(i: jax.Array, x: jax.Array) -> jax.Array:
      noise = jax.random.normal(jax.random.key(STEPS * number + i), x.shape, x.dtype)
      return x + 0.1 * (jnp.sin(jnp.roll(x, 1)) - x + noise)

    end: jax.Array = lax.fori_loop(0, STEPS, step, x)
    return end

  return jax.vmap(follow)(starts, jnp.arange(len(starts), dtype=jnp.int32))


def slopes_of_a_filter(series: jax.Array) -> jax.Array:
  """For each row, the derivatives of its loss in each entry, and that of all losses in a rate.

  On a GPU this needs transposed series, a workspace and a sum over the batch.
  """

  def loss(rate: jax.Array, row: jax.Array) -> jax.Array:
    def step(x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
      return jnp.tanh(rate * x + y), x * x

    squares: jax.Array = lax.scan(step, row[0], row)[1]
    return squares.sum()

  def total(rate: jax.Array, series: jax.Array) -> jax.Array:
    return jax.vmap(loss, (None, 0))(rate, series).sum()

  in_rate, in_series = jax.grad(total, (0, 1))(jnp.asarray(0.5, series.dtype), series)
  return jnp.column_stack([in_series, jnp.full(len(series), in_rate / len(series))])


def operands(inputs: Inputs) -> list[np.ndarray]:
  return [inputs.square()]


def residual(a: np.ndarray, p: np.ndarray) -> float:
  expected = np.zeros_like(a)
  for _ in range(STEPS):
    expected = _step(np, a, expected)
  return residuals.distance(p, expected)
