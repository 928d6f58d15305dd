"""Whole programs for `demo`, written as a user would. Some suit the plugin, and some do not."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
from jax import Array, lax

Program = tuple[Callable[..., Any], tuple[Any, ...]]


def _normal(*shape: int) -> np.ndarray:
  return np.random.default_rng(shape).standard_normal(shape, np.float32)


def kalman_filters(count: int = 500, steps: int = 50) -> Program:
  """Each tracks a position and a velocity in the plane."""
  dynamics = np.eye(4, dtype=np.float32) + 0.1 * np.eye(4, k=2, dtype=np.float32)

  def step(state: tuple[Array, Array], seen: Array) -> Any:
    mean, covariance = dynamics @ state[0], dynamics @ state[1] @ dynamics.T + 0.01 * jnp.eye(4)
    innovation = covariance[:2, :2] + 0.1 * jnp.eye(2)
    gain = jnp.linalg.solve(innovation, covariance[:2]).T
    mean += gain @ (seen - mean[:2])
    return (mean, covariance - gain @ innovation @ gain.T), mean

  def track(uncertainty: Array, positions: Array) -> Array:
    means: Array = lax.scan(step, (jnp.zeros(4), uncertainty * jnp.eye(4)), positions)[1]
    return means

  return jax.vmap(track), (1 + _normal(count) ** 2, _normal(count, steps, 2))


def pendulums(count: int = 1000, steps: int = 100) -> Program:
  """Runge-Kutta steps of damped pendulums. There is no linear algebra here."""

  def slope(state: Array) -> Array:
    angle, speed = state
    return jnp.stack([speed, -jnp.sin(angle) - 0.1 * speed])

  def step(_: Array, state: Array, dt: float = 0.02) -> Array:
    k1 = slope(state)
    k2 = slope(state + dt / 2 * k1)
    k3 = slope(state + dt / 2 * k2)
    k4 = slope(state + dt * k3)
    return state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

  return jax.vmap(lambda start: lax.fori_loop(0, steps, step, start)), (_normal(count, 2),)


def mixture(points: int = 5000, components: int = 8) -> Program:
  """One step of expectation maximisation for a mixture of Gaussians in three dimensions."""

  def improve(xs: Array, means: Array, covariances: Array) -> tuple[Array, Array]:
    densities = jax.vmap(jax.scipy.stats.multivariate_normal.logpdf, (None, 0, 0))
    weights = jax.nn.softmax(densities(xs, means, covariances), axis=0)
    weights /= weights.sum(1, keepdims=True)
    means = weights @ xs
    offsets = xs - means[:, None]
    return means, jnp.einsum("kn,kni,knj->kij", weights, offsets, offsets)

  covariances = np.tile(np.eye(3, dtype=np.float32), (components, 1, 1))
  return improve, (_normal(points, 3), _normal(components, 3), covariances)


def gaussian_process(points: int = 500) -> Program:
  """The likelihood of one data set. Most of its time goes to one large factorisation."""

  def log_likelihood(xs: Array, ys: Array) -> Array:
    squares = ((xs[:, None] - xs) ** 2).sum(-1)
    factor = jnp.linalg.cholesky(jnp.exp(-squares / 2) + jnp.eye(len(xs)))
    whitened = jsl.solve_triangular(factor, ys, lower=True)
    return -whitened @ whitened / 2 - jnp.log(jnp.diag(factor)).sum()

  return log_likelihood, (_normal(points, 2), _normal(points))


def network(examples: int = 256, width: int = 256) -> Program:
  """The gradient of a neural network with two layers, which is mostly large products."""

  def loss(weights: Array, xs: Array) -> Array:
    return jnp.mean((jnp.tanh(xs @ weights[0]) @ weights[1] - xs) ** 2)

  return jax.grad(loss), (_normal(2, width, width) / width**0.5, _normal(examples, width))


PROGRAMS: dict[str, Callable[[], Program]] = {
  "500 Kalman filters, 50 steps": kalman_filters,
  "1,000 pendulums, 100 steps": pendulums,
  "Gaussian mixture, 5,000 points": mixture,
  "Gaussian process, 500 points": gaussian_process,
  "Neural network, gradient": network,
}
