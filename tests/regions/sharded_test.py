"""A batch that is split among devices gets its regions, and no collective that stock JAX lacks."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax, vmap
from jax.sharding import AxisType, NamedSharding

import jax_linalg
import random_programs
from accuracy import assert_close
from everyday_operands import advance, definite, normal, place_of
from hlo import collectives
from random_programs.comparing import check_sharded
from regions import count_regions, forcing_regions
from serving import lower, run_stock
from solver_cases import SOLVERS, operands

A, X, W = definite(64, 4), normal(64, 4), normal(4, 4)
KINDS = ["Auto", "Explicit"]
BATCH = P(("x", "y"))


def mesh_of(kind):
  return jax.make_mesh((4, 2), ("x", "y"), axis_types=(getattr(AxisType, kind),) * 2)


def sharded_text(kind, f, args, specs, *, forced=True):
  """The lowered text, having checked the results, their shardings and the collectives."""
  mesh = mesh_of(kind)
  args = [jax.device_put(x, NamedSharding(mesh, spec)) for x, spec in zip(args, specs, strict=True)]
  with jax.set_mesh(mesh) if kind == "Explicit" else contextlib.nullcontext():
    with forcing_regions() if forced else contextlib.nullcontext():
      lowered = lower(f, *args)
    with jax_linalg.disabled():
      stock = lower(f, *args).compile()
    ours = lowered.compile()
    results, expected = ours(*args), stock(*args)
  assert_close(results, expected, 1e-4)
  for x, y in zip(*map(jax.tree.leaves, (results, expected)), strict=True):
    assert x.sharding.is_equivalent_to(y.sharding, x.ndim), (x.sharding, y.sharding)
  assert not collectives(ours.as_text()) - collectives(stock.as_text())
  return lowered.as_text()


def iterated(w, a, x):
  def step(x, _):
    return jnp.linalg.solve(a, advance(w, x)), x

  last, history = lax.scan(step, x, length=5)
  return last, history, lax.while_loop(lambda x: abs(x).max() > 0.01, lambda x: x / 2, last)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spec", [BATCH, P("y")], ids=["both axes", "one axis"])
def test_loops_run_whole_on_each_device(kind, spec):
  text = sharded_text(kind, vmap(iterated, (None, 0, 0)), [W, A, X], [P(), spec, spec])
  assert count_regions(text) == 1 and "stablehlo.while" not in text


@pytest.mark.parametrize("kind", KINDS)
def test_by_default_too(kind):
  args = W, definite(4096, 4), normal(4096, 4)
  assert count_regions(
    sharded_text(kind, vmap(iterated, (None, 0, 0)), args, [P(), BATCH, BATCH], forced=False)
  )


@pytest.mark.parametrize("kind", KINDS)
def test_two_batch_axes_that_are_not_first(kind):
  f = vmap(vmap(iterated, (None, 0, 1), -1), (None, 0, 1))
  args = W, A.reshape(8, 8, 4, 4), normal(4, 8, 8)
  assert count_regions(sharded_text(kind, f, args, [P(), P("x", "y"), P(None, "x", "y")])) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_sums_over_the_batch_count_each_device_once(kind):
  def loss(w, a, x):
    last = vmap(lambda a, x: lax.fori_loop(0, 3, lambda i, x: advance(a @ w, x), x))(a, x)
    return (last**2).sum()

  for spec in BATCH, P("x"):
    text = sharded_text(kind, jax.value_and_grad(loss), [W, A, X], [P(), spec, spec])
    assert count_regions(text) and "stablehlo.while" not in text


@pytest.mark.parametrize("kind", KINDS)
def test_random_draws_and_keys(kind):
  def f(data, a):
    key, other = jax.random.split(jax.random.wrap_key_data(data))
    return jax.random.key_data(key), advance(a, jax.random.uniform(other, (4,), a.dtype))

  data = np.random.default_rng(0).integers(2**32, size=(64, 2), dtype="uint32")
  assert count_regions(sharded_text(kind, vmap(f), [data, A], [BATCH, BATCH]))


def resharded(a, x):
  x = lax.with_sharding_constraint(advance(a, x), NamedSharding(mesh_of("Auto"), P("y")))
  return advance(a, x)


AWKWARD = {
  "rows of each matrix": (advance, P(None, "x"), P()),
  "the summed axis": (advance, P("y", None, "x"), P("y", "x")),
  "two operands at odds": (advance, P("x"), P("y")),
  "a constraint at odds": (resharded, P("x"), P("x")),
  "a reshaped batch": (
    lambda a, x: advance(a.reshape(2, 32, 4, 4), x.reshape(2, 32, 4)),
    BATCH,
    BATCH,
  ),
  "a shifted batch": (lambda a, x: advance(a, jnp.roll(advance(a, x), 1, 0)), BATCH, BATCH),
  "a part of the batch": (lambda a, x: advance(a[:30], x[:30]), BATCH, BATCH),
  "a counted batch": (
    lambda a, x: advance(a, x + jnp.arange(64, dtype=x.dtype)[:, None]),
    BATCH,
    BATCH,
  ),
  "draws for the whole batch": (
    lambda a, x: advance(a, jax.random.uniform(jax.random.key(0), x.shape, x.dtype)),
    BATCH,
    BATCH,
  ),
  "a split table": (lambda a, x: advance(a, x[place_of(a[:, 0, 0], 64)]), BATCH, P("x")),
  "a scatter into a shared array": (
    lambda a, x: jax.ops.segment_sum(advance(a, x), place_of(x[:, 0], 9), 9),
    BATCH,
    BATCH,
  ),
  "a whole operand": (advance, BATCH, P()),
  "a loop along the split axis": (
    lambda a, x: lax.scan(lambda c, y: (advance(y, c), c), x[0], a),
    BATCH,
    P(),
  ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_other_shardings_gain_no_collective(name):
  f, *specs = AWKWARD[name]
  text = sharded_text("Auto", f, [A, X], specs)
  if name in ("the summed axis", "two operands at odds"):
    assert "dot_general" in text or "jax_linalg_matmul" in text


def carried_beside(a, x):
  """Nothing but its first value ties the second carry to the batch."""

  def step(_, carry):
    x, other, total = carry
    return advance(a, x), jnp.tanh(other), total + other.max()

  ones = jnp.ones_like(x)
  return lax.fori_loop(0, 3, step, (ones, ones, 0.0))


def counted_beside(a, x):
  limits = jnp.asarray(np.arange(64) % 5)

  def step(carry):
    counts, x = carry
    return counts + (limits > 0), jnp.where((limits > 0)[:, None], advance(a, x), x)

  return lax.while_loop(lambda c: jnp.any(c[0] < limits), step, (jnp.zeros_like(limits), x))[1]


def one_entry_in_a_loop(a, x):
  sums = x.sum(1)
  return lax.fori_loop(0, 3, lambda _, y: advance(a, y) + sums.reshape(2, 32)[:1, :1].sum(), x)


PARTLY_WHOLE = {
  "a carry that starts as ones": (carried_beside, BATCH),
  "a counter with constant limits": (counted_beside, BATCH),
  "an argument that is not split": (lambda a, x: (advance(a, x), jnp.sin(x).max(0)), P()),
  "a sum of a constant": (
    lambda a, x: (advance(a, x * (c := jnp.sin(jnp.ones_like(x)))), c.sum(0)),
    BATCH,
  ),
  "a view of the batch that leaves its loop": (one_entry_in_a_loop, BATCH),
}


@pytest.mark.parametrize("name", PARTLY_WHOLE)
def test_what_stock_jax_keeps_whole_is_not_split(name):
  f, spec = PARTLY_WHOLE[name]
  assert count_regions(sharded_text("Auto", f, [A, X], [BATCH, spec]))


def test_pmap():
  f, args = vmap(iterated, (None, 0, 0)), (W, A.reshape(8, 8, 4, 4), X.reshape(8, 8, 4))
  with forcing_regions():
    lowered = jax.pmap(f, in_axes=(None, 0, 0)).lower(*args)
  assert count_regions(lowered.as_text()) and "stablehlo.while" not in lowered.as_text()
  assert not collectives(lowered.compile().as_text())
  assert_close(lowered.compile()(*args), run_stock(vmap(f, (None, 0, 0)), *args), 1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_shard_map(kind):
  @jax.shard_map(mesh=mesh_of(kind), in_specs=(P(), BATCH, BATCH), out_specs=P())
  def f(w, a, x):
    return lax.psum(vmap(iterated, (None, 0, 0))(w, a, x)[0].sum(0), ("x", "y"))

  text = sharded_text(kind, f, [W, A, X], [P(), BATCH, BATCH])
  assert count_regions(text) and "stablehlo.while" not in text


@pytest.mark.parametrize(
  "name, kind",
  [
    ("solve_discrete_are", "Auto"),
    ("solve_continuous_are", "Explicit"),
    pytest.param("logm", "Auto", marks=pytest.mark.extra),
    ("logm", "Explicit"),
  ],
)
def test_iterative_solvers_stop_early_on_each_device(name, kind):
  args = operands(name, (64,), n=2)
  text = sharded_text(kind, vmap(SOLVERS[name][0]), args, [BATCH] * len(args))
  assert count_regions(text) and "stablehlo.while" not in text


def test_random_programs():
  programs = (random_programs.draw(seed, random_programs.FOR_SHARDING) for seed in range(100, 106))
  assert sum(bool(check_sharded(program)) for program in programs) >= 2
