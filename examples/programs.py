"""Programs whose time lies between their factorisations: control, quantum chemistry and elasticity.

Each returns `(fn, args)` with seeded inputs; time `jax.jit(fn)(*args)`. Build and run those in
`DOUBLE_PRECISION` under `jax_enable_x64`, and the others without.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
from jax import Array, lax

Program = tuple[Callable[..., Any], tuple[Any, ...]]


def real(x: Any) -> Array:
  """An array in the default precision."""
  return jnp.asarray(x, dtype=float)


def tracks(*shape: int) -> Array:
  """Noisy positions in the plane, with time along the last axis of `shape`."""
  rng = np.random.default_rng(0)
  phases = rng.uniform(0, 6, size=(*shape[:-1], 1, 2))
  times = np.arange(shape[-1])[:, None]
  return real(np.sin(0.05 * times + phases) + 0.3 * rng.normal(size=(*shape, 2)))


def _feedback(steps: tuple[Array, ...], q: Array, r: Array, final_slope: Array) -> Any:
  """The gains and offsets of time-varying LQR, from its backward pass."""

  def back(value: tuple[Array, Array], step: tuple[Array, ...]) -> Any:
    (curvature, slope), (a, b, qx, qu) = value, step
    quu, qux = r + b.T @ curvature @ b, b.T @ curvature @ a
    factor = jsl.cho_factor(quu)
    gain, offset = -jsl.cho_solve(factor, qux), -jsl.cho_solve(factor, qu + b.T @ slope)
    curvature = q + a.T @ curvature @ a + qux.T @ gain
    return (0.5 * (curvature + curvature.T), qx + a.T @ slope + qux.T @ offset), (gain, offset)

  return lax.scan(back, (q, final_slope), steps, reverse=True)[1]


def riccati(batch: int = 256, nx: int = 12, nu: int = 4, horizon: int = 50) -> Program:
  """The backward pass of time-varying LQR alone."""
  rng = np.random.default_rng(0)

  def normal(*shape: int) -> np.ndarray:
    return rng.normal(size=(batch, horizon, *shape))

  def gains(a: Array, b: Array, qx: Array, qu: Array) -> Any:
    return _feedback((a, b, qx, qu), jnp.eye(nx), 0.1 * jnp.eye(nu), qx[-1])

  args = np.eye(nx) + 0.05 * normal(nx, nx), 0.1 * normal(nx, nu), normal(nx), normal(nu)
  return jax.vmap(gains), tuple(map(real, args))


def _quadrotor(x: Array, u: Array) -> Array:
  """One step. The state is position, velocity, Euler angles and body rates."""
  inertia = real([0.5, 0.5, 1.0])
  velocity, (a, b, c), w = x[3:6], x[6:9], x[9:]
  sa, ca, sb, cb, sc, cc = (f(angle) for angle in (a, b, c) for f in (jnp.sin, jnp.cos))
  up = jnp.stack([cc * sb * ca + sc * sa, sc * sb * ca - cc * sa, cb * ca])
  acceleration = (9.81 + u[0]) * up - real([0, 0, 9.81])
  turn = sa * w[1] + ca * w[2]
  rates = jnp.stack([w[0] + turn * sb / cb, ca * w[1] - sa * w[2], turn / cb])
  spin = (u[1:] - jnp.cross(w, inertia * w)) / inertia
  return x + 0.04 * jnp.concatenate([velocity, acceleration, rates, spin])


def ilqr(batch: int = 256, horizon: int = 50, iterations: int = 3) -> Program:
  """Iterative LQR for a quadrotor (state 12, control 4)."""
  q, r = jnp.eye(12), 0.1 * jnp.eye(4)

  def solve(start: Array) -> Array:
    def roll_out(*plan: Array) -> Any:
      def step(x: Array, planned: tuple[Array, ...]) -> Any:
        old_x, old_u, gain, offset = planned
        u = old_u + offset + gain @ (x - old_x)
        return _quadrotor(x, u), (x, u)

      return lax.scan(step, start, plan)

    def improve(trajectory: Any, _: None) -> Any:
      end, (xs, us) = trajectory
      a, b = jax.vmap(jax.jacfwd(_quadrotor, (0, 1)))(xs, us)
      return roll_out(xs, us, *_feedback((a, b, xs @ q, us @ r), q, r, q @ end)), None

    zeros = (jnp.zeros((horizon, *shape)) for shape in [(12,), (4,), (4, 12), (4,)])
    (_, (_, controls)), _ = lax.scan(improve, roll_out(*zeros), length=iterations)
    return jnp.asarray(controls)

  return jax.vmap(solve), (real(0.03 * np.random.default_rng(0).normal(size=(batch, 12))),)


def slater(walkers: int = 256, n: int = 8) -> Program:
  """The kinetic energy of log|det| of n orbitals, forward over reverse for each coordinate."""
  rng = np.random.default_rng(0)
  centres = 2 * rng.normal(size=(n, 3))

  def log_amplitude(x: Array) -> Array:
    squares = ((x.reshape(n, 1, 3) - real(centres)) ** 2).sum(-1)
    return jnp.linalg.slogdet(jnp.exp(-jnp.sqrt(squares + 0.1)))[1]

  def kinetic(x: Array) -> Array:
    slope, curvature_along = jax.linearize(jax.grad(log_amplitude), x)
    eye = jnp.eye(3 * n)
    laplacian = lax.fori_loop(0, 3 * n, lambda i, total: total + curvature_along(eye[i])[i], 0.0)
    return -0.5 * (laplacian + slope @ slope)

  return jax.vmap(kinetic), (real(centres.ravel() + 0.3 * rng.normal(size=(walkers, 3 * n))),)


def _reference_element(kind: str) -> tuple[np.ndarray, np.ndarray]:
  """Its corners, and the gradients of its shape functions at each quadrature point."""
  if kind == "tet4":
    return np.vstack([np.zeros(3), np.eye(3)]), np.vstack([-np.ones(3), np.eye(3)])[None]
  corners = np.array([[i, j, k] for i in (-1, 1) for j in (-1, 1) for k in (-1, 1)], float)
  gradients = [
    [[c[d] * np.prod(np.delete(1 + c * point, d)) / 8 for d in range(3)] for c in corners]
    for point in corners / np.sqrt(3)
  ]
  return corners, np.array(gradients)


def fem(kind: str, elements: int) -> Program:
  """Linear-elastic element matrices, Bᵀ D B det J, added into an array of values."""
  rng = np.random.default_rng(0)
  corners, gradients = _reference_element(kind)
  order = corners.size
  elasticity = np.diag([2, 2, 2, 1, 1, 1.0])
  elasticity[:3, :3] += 1.5

  def at_point(x: Array, gradient: Array) -> Array:
    jacobian = x.T @ gradient
    gx, gy, gz = (gradient @ jnp.linalg.inv(jacobian)).T
    o = jnp.zeros_like(gx)
    rows = [(gx, o, o), (o, gy, o), (o, o, gz), (gy, gx, o), (o, gz, gy), (gz, o, gx)]
    strain = jnp.stack([jnp.stack(row, -1).ravel() for row in rows])
    return strain.T @ real(elasticity) @ strain * jnp.linalg.det(jacobian)

  def assemble(xs: Array, places: Array) -> Array:
    matrices = jax.vmap(lambda x: jax.vmap(at_point, (None, 0))(x, real(gradients)).sum(0))(xs)
    return jnp.zeros(elements * order**2 // 4 + 2000).at[places].add(matrices)

  starts = np.arange(elements)[:, None, None] * (order**2 // 4)
  places = starts + rng.integers(0, 2000, (elements, order, order))
  xs = corners + 0.05 * rng.normal(size=(elements, *corners.shape))
  return assemble, (real(xs), jnp.asarray(places, jnp.int32))


def kalman_single(steps: int = 10_000, grad: bool = False) -> Program:
  """A linear Kalman filter on one series (state 4, observation 2)."""

  def loss(f: Array, h: Array, ys: Array) -> Array:
    def step(state: tuple[Array, Array], y: Array) -> Any:
      mean, cov = f @ state[0], f @ state[1] @ f.T + 0.01 * jnp.eye(4)
      s, residual = h @ cov @ h.T + 0.1 * jnp.eye(2), y - h @ mean
      gain = jsl.cho_solve(jsl.cho_factor(s), h @ cov).T
      return (mean + gain @ residual, cov - gain @ s @ gain.T), residual @ residual

    return jnp.mean(lax.scan(step, (jnp.zeros(4), jnp.eye(4)), ys)[1])

  args = real(0.98 * np.eye(4) + 0.1 * np.eye(4, k=2)), real(np.eye(2, 4)), tracks(steps)
  return jax.grad(loss, (0, 1)) if grad else loss, args


PROGRAMS: dict[str, Callable[..., Program]] = {
  "riccati": riccati,
  "ilqr": ilqr,
  "slater": slater,
  "fem_tet4": lambda elements=20_000: fem("tet4", elements),
  "fem_hex8": lambda elements=2000: fem("hex8", elements),
  "kalman_single": kalman_single,
  "kalman_single_grad": partial(kalman_single, grad=True),
}
DOUBLE_PRECISION = {"slater", "fem_tet4", "fem_hex8"}
