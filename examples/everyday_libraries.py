"""Programs of small vectors and matrices inside libraries, which each imports when it is built.

Each returns `(fn, args)` with seeded inputs; time `jax.jit(fn)(*args)`. Build and run those in
`DOUBLE_PRECISION` under `jax_enable_x64`, and the others without. The libraries' versions are in
build/requirements/everyday.txt.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, random

from examples.everyday import keys, normal
from examples.programs import Program


def blackjax_mala(chains: int = 256, draws: int = 500) -> Program:
  """Langevin chains on a correlated Student's t in 5 dimensions."""
  import blackjax

  root = normal(0, 5, 5)
  precision = jnp.linalg.inv(root @ root.T + jnp.eye(5))
  sampler = blackjax.mala(lambda x: -5.0 * jnp.log1p(x @ precision @ x / 5), 0.2)

  def draw(state: Any, key: Array) -> tuple[Any, Array]:
    state, _ = sampler.step(key, state)
    return state, state.position

  def mean_of_chain(key: Array, start: Array) -> Array:
    return lax.scan(draw, sampler.init(start), random.split(key, draws))[1].mean(0)

  return jax.vmap(mean_of_chain), (keys(chains), normal(1, chains, 5))


def numpyro_svi_lkj(groups: int = 30, steps: int = 500) -> Program:
  """Variational inference, with 8 particles, of slopes that vary by group under an LKJ prior."""
  import numpyro
  from numpyro import distributions, infer

  def model(x: Array, y: Array) -> None:
    correlation = numpyro.sample("corr", distributions.LKJCholesky(3, 2.0))
    scale = numpyro.sample("scale", distributions.HalfNormal(jnp.ones(3)).to_event(1))
    noise = numpyro.sample("noise", distributions.HalfNormal(1.0))
    with numpyro.plate("group", groups):
      prior = distributions.MultivariateNormal(
        jnp.zeros(3), scale_tril=scale[:, None] * correlation
      )
      predicted = jnp.einsum("gnk,gk->gn", x, numpyro.sample("beta", prior))
      numpyro.sample("y", distributions.Normal(predicted, noise).to_event(1), obs=y)

  guide = infer.autoguide.AutoNormal(model)
  svi = infer.SVI(model, guide, numpyro.optim.Adam(0.01), infer.Trace_ELBO(8))

  def losses(start: Any, x: Array, y: Array) -> Array:
    return lax.scan(lambda state, _: svi.update(state, x, y), start, length=steps)[1]

  data = normal(0, groups, 10, 3), normal(1, groups, 10)
  return losses, (svi.init(random.key(0), *data), *data)


def jaxlie_pose_graph(edges: int = 10_000) -> Program:
  """The Gauss-Newton blocks of a pose graph, whose edges measure one SE(3) pose from another."""
  from jax._src import tree_util

  # jaxlie 1.5.0 imports this private name, which jax 0.12.2 lacks.
  vars(tree_util).setdefault("_registry", {})
  from jaxlie import SE3

  def blocks(first: Array, second: Array, measured: Array) -> tuple[Array, Array]:
    def residual(twists: Array) -> Array:
      a, b = SE3(first) @ SE3.exp(twists[:6]), SE3(second) @ SE3.exp(twists[6:])
      return (SE3(measured).inverse() @ a.inverse() @ b).log()

    jacobian = jax.jacfwd(residual)(jnp.zeros(12))
    return jacobian.T @ jacobian, jacobian.T @ residual(jnp.zeros(12))

  poses = (SE3.exp(0.4 * normal(seed, edges, 6)).wxyz_xyz for seed in range(3))
  return jax.vmap(blocks), tuple(poses)


def brax_ant_positional(ants: int = 128, steps: int = 5) -> Program:
  """Brax's ant under random actions, with position-based dynamics."""
  from brax import envs

  world = envs.get_environment("ant", backend="positional")

  def step(states: Any, actions: Array) -> tuple[Any, None]:
    return jax.vmap(world.step)(states, actions), None

  def last_observations(states: Any, actions: Array) -> Array:
    return lax.scan(step, states, actions)[0].obs

  states = jax.jit(jax.vmap(world.reset))(random.split(random.PRNGKey(0), ants))
  return last_observations, (states, 0.3 * normal(0, steps, ants, world.action_size))


