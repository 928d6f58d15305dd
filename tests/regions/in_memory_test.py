"""Arrays that are too long for cells, and arrays that are updated in place, keep their values."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax, vmap

from everyday_operands import advance, definite, normal, place_of
from regions import assert_like_stock

A, X = definite(19, 3), normal(19, 3)


@pytest.mark.parametrize("length", [33, 700, 5000])
def test_steps_along_a_long_axis(length):
  def f(x, series, grid, key):
    wide = jnp.sin(series * x[0] + grid[:, None])
    return {
      "reduced": (wide.mean(0), wide.max(), (wide > 0).sum(), jax.nn.logsumexp(wide[:, 0])),
      "normalised": jax.nn.softmax(wide, 0),
      "shifted": wide[1:] - wide[:-1],
      "backwards": wide[::-2].T * x[:, None],
      "flattened": wide.T.ravel() + 1,
      "products": (wide.T @ wide, wide @ x, grid @ wide),
      "picked": (wide[place_of(x, length)], grid[place_of(series[:, 0], length)]),
      "counted": wide * jnp.arange(length, dtype=x.dtype)[:, None],
      "drawn": jax.random.uniform(key, (length, 2), x.dtype),
      "updated": wide.at[place_of(x[1], length)].add(x),
      "scanned": lax.scan(lambda c, row: (c / 2 + row, c), x, wide, reverse=True),
    }

  keys = jax.random.split(jax.random.key(0), len(X))
  args = X, normal(len(X), length, 3), normal(length), keys
  assert_like_stock(
    vmap(f, (0, 0, None, 0)), *args, tolerance=3e-5, held="while reduce gather scatter dot_general"
  )


def write(buffer, i, x):
  return buffer.at[i].set(x)


# Each takes the step, a vector and two buffers, and gives the next two.
STEPS = {
  "read after the update": lambda i, x, p, q: (
    write(p, i, x),
    write(q, i, write(p, i, x)[i - 1] + p[i]),
  ),
  "exchanged": lambda i, x, p, q: (q, write(p, i, x + q[i])),
  "one in both": lambda i, x, p, q: (write(p, i, x + q[0]),) * 2,
  "old one kept": lambda i, x, p, q: (write(p, i, x + q[i - 1]), p),
  "two updates of one": lambda i, x, p, q: (write(p, i, x), write(p, i + 1, q[i] - x)),
  "reversed": lambda i, x, p, q: (write(p, i, x)[::-1], write(q[::-1], i, p[0])),
  "updated from itself": lambda i, x, p, q: (
    lax.dynamic_update_slice_in_dim(p, p[:20], i, 0),
    q.at[i].add(q[i + 1]),
  ),
  "out of range": lambda i, x, p, q: (
    write(p, place_of(x[0], 2 * len(p)), x),
    q.at[place_of(x, 3)].add(x),
  ),
  "in a branch": lambda i, x, p, q: lax.cond(
    i % 2, lambda: (write(p, i, x), q), lambda: (q, write(p, i, -x))
  ),
  "read after a branch": lambda i, x, p, q: (
    lax.cond(i % 2, lambda: write(p, i, x), lambda: p),
    q + p,
  ),
  "in an inner loop": lambda i, x, p, q: (
    lax.fori_loop(0, place_of(x[2], 3), lambda k, b: b.at[i + k].add(x + p[i + k - 1]), p),
    lax.fori_loop(0, place_of(x[1], 3), lambda k, b: b.at[k].add(x), q),
  ),
}


@pytest.mark.parametrize("rows, is_counted", [(40, True), (40, False), (1500, True), (1500, False)])
def test_an_update_in_place_spares_whatever_still_needs_the_old_entries(rows, is_counted):
  def f(a, x, p):
    def run(update):
      def step(i, carry):
        return advance(a, carry[0]), *update(i, *carry)

      return lax.fori_loop(0, 5 if is_counted else place_of(x[0], 6), step, (x, p, 2 * p))

    steps = {
      name: step for name, step in STEPS.items() if is_counted or "branch" not in name or rows < 100
    }
    return {name: run(step) for name, step in steps.items()}, p + 1

  assert_like_stock(vmap(f), A, X, normal(len(X), rows, 3))
