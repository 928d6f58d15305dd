"""Programs of small vectors and matrices, in plain JAX. Most have no factorisation at all.

Each returns `(fn, args)` with seeded inputs; time `jax.jit(fn)(*args)`. Build and run those in
`DOUBLE_PRECISION` under `jax_enable_x64`, and the others without. `DEVICES` says which of them
need several devices, and how many.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from jax.scipy import stats
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from examples.programs import Program, real

DEVICES = {"voxel_fit_lm_sharded": 4}


def normal(seed: int, *shape: int) -> Array:
  return real(np.random.default_rng(seed).normal(size=shape))


def keys(count: int) -> Array:
  return random.split(random.key(0), count)


def particle_filter(particles: int = 2000, steps: int = 100) -> Program:
  """A bootstrap filter that tracks a point in the plane from its range and bearing."""
  motion = jnp.eye(4) + 0.1 * jnp.eye(4, k=2)
  motion_cov, sensor_cov = 0.01 * jnp.eye(4) + 0.002, jnp.diag(real([0.25, 0.01]))

  def move(key: Array, x: Array) -> Array:
    return random.multivariate_normal(key, motion @ x, motion_cov)

  def log_weight(x: Array, measured: Array) -> Array:
    expected = jnp.array([jnp.hypot(x[0], x[1]), jnp.arctan2(x[1], x[0])])
    return jnp.asarray(stats.multivariate_normal.logpdf(measured, expected, sensor_cov))

  def step(cloud: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
    key, measured = inputs
    move_key, resample_key = random.split(key)
    cloud = jax.vmap(move)(random.split(move_key, particles), cloud)
    weights = jax.nn.softmax(jax.vmap(log_weight, (0, None))(cloud, measured))
    comb = (jnp.arange(particles) + random.uniform(resample_key)) / particles
    return cloud[jnp.searchsorted(jnp.cumsum(weights), comb)], weights @ cloud

  def track(key: Array, cloud: Array, measurements: Array) -> Array:
    return lax.scan(step, cloud, (random.split(key, steps), measurements))[1]

  cloud = real([5, 5, 0, 0]) + 0.3 * normal(0, particles, 4)
  return track, (random.key(0), cloud, real([7, 0.8]) + 0.05 * normal(1, steps, 2))


def gmm_em(points: int = 5000, iterations: int = 20) -> Program:
  """Expectation-maximisation of a mixture of 8 Gaussians in 3 dimensions, with full covariances."""
  log_densities = jax.vmap(stats.multivariate_normal.logpdf, (None, 0, 0), 1)

  def fit(x: Array, first_means: Array) -> Any:
    def improve(mixture: tuple[Array, Array, Array], _: None) -> Any:
      weights, means, covs = mixture
      joint = log_densities(x, means, covs) + jnp.log(weights)
      membership = jax.nn.softmax(joint, 1)
      counts = membership.sum(0)
      means = membership.T @ x / counts[:, None]
      offsets = x[:, None] - means
      scatter = jnp.einsum("nk,nki,nkj->kij", membership, offsets, offsets)
      covs = scatter / counts[:, None, None] + 1e-4 * jnp.eye(3)
      return (counts / points, means, covs), jax.nn.logsumexp(joint, 1).mean()

    start = jnp.ones(8) / 8, first_means, jnp.tile(jnp.eye(3), (8, 1, 1))
    return lax.scan(improve, start, length=iterations)

  centres = 3 * normal(0, 8, 3)
  x = centres[np.arange(points) % 8] + normal(1, points, 3)
  return fit, (x, centres + 0.5 * normal(2, 8, 3))


def hmm_forward_grad(sequences: int = 256, steps: int = 200) -> Program:
  """A hidden Markov model of 5 states, in log space, and the gradient for its shared parameters."""

  def log_likelihood(params: tuple[Array, Array, Array], ys: Array) -> Array:
    logits, means, log_scales = params
    transitions = jax.nn.log_softmax(logits, 1)
    emissions = stats.norm.logpdf(ys[:, None], means, jnp.exp(log_scales))

    def step(forward: Array, emission: Array) -> tuple[Array, None]:
      return jax.nn.logsumexp(forward[:, None] + transitions, 0) + emission, None

    return jax.nn.logsumexp(lax.scan(step, emissions[0], emissions[1:])[0])

  def mean_log_likelihood(params: tuple[Array, Array, Array], ys: Array) -> Array:
    return jax.vmap(log_likelihood, (None, 0))(params, ys).mean()

  params = normal(0, 5, 5), normal(1, 5), 0.1 * normal(2, 5)
  return jax.value_and_grad(mean_log_likelihood), (params, normal(3, sequences, steps))


def nbody_ensemble_f64(systems: int = 512, steps: int = 300) -> Program:
  """Leapfrog steps of independent systems of five bodies, with softened gravity."""

  def step(state: tuple[Array, Array], _: None) -> Any:
    x, v = state
    x = x + 0.005 * v
    offsets = x[None] - x[:, None]
    squares = jnp.sum(offsets * offsets, -1, keepdims=True) + 0.1
    v = v + 0.01 * jnp.sum(offsets * squares**-1.5, 1)
    return (x + 0.005 * v, v), None

  def evolve(x: Array, v: Array) -> Any:
    return lax.scan(step, (x, v), length=steps)[0]

  return jax.vmap(evolve), (normal(0, systems, 5, 3), 0.3 * normal(1, systems, 5, 3))


def heston_mc_greeks(paths: int = 8192, steps: int = 100) -> Program:
  """The price of a call in Heston's model, and its gradient. The loop draws correlated normals."""

  def price(p: Array, path_keys: Array) -> Array:
    """`p` has the variance's rate of reversion, mean and volatility, and then the correlation."""
    factor = jnp.linalg.cholesky(jnp.array([[1, p[3]], [p[3], 1]]))

    def step(state: Array, key: Array) -> tuple[Array, None]:
      """The state is the logarithm of the stock's price, and its variance."""
      noise = 0.1 * factor @ random.normal(key, (2,))
      variance = jnp.maximum(state[1], 1e-4)
      drift = jnp.array([-0.5 * variance, p[0] * (p[1] - variance)])
      return state + drift * 0.01 + jnp.sqrt(variance) * jnp.array([1, p[2]]) * noise, None

    def payoff(key: Array) -> Array:
      end, _ = lax.scan(step, jnp.array([0, p[1]]), random.split(key, steps))
      return jax.nn.relu(jnp.exp(end[0]) - 1)

    return jax.vmap(payoff)(path_keys).mean()

  return jax.value_and_grad(price), (real([2, 0.09, 0.2, -0.7]), keys(paths))


