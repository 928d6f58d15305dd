"""Programs that touch a few entries of a large array at each step, beside a product or a solve.

Each returns `(fn, args)` with seeded inputs; time `jax.jit(fn)(*args)`, without `jax_enable_x64`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from examples.everyday import normal
from examples.programs import Program


def _systems(batch: int) -> tuple[Array, Array]:
  """A positive definite matrix of order 3 and a vector, for each example."""
  root = normal(1, batch, 3, 3)
  return root @ root.mT / 3 + jnp.eye(3), normal(0, batch, 3)


def _cell_of(x: Array, cells: int) -> Array:
  """On a grid of spacing 0.05 around the origin."""
  return jnp.clip((20 * x + cells // 2).astype(int), 0, cells - 1)


def fill_buffer(batch: int = 32, steps: int = 2000) -> Program:
  """A recurrence that writes each state into its row of a buffer."""

  def trajectory(a: Array, start: Array) -> Array:
    def step(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
      x, buffer = carry
      x = jnp.tanh(a @ x) + 0.1
      return x, buffer.at[i].set(x)

    return lax.fori_loop(0, steps, step, (start, jnp.zeros((steps, 3))))[1]

  a, start = _systems(batch)
  return jax.vmap(trajectory), (0.3 * a, start)


def histogram(batch: int = 256, steps: int = 2000, bins: int = 1000) -> Program:
  """A driven recurrence, each example of which counts where it has been."""

  def visits(a: Array, start: Array, forces: Array) -> Array:
    def step(carry: tuple[Array, Array], force: Array) -> Any:
      x, counts = carry
      x = jnp.tanh(a @ x) + force
      return (x, counts.at[_cell_of(x[0], bins)].add(1)), None

    return lax.scan(step, (start, jnp.zeros(bins)), forces)[0][1]

  a, start = _systems(batch)
  return jax.vmap(visits, (0, 0, None)), (0.3 * a, start, 5 * normal(2, steps, 3))


def grid_lookup(batch: int = 4000, side: int = 200) -> Program:
  """One solve, whose result picks a cell of an occupancy grid that all examples share."""

  def is_occupied(grid: Array, a: Array, y: Array) -> Array:
    x = jnp.linalg.solve(a, y)
    return grid[_cell_of(x[0], side), _cell_of(x[1], side)]

  return jax.vmap(is_occupied, (None, 0, 0)), (normal(0, side, side) > 0, *_systems(batch))


def table_walk(batch: int = 1000, steps: int = 100, side: int = 500) -> Program:
  """Implicit steps through a field of forces, which is a table that all examples share."""

  def walk(field: Array, a: Array, start: Array) -> Array:
    def step(_: int, x: Array) -> Array:
      return jnp.linalg.solve(a, x + field[_cell_of(x[0], side), _cell_of(x[1], side)])

    return lax.fori_loop(0, steps, step, start)

  # The field is smooth, so that a rounding error that picks the next cell changes little.
  u, v = jnp.meshgrid(*[0.05 * (jnp.arange(side) - side // 2)] * 2, indexing="ij")
  field = 0.1 * jnp.stack([jnp.cos(v), jnp.sin(u), jnp.cos(u + v)], -1)
  return jax.vmap(walk, (None, 0, 0)), (field, *_systems(batch))


def diffrax_saving(
  batch: int = 64, steps: int = 1000, *, saves_steps: bool, is_adaptive: bool
) -> Program:
  """Tsit5 on linear systems of order 3, which saves every step or else points at given times.

  Args:
    steps: how many times are given, and how many steps are taken unless they adapt.
  """
  import diffrax

  times = jnp.linspace(0, 1, steps)
  saved = diffrax.SaveAt(steps=True) if saves_steps else diffrax.SaveAt(ts=times)
  adaptive = diffrax.PIDController(rtol=1e-6, atol=1e-6)
  controller = adaptive if is_adaptive else diffrax.ConstantStepSize()

  def solve(a: Array, start: Array) -> Array:
    solution = diffrax.diffeqsolve(
      diffrax.ODETerm(lambda t, y, _: -a @ y),
      diffrax.Tsit5(),
      t0=0,
      t1=1,
      dt0=1 / steps,
      y0=start,
      saveat=saved,
      stepsize_controller=controller,
      max_steps=1024,
    )
    return solution.ys

  return jax.vmap(solve), _systems(batch)


PROGRAMS: dict[str, Callable[..., Program]] = {
  "fill_buffer": fill_buffer,
  "histogram": histogram,
  "grid_lookup": grid_lookup,
  "table_walk": table_walk,
  "diffrax_ts_fixed": partial(diffrax_saving, saves_steps=False, is_adaptive=False),
  "diffrax_ts_adaptive": partial(diffrax_saving, saves_steps=False, is_adaptive=True),
  "diffrax_steps_fixed": partial(diffrax_saving, saves_steps=True, is_adaptive=False),
  "diffrax_steps_adaptive": partial(diffrax_saving, saves_steps=True, is_adaptive=True),
}
