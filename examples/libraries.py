"""Programs that reach linear algebra through other libraries, which each imports when it is built.

Each returns `(fn, args)` with seeded inputs; time `jax.jit(fn)(*args)`. Build and run those in
`DOUBLE_PRECISION` under `jax_enable_x64`, and the others without.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from examples.programs import Program, real, tracks

ROLLOUT_STEPS = 10


def arm_model() -> Any:
  """An arm of seven joints with limits, for MuJoCo's Newton solver."""
  import mujoco

  axes = ["0 0 1", "0 1 0", "0 1 0", "1 0 0", "0 1 0", "1 0 0", "0 0 1"]
  links = "".join(
    f'<body pos="0.02 0 0.15">'
    f'<joint name="j{i}" axis="{axis}" range="-100 100" damping="0.5" armature="0.05"/>'
    '<geom type="capsule" size="0.03" fromto="0 0 0 0.02 0 0.15" contype="0" conaffinity="0"/>'
    for i, axis in enumerate(axes)
  )
  motors = "".join(f'<motor joint="j{i}" gear="5"/>' for i in range(len(axes)))
  return mujoco.MjModel.from_xml_string(
    '<mujoco><option timestep="0.002" iterations="4" ls_iterations="6"/>'
    f"<worldbody>{links}{'</body>' * len(axes)}</worldbody><actuator>{motors}</actuator></mujoco>"
  )


def humanoid_model() -> Any:
  """MJX's own humanoid, with 27 degrees of freedom."""
  import mujoco
  from mujoco import mjx

  path = Path(mjx.__file__).parent / "test_data/humanoid/humanoid.xml"
  return mujoco.MjModel.from_xml_path(str(path))


def mjx_rollouts(
  make: Callable[[], Any], noise: float, batch: int = 512, steps: int = ROLLOUT_STEPS
) -> Program:
  from mujoco import mjx

  model = make()
  on_device, rest = mjx.put_model(model), mjx.make_data(model)

  def roll_out(qvel: Array, ctrl: Array) -> tuple[Array, Array]:
    start = rest.replace(qvel=qvel, ctrl=ctrl)
    end, _ = lax.scan(lambda data, _: (mjx.step(on_device, data), None), start, length=steps)
    return end.qpos, end.qvel

  rng = np.random.default_rng(0)
  qvel = noise * rng.normal(size=(batch, model.nv))
  return jax.vmap(roll_out), (real(qvel), real(0.3 * rng.uniform(-1, 1, size=(batch, model.nu))))


def _robertson(t: Any, y: Array, k: Array) -> Array:
  r1, r2, r3 = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
  return jnp.stack([-r1 + r3, r1 - r2 - r3, r2])


def _brusselator(t: Any, y: Array, k: Array) -> Array:
  m = len(y) // 2
  u, v = y[:m], y[m:]

  def diffusion(w: Array, edge: float) -> Array:
    return k[2] * jnp.diff(jnp.pad(w, 1, constant_values=edge), 2) * (m + 1) ** 2

  du = k[0] + u * u * v - (k[1] + 1) * u + diffusion(u, 1.0)
  return jnp.concatenate([du, k[1] * u - u * u * v + diffusion(v, 3.0)])