def voxel_fit_lm(voxels: int = 10_000, iterations: int = 15) -> Program:
  """Levenberg-Marquardt fits of a decay (3 parameters) to the 12 echoes of each voxel."""
  times = jnp.linspace(0.1, 3, 12)

  def decay(params: Array) -> Array:
    return params[0] * jnp.exp(-times * params[1]) + params[2]

  def fit(echoes: Array) -> Array:
    def improve(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
      params, damping = state
      residual, jacobian = decay(params) - echoes, jax.jacfwd(decay)(params)
      curvature = jacobian.T @ jacobian + damping * jnp.eye(3)
      trial = params - jnp.linalg.solve(curvature, jacobian.T @ residual)
      is_better = jnp.sum((decay(trial) - echoes) ** 2) < residual @ residual
      return jnp.where(is_better, trial, params), jnp.where(is_better, damping / 3, damping * 4)

    return lax.fori_loop(0, iterations, improve, (real([1, 1, 0]), 0.1))[0]

  truth = real([2, 1.5, 0.3]) + 0.2 * normal(0, voxels, 3)
  return jax.vmap(fit), (jax.vmap(decay)(truth) + 0.01 * normal(1, voxels, 12),)


def voxel_fit_lm_sharded(voxels: int = 10_000, iterations: int = 15) -> Program:
  """The same fits, with the voxels sharded over several devices under plain `jit`."""
  fit, (echoes,) = voxel_fit_lm(voxels, iterations)
  mesh = Mesh(np.array(jax.devices()[: DEVICES["voxel_fit_lm_sharded"]]), ("voxels",))
  return fit, (jax.device_put(echoes, NamedSharding(mesh, PartitionSpec("voxels"))),)


def _rotation_matrix(quaternion: Array) -> Array:
  w, x, y, z = quaternion / jnp.linalg.norm(quaternion)
  return jnp.array(
    [
      [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
      [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
      [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
  )


def _quadrotor_rates(state: Array, control: Array) -> Array:
  """The state is position, attitude, velocity and body rates. The control is thrust and torques."""
  inertia = jnp.diag(real([0.02, 0.02, 0.04]))
  q, velocity, w = state[3:7], state[7:10], state[10:]
  turning = 0.5 * jnp.concatenate([-(q[1:] @ w)[None], q[0] * w + jnp.cross(q[1:], w)])
  acceleration = _rotation_matrix(q) @ jnp.array([0, 0, 9.81 + control[0]]) - real([0, 0, 9.81])
  spin = jnp.linalg.inv(inertia) @ (0.02 * control[1:] - jnp.cross(w, inertia @ w))
  return jnp.concatenate([velocity, turning, acceleration, spin])


def hovering() -> Array:
  """The state of a level quadrotor at rest at the origin."""
  return jnp.zeros(13).at[3].set(1)


def flight_cost(start: Array, controls: Array) -> Array:
  """What it costs a quadrotor to be away from (1, 1, 1), over one Runge-Kutta step a control."""
  dt = 0.02

  def step(state: Array, control: Array) -> tuple[Array, Array]:
    k1 = _quadrotor_rates(state, control)
    k2 = _quadrotor_rates(state + dt / 2 * k1, control)
    k3 = _quadrotor_rates(state + dt / 2 * k2, control)
    k4 = _quadrotor_rates(state + dt * k3, control)
    state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return state, jnp.sum((state[:3] - 1) ** 2) + 0.01 * control @ control

  return lax.scan(step, start, controls)[1].sum()


def mppi_quadrotor(rollouts: int = 2048, horizon: int = 50) -> Program:
  """Model-predictive path integral control: random plans, averaged by how well they fly."""

  def plan(key: Array, start: Array, nominal: Array) -> Array:
    plans = nominal + random.normal(key, (rollouts, horizon, 4))
    costs = jax.vmap(flight_cost, (None, 0))(start, plans)
    return jnp.einsum("k,ktu->tu", jax.nn.softmax(-costs / 10), plans)

  return plan, (random.key(0), hovering(), jnp.zeros((horizon, 4)))


def shooting_mpc_single(iterations: int = 100, horizon: int = 50) -> Program:
  """Gradient descent on the controls of one quadrotor. There is no batch."""

  def plan(start: Array, controls: Array) -> Array:
    def descend(_: int, controls: Array) -> Array:
      return controls - 0.1 * jax.grad(flight_cost, 1)(start, controls)

    return lax.fori_loop(0, iterations, descend, controls)

  return plan, (hovering(), jnp.zeros((horizon, 4)))


PROGRAMS: dict[str, Callable[..., Program]] = {
  "particle_filter": particle_filter,
  "gmm_em": gmm_em,
  "hmm_forward_grad": hmm_forward_grad,
  "nbody_ensemble_f64": nbody_ensemble_f64,
  "heston_mc_greeks": heston_mc_greeks,
  "voxel_fit_lm": voxel_fit_lm,
  "mppi_quadrotor": mppi_quadrotor,
  "shooting_mpc_single": shooting_mpc_single,
  "voxel_fit_lm_sharded": voxel_fit_lm_sharded,
}
DOUBLE_PRECISION = {"nbody_ensemble_f64"}