def gymnax_es_cartpole(population: int = 512, steps: int = 200) -> Program:
  """How often each member of a population drops the pole. Each has a small network of its own."""
  import gymnax

  world, params = gymnax.make("CartPole-v1")

  def count_falls(key: Array, hidden_weights: Array, output_weights: Array) -> Array:
    def step(carry: tuple[Array, Any], key: Array) -> tuple[Any, Array]:
      observation, state = carry
      action_key, world_key = random.split(key)
      logits = jnp.tanh(observation @ hidden_weights) @ output_weights
      action = random.categorical(action_key, logits)
      observation, state, _, has_fallen, _ = world.step(world_key, state, action, params)
      return (observation, state), has_fallen

    return lax.scan(step, world.reset(key, params), random.split(key, steps))[1].sum()

  weights = normal(0, population, 4, 16), normal(1, population, 16, 2)
  return jax.vmap(count_falls), (keys(population), *weights)


def optax_lbfgs_multistart_f64(starts: int = 256, iterations: int = 25) -> Program:
  """L-BFGS with its line search, from many starts on Rosenbrock's function in 6 dimensions."""
  import optax

  def rosenbrock(x: Array) -> Array:
    return jnp.sum(10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

  optimiser, value_and_grad = optax.lbfgs(), optax.value_and_grad_from_state(rosenbrock)

  def improve(carry: tuple[Array, Any], _: None) -> Any:
    x, state = carry
    value, grad = value_and_grad(x, state=state)
    change, state = optimiser.update(grad, state, x, value=value, grad=grad, value_fn=rosenbrock)
    return (x + change, state), None

  def minimise(start: Array) -> Array:
    (end, _), _ = lax.scan(improve, (start, optimiser.init(start)), length=iterations)
    return end

  return jax.vmap(minimise), (0.5 * normal(0, starts, 6),)


def evosax_cmaes(seeds: int = 32, generations: int = 150) -> Program:
  """Independent runs of CMA-ES, with 16 members, on an ellipsoid in 8 dimensions."""
  from evosax.algorithms import CMA_ES

  strategy = CMA_ES(population_size=16, solution=jnp.zeros(8))
  params = strategy.default_params

  def generation(state: Any, key: Array) -> tuple[Any, None]:
    ask_key, tell_key = random.split(key)
    members, state = strategy.ask(ask_key, state, params)
    fitness = jnp.sum(jnp.arange(1, 9) * (members - 1) ** 2, -1)
    return strategy.tell(tell_key, members, fitness, state, params)[0], None

  def search(key: Array) -> Array:
    start = strategy.init(key, jnp.zeros(8), params)
    return lax.scan(generation, start, random.split(key, generations))[0].mean

  return jax.vmap(search), (keys(seeds),)


def e3nn_edge_grad(edges: int = 10_000) -> Program:
  """The forces of an energy made of each edge's features times its spherical harmonics."""
  import e3nn_jax as e3nn

  def energy(directions: Array, features: Array) -> Array:
    vectors = e3nn.IrrepsArray("1o", directions)
    harmonics = e3nn.spherical_harmonics("0e+1o+2e", vectors, normalize=True)
    messages = e3nn.tensor_product(e3nn.IrrepsArray("4x0e+4x1o+2x2e", features), harmonics)
    return jnp.sum(jnp.tanh(messages.array))

  return jax.grad(energy, (0, 1)), (normal(0, edges, 3), normal(1, edges, 26))


PROGRAMS: dict[str, Callable[..., Program]] = {
  "blackjax_mala": blackjax_mala,
  "numpyro_svi_lkj": numpyro_svi_lkj,
  "jaxlie_pose_graph": jaxlie_pose_graph,
  "brax_ant_positional": brax_ant_positional,
  "gymnax_es_cartpole": gymnax_es_cartpole,
  "optax_lbfgs_multistart_f64": optax_lbfgs_multistart_f64,
  "evosax_cmaes": evosax_cmaes,
  "e3nn_edge_grad": e3nn_edge_grad,
}
DOUBLE_PRECISION = {"optax_lbfgs_multistart_f64"}
