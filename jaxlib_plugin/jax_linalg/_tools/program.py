"""A whole program for `check` and `tune`, which runs as one region on CPU."""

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


def operands(inputs: Inputs) -> list[np.ndarray]:
  return [inputs.square()]


def residual(a: np.ndarray, p: np.ndarray) -> float:
  expected = np.zeros_like(a)
  for _ in range(STEPS):
    expected = _step(np, a, expected)
  return residuals.distance(p, expected)