def diffrax_stiff(n: int, batch: int | None = 1000) -> Program:
  """Kvaerno5 on Robertson's reactions (n = 3) or a Brusselator. Without a batch, one system."""
  import diffrax

  if n == 3:
    field, start, rates, end = _robertson, real([1, 0, 0]), [0.04, 3e7, 1e4], 100.0
  else:
    x = np.arange(1, n // 2 + 1) / (n // 2 + 1)
    start = real(np.r_[1 + np.sin(2 * np.pi * x), np.full(n // 2, 3.0)])
    field, rates, end = _brusselator, [1, 3, 1.0], 2.0

  def solve(k: Array) -> Any:
    controller = diffrax.PIDController(rtol=1e-6, atol=1e-8)
    term, solver = diffrax.ODETerm(field), diffrax.Kvaerno5()
    done = diffrax.diffeqsolve(
      term, solver, 0.0, end, 2e-4, start, k, stepsize_controller=controller
    )
    return done.ys[-1], done.stats["num_steps"]

  k = real(rates * np.exp(0.2 * np.random.default_rng(0).normal(size=(batch or 1, 3))))
  return (jax.vmap(solve), (k,)) if batch else (solve, (k[0],))


def optimistix_lm(batch: int = 2000, points: int = 50) -> Program:
  """Levenberg-Marquardt fits of a Gaussian peak on a slope (5 parameters)."""
  import optimistix

  rng = np.random.default_rng(0)
  t, guess = np.linspace(-3, 3, points), np.array([2, 0, 0.8, 0.5, 0.1])

  def peak(p: Any, xp: Any) -> Any:
    return p[0] * xp.exp(-0.5 * ((t - p[1]) / p[2]) ** 2) + p[3] + p[4] * t

  def fit(y: Array) -> Any:
    solver = optimistix.LevenbergMarquardt(1e-6, 1e-6)
    done = optimistix.least_squares(
      lambda p, y: peak(p, jnp) - y, solver, real(guess), args=y, max_steps=64, throw=False
    )
    return done.value, done.stats["num_steps"]

  ys = np.stack([peak(guess + 0.12 * rng.normal(size=5), np) for _ in range(batch)])
  return jax.vmap(fit), (real(ys + 0.05 * rng.normal(size=ys.shape)),)


def _filtered(theta: Array, y: Array) -> Any:
  """An extended Kalman filter that tracks a turning point (state 4, observation 2)."""
  from dynamax import nonlinear_gaussian_ssm as ssm

  def move(x: Array) -> Array:
    c, s = jnp.cos(0.1 * theta[0]), jnp.sin(0.1 * theta[0])
    position = [0.99 * x[0] + 0.1 * x[2], 0.99 * x[1] + 0.1 * x[3]]
    velocity = [0.98 * (c * x[2] - s * x[3]) - 0.1 * jnp.sin(x[0]), 0.98 * (s * x[2] + c * x[3])]
    return jnp.stack(position + velocity)

  def observe(x: Array) -> Array:
    return jnp.stack([x[0] + 0.1 * jnp.sin(x[1]), x[1] + 0.1 * jnp.tanh(x[0])])

  params = ssm.ParamsNLGSSM(
    initial_mean=jnp.zeros(4),
    initial_covariance=jnp.eye(4),
    dynamics_function=move,
    dynamics_covariance=jnp.exp(theta[1]) * jnp.eye(4),
    emission_function=observe,
    emission_covariance=jnp.exp(theta[2]) * jnp.eye(2),
  )
  return ssm.extended_kalman_filter(params, y)


def dynamax_ekf(steps: int = 10_000) -> Program:
  """That filter on one series."""

  def run(theta: Array, y: Array) -> Any:
    posterior = _filtered(theta, y)
    return posterior.marginal_loglik, posterior.filtered_means

  return run, (real([0.5, -4, -2]), tracks(steps))


def dynamax_ekf_fit(batch: int = 256, steps: int = 100) -> Program:
  """Its loss over many series, and the gradient for the parameters that they share."""

  def loss(theta: Array, ys: Array) -> Array:
    return -jax.vmap(lambda y: jnp.ravel(_filtered(theta, y).marginal_loglik)[-1])(ys).mean()

  return jax.value_and_grad(loss), (real([0.5, -4, -2]), tracks(batch, steps))


def dynamax_lgssm_fit(batch: int = 256, steps: int = 100) -> Program:
  """The same for a linear model, whose covariances are alike for all series."""
  from dynamax.linear_gaussian_ssm import LinearGaussianSSM

  model = LinearGaussianSSM(4, 2)

  def loss(params: Any, ys: Array) -> Array:
    return -jnp.mean(jax.vmap(lambda y: model.marginal_log_prob(params, y))(ys))

  params, _ = model.initialize(jax.random.PRNGKey(0))
  return jax.value_and_grad(loss), (params, tracks(batch, steps))


def numpyro_nuts(chains: int = 16, n: int = 10, draws: int = 20) -> Program:
  """NUTS on the hyperparameters of a Gaussian process, which factors at each leapfrog step."""
  import numpyro
  from numpyro import distributions, infer

  rng = np.random.default_rng(0)
  x = np.sort(rng.uniform(0, 10, n))
  y, squares = real(np.sin(x) + 0.2 * rng.normal(size=n)), real((x[:, None] - x) ** 2)

  def model() -> None:
    p = numpyro.sample("p", distributions.LogNormal(0.0, 1.0).expand([3]))
    cov = p[0] * jnp.exp(-0.5 * squares / p[1] ** 2) + (p[2] + 1e-6) * jnp.eye(n)
    numpyro.sample("y", distributions.MultivariateNormal(jnp.zeros(n), cov), obs=y)

  fixed = {"step_size": 0.1, "adapt_step_size": False, "adapt_mass_matrix": False}
  sampler = infer.NUTS(model, max_tree_depth=6, **fixed)
  start = sampler.init(jax.random.PRNGKey(0), 0, None, (), {})

  def chain(key: Array) -> Any:
    def step(state: Any, _: None) -> Any:
      state = sampler.sample(state, (), {})
      return state, (state.z["p"], state.num_steps)

    return lax.scan(step, start._replace(rng_key=key), length=draws)[1]

  keys = jax.random.split(jax.random.PRNGKey(1), chains)
  return (jax.vmap(chain), (keys,)) if chains > 1 else (chain, (keys[0],))


def tinygp_likelihood(n: int = 10_000, grad: bool = False) -> Program:
  """A quasiseparable Gaussian process (order 4) on one series. XLA compiles its loops whole."""
  from tinygp import GaussianProcess
  from tinygp.kernels import quasisep

  def log_likelihood(theta: Array, t: Array, y: Array) -> Array:
    p = jnp.exp(theta)
    kernel = quasisep.SHO(p[0], p[1], sigma=p[2]) + quasisep.Matern32(p[3], sigma=p[4])
    return jnp.asarray(GaussianProcess(kernel, t, diag=p[5], assume_sorted=True).log_probability(y))

  rng = np.random.default_rng(0)
  t = np.sort(rng.uniform(0, 1000, n))
  args = real([0, 1, 0, 1, -1, -2]), real(t), real(np.sin(t) + 0.3 * rng.normal(size=n))
  return jax.value_and_grad(log_likelihood) if grad else log_likelihood, args


PROGRAMS: dict[str, Callable[..., Program]] = {
  "mjx_arm": partial(mjx_rollouts, arm_model, 0.5),
  "mjx_humanoid": partial(mjx_rollouts, humanoid_model, 0.1),
  "diffrax_3": partial(diffrax_stiff, 3),
  "diffrax_8": partial(diffrax_stiff, 8),
  "optimistix_lm": optimistix_lm,
  "dynamax_ekf_fit": dynamax_ekf_fit,
  "numpyro_nuts": numpyro_nuts,
  "dynamax_ekf": dynamax_ekf,
  "dynamax_lgssm_fit": dynamax_lgssm_fit,
  "tinygp": tinygp_likelihood,
  "tinygp_grad": partial(tinygp_likelihood, grad=True),
  "diffrax_alone": partial(diffrax_stiff, 8, None),
  "mjx_arm_alone": partial(mjx_rollouts, arm_model, 0.5, 1),
  "nuts_alone": partial(numpyro_nuts, 1, 25),
}
DOUBLE_PRECISION = {
  name
  for name in PROGRAMS
  if name.startswith(("diffrax", "optimistix", "numpyro", "nuts", "tinygp"))
}
