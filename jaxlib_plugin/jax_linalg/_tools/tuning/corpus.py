"""Random programs that between them do every kind of work that the cost model of regions counts."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
from jax import Array, lax

Program = tuple[Callable[..., Any], Sequence[Any]]

_BATCHES = (1, 1, 3, 8, 20, 64, 250, 1000, 4096, 20_000)
_LENGTHS = (2, 3, 3, 4, 4, 6, 8, 12, 16, 24, 40, 128, 600)
_LONGEST_SIDE = 40
_WORK = 400_000  # Entries of all steps, which keeps a program near a millisecond.


@dataclasses.dataclass(frozen=True)
class Example:
  """What a step may read, besides the vector that it changes. The first two are shared."""

  weights: Array
  table: Array
  matrix: Array
  key: Array


def _draw(sampler: Callable[..., Array]) -> Callable[[Array, Example], Array]:
  return lambda x, e: x + sampler(jax.random.fold_in(e.key, _index(x[0], 100)), x.shape, x.dtype)


def _index(x: Array, size: int) -> Array:
  return (abs(x) * size).astype(np.int32) % size


def _covariance(x: Array, e: Example) -> Array:
  return e.matrix + jnp.outer(x, x)


def _pairs(x: Array, e: Example) -> Array:
  differences = x[:, None] - x
  return (differences * lax.rsqrt(differences**2 + 1)).mean(1)


def _by_component(x: Array, e: Example) -> Array:
  first = jnp.stack([x[1] - x[0], x[0] * (2 - x[-1]), x[0] * x[1] - x[-1]])[: len(x)]
  return x + 0.01 * jnp.concatenate([first, x[3:]])


_ON_VECTORS: list[Callable[[Array, Example], Array]] = [
  lambda x, e: 0.9 * x + 0.1 * x * x * (1 - x),
  lambda x, e: jnp.where(x > 0, x, 0.1 * x) - jnp.clip(x, -0.3, 0.3),
  lambda x, e: x / (1 + abs(x)) + jnp.sqrt(x * x + 1),
  lambda x, e: x / jnp.linalg.norm(x),
  lambda x, e: x - x.mean() * x[0],
  lambda x, e: jnp.tanh(x) + jnp.exp(-x * x),
  lambda x, e: jnp.log1p(x * x),
  lambda x, e: jnp.sin(x) * jnp.cos(2 * x),
  lambda x, e: jnp.arctan2(x, 1.5) + (x * x + 1) ** 0.3,
  lambda x, e: jax.nn.softmax(x),
  lambda x, e: jnp.cumsum(x) / len(x),
  lambda x, e: jnp.roll(x, 1) - 0.5 * x[::-1],
  lambda x, e: x - x[jnp.argmax(x)],
  lambda x, e: x + e.table[_index(x, len(e.table))],
  lambda x, e: x.at[_index(x[0], len(x))].add(0.1),
  lambda x, e: 0.5 * x + 0.2 * (jnp.pad(x, 1)[2:] + jnp.pad(x, 1)[:-2]),
  lambda x, e: lax.linalg.tridiagonal_solve(x * x * -0.1, x * x * 2 + 1, x * x * -0.1, x[:, None])[
    :, 0
  ],
  _by_component,
  _draw(jax.random.uniform),
  _draw(jax.random.normal),
]
_ON_MATRICES: list[Callable[[Array, Example], Array]] = [
  lambda x, e: e.matrix @ x,
  lambda x, e: jnp.tanh(x @ e.matrix),
  lambda x, e: jnp.tanh(e.weights @ x),
  lambda x, e: (_covariance(x, e) @ e.matrix.T).mean(0) / len(x),
  lambda x, e: jnp.tanh(e.weights @ _covariance(x, e) @ e.weights.T).mean(1),
  lambda x, e: jnp.linalg.solve(_covariance(x, e), x),
  lambda x, e: jsl.cho_solve(jsl.cho_factor(_covariance(x, e)), x),
  lambda x, e: x + jnp.linalg.qr(_covariance(x, e))[0][0],
  lambda x, e: jax.nn.logsumexp(x[:, None] + e.weights, 0) - x.max(),
  lambda x, e: jnp.sort(x),
  _pairs,
]
_ACROSS_THE_BATCH: list[Callable[[Array], Array]] = [
  lambda x: x - x.mean(0),
  lambda x: x - 0.1 * x.max(0),
  lambda x: x.T.reshape(x.shape),
  lambda x: x[_index(x[:, 0], len(x))],
  lambda x: x + jnp.zeros(100, x.dtype).at[_index(x, 100)].add(x).mean() / len(x),
]


def program(seed: int) -> Program:
  """It is in double precision if JAX allows that."""
  rng = np.random.default_rng(seed)
  batch, length = int(rng.choice(_BATCHES)), int(rng.choice(_LENGTHS))
  side = length if length <= _LONGEST_SIDE else 1
  choices = _ON_VECTORS + 2 * _ON_MATRICES * (side > 1 and rng.random() < 0.7)
  steps = [choices[i] for i in rng.integers(len(choices), size=rng.integers(1, 5))]
  entries = length * (side if any(step in _ON_MATRICES for step in steps) else 1)
  batch = min(batch, 10 * _WORK // entries)
  passes = int(np.clip(_WORK // (batch * entries + 100), 1, 2000))
  stacks, is_differentiated = rng.random(2) < (0.3, 0.2)
  across = (
    _ACROSS_THE_BATCH[rng.integers(len(_ACROSS_THE_BATCH))] if rng.random() < 0.3 else jnp.asarray
  )

  def one_pass(x: Array, *operands: Array) -> Array:
    for step in steps:
      x = step(x, Example(*operands))
    return jnp.clip(x, -3, 3)

  def run(x: Array, *operands: Array) -> Array:
    def of_batch(x: Array, _: None) -> tuple[Array, Array | None]:
      x = jax.vmap(one_pass, (0, None, None, 0, 0))(x, *operands)
      return across(x), x if stacks else None

    last, stacked = lax.scan(of_batch, x, length=passes) if passes > 1 else of_batch(x, None)
    return last if stacked is None else stacked

  root = rng.standard_normal((batch, side, side))
  matrices = (root @ root.mT / side + np.eye(side)) / 3
  arrays = rng.standard_normal((batch, length)), root[0] / side, rng.standard_normal(1000), matrices
  operands = [*map(jnp.asarray, arrays), jax.random.split(jax.random.key(0), batch)]
  return jax.grad(lambda *x: jnp.sum(run(*x) ** 2), (0, 1)) if is_differentiated else run, operands
