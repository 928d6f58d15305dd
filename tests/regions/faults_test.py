"""The kinds of program that regions once crashed on, got wrong, or took too much memory for."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, vmap
from jax.numpy.linalg import solve

import jax_linalg
from everyday_operands import advance, definite, normal
from regions import assert_like_stock, compiled_programs, forcing_regions, run_with_regions
from serving import lower, run_stock

A, Y = definite(37, 3), normal(37, 3)
GRID = np.linspace(-2, 2, 9, dtype=np.float32)


def test_high_level_primitives_within_inlined_functions():
  @jax.custom_jvp
  def hidden(x):
    found = jnp.searchsorted(GRID, x), jnp.nonzero(x > 0, size=2)[0], jnp.frexp(x)[1]
    return jnp.interp(x, GRID, GRID**2) + jnp.ldexp(x, 2) + sum(map(jnp.sum, found)).astype(x.dtype)

  hidden.defjvp(lambda x, dx: (hidden(*x), *dx))

  def f(a, y):
    solvers = jax.scipy.sparse.linalg.cg, jax.scipy.sparse.linalg.bicgstab
    by_rule = lax.custom_linear_solve(lambda x: a @ x, y, lambda _, y: hidden(solve(a, y)))
    return [solver(a, y, tol=0, maxiter=2)[0] for solver in solvers], hidden(solve(a, y)), by_rule

  assert_like_stock(vmap(f), A, Y, tolerance=1e-4, held="")


def test_a_mask_hides_missing_data():
  def f(a, x, y):
    return jnp.sum(~jnp.isnan(y) * (solve(a, x) - y) ** 2)

  y = np.where(Y > 0.5, np.nan, Y)
  assert np.isfinite(run_stock(vmap(f), A, Y, y)).all()
  assert_like_stock(vmap(f), A, Y, y, held="multiply")


def test_a_running_sum_of_means_stays_small_although_each_share_grows():
  def integral(a, x):
    def step(carry, _):
      x, total = carry
      return (jnp.einsum("bij,bj->bi", a, x), total + (x.mean(0) - 1)), total

    return lax.scan(step, (x, jnp.zeros(3, "float32")), length=10_000)[1]

  x = 1 + normal(500, 3) / 10
  x -= x.mean(0) - 1
  ours, _ = run_with_regions(integral, np.tile(np.eye(3, dtype="float32"), (500, 1, 1)), x)
  exact = np.arange(10_000)[:, None] * (x.mean(0, dtype=float) - 1)
  assert abs(ours - exact).max() < 10_000 * 4 * np.finfo("float32").eps


def test_a_sum_over_the_batch_is_finished_before_an_infinity_meets_it():
  def f(a, x, ps):
    def step(carry, p):
      x, total = carry
      count = jnp.sum(x[:, 0] > 0.1, dtype="float32")
      return (advance(a, x), total + jnp.log(p) * count), (jnp.log(p) * count, count / p)

    return lax.scan(step, (x, np.float32(0)), ps)

  ps = np.float32([0.5, 0, 0.1])
  assert np.isneginf(run_stock(f, A, Y, ps)[0][1])
  assert_like_stock(f, A, Y, ps, held="dot_general")


def test_sums_start_from_positive_zero_which_decides_the_side_of_a_cut():
  def f(a, y):
    z = -jnp.outer(solve(a, y), solve(a, y)).astype("complex64")
    return (
      jnp.angle(jnp.trace(z)),
      1 / z.imag.sum(),
      1 / (z.imag @ abs(y)),
      1 / jnp.tile(z.imag, 30).sum(1),
    )

  assert_like_stock(vmap(f), A, Y, held="reduce dot_general")


def test_a_subnormal_floor_keeps_a_logarithm_as_finite_as_in_stock():
  def f(a, y):
    x = solve(a, y)
    return jnp.log(jnp.clip(x, 1e-38)), jnp.log(jnp.maximum(x, 1e-40))

  assert_like_stock(vmap(f), A, Y, tolerance=0.02)


def after_a_solve(g, values):
  f = vmap(lambda a, x: g(jnp.where(solve(a, a[0])[0] > 0, x, 1)))
  return f, A, np.tile(values, (len(A), 1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_take_subnormal_numbers_for_zero(dtype):
  def g(x):
    return jnp.log(x), jnp.arctan2(x, x), x ** (x + 0.5), lax.rsqrt(x), 1 / x

  info = np.finfo(dtype)
  values = np.array([info.smallest_subnormal, info.tiny / 999, info.tiny / 2], dtype)
  assert_like_stock(*after_a_solve(g, values), held="log atan2 power")


def test_a_complex_number_that_is_infinite_and_nan():
  values = np.complex64([complex(np.inf, np.nan), complex(np.nan, -np.inf)])
  assert_like_stock(*after_a_solve(lambda z: (abs(z), abs(1 / z)), values), held="abs divide")


def stacked_gram_matrices(a, x):
  return lax.scan(lambda x, _: (advance(a, x), x.T @ x), x, length=20_000)[1]


def many_wide_steps(a, y):
  xs = (advance(a, y + k) for k in range(20))
  return [jnp.exp(-((x[:, :1] - normal(64)) ** 2) * x[:, 1:2] ** 2).max(0) for x in xs]


def long_history_that_only_a_sum_reads(a, x):
  def step(carry, _):
    x, total = carry
    return (advance(a, x), 0.9 * total + jnp.outer(x.mean(0), normal(2000))), None

  return lax.scan(step, (x, jnp.zeros((x.shape[1], 2000), x.dtype)), length=20_000)[0]


@pytest.mark.parametrize(
  "f, batch, n",
  [
    (stacked_gram_matrices, 1024, 8),
    (many_wide_steps, 20_000, 3),
    (long_history_that_only_a_sum_reads, 64, 3),
  ],
)
def test_temporaries_stay_near_those_of_stock(f, batch, n):
  def megabytes():
    return (
      lower(f, definite(batch, n), normal(batch, n)).compile().memory_analysis().temp_size_in_bytes
      >> 20
    )

  with jax_linalg.disabled():
    stock = megabytes()
  assert megabytes() <= 2 * stock + 48


def test_compiling_does_not_name_each_entry_of_a_wide_array():
  def f(a, y, x):
    s = solve(a, y)
    for i in range(20):
      x = jnp.tanh(x * s[i % 3] + s[1])
    return x

  def cells(width):
    (program,) = compiled_programs(vmap(f), A, Y, jax.ShapeDtypeStruct((len(A), width), "float32"))
    return program.cells.count

  assert cells(160_000) == cells(16_000)


def test_a_platform_dependent_step_leaves_no_residual_that_ends_a_region():
  def loss(a, x):
    def step(x, _):
      return lax.platform_dependent(x, cpu=lambda x: advance(a, x), default=jnp.sin), None

    return lax.scan(step, x, length=4)[0].sum()

  assert_like_stock(jax.grad(loss), A, Y)


def test_a_platform_dependent_step_without_a_choice_is_still_an_error():
  def f(a, x):
    return lax.platform_dependent(advance(a, x), tpu=jnp.sin, cuda=jnp.cos)

  with forcing_regions(), pytest.raises(NotImplementedError, match="platform"):
    lower(f, A, Y)


def test_a_sum_over_the_batch_stops_growing_where_its_masked_loop_has_ended():
  def total_after(steps, a):
    def step(state):
      i, x, total = state
      x = jnp.tanh(jnp.einsum("nij,nj->ni", a, x) + 1)
      return i + 1, x, total + (x * x).sum()

    return lax.while_loop(lambda state: state[0] < steps, step, (0, Y, jnp.float32(0)))[2]

  assert_like_stock(vmap(total_after, (0, None)), np.array([1, 5, 20]), A, held="dot_general")


def test_a_division_by_a_power_with_an_unsigned_exponent():
  def f(a, y, n):
    x = solve(a, y)
    return x / (1 + x * x) ** n

  assert_like_stock(vmap(f), A, Y, np.full(Y.shape, 2, "uint32"), held="power")


def test_a_sum_of_joined_pieces_of_which_one_is_empty():
  def f(a, y):
    x = solve(a, y)
    return lax.concatenate([x[:0], x[:2]], 0).sum()

  assert_like_stock(vmap(f), A, Y, held="reduce")


def test_the_cross_product_of_a_vector_with_itself_is_exactly_zero():
  def f(a, y):
    x = solve(a, y)
    return jnp.cross(x, x)

  assert not run_with_regions(vmap(f), A, Y)[0].any()
