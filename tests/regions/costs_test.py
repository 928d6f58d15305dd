"""The cost model leaves to XLA what XLA does well. These programs are lowered, but never timed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from examples import workloads
from jax_linalg._regions import rewrite
from jax_linalg._regions.costs.whole import counts_of_graph
from regions import count_regions, forcing_regions, operations_outside
from serving import lower


def work_in_xla(kind, f, *args):
  """How much XLA is predicted to do of this kind, without any region."""
  with rewrite.recording() as rewrites, forcing_regions():
    lower(f, *args)
  counts = counts_of_graph(rewrites[0].before, rewrites[0].target)
  return sum(count for name, count in counts.items() if name.startswith(kind))


@pytest.mark.parametrize("shape", [(10_000, 4, 12), (50_000, 3), (300, 8, 8)])
def test_a_sum_of_all_squares_stays_with_xla(shape):
  """XLA takes such an array for one long vector, however short its axes are."""
  text = lower(lambda x: jnp.sum(x**2), jax.ShapeDtypeStruct(shape, np.float32)).as_text()
  assert not count_regions(text)


def test_short_axes_are_no_batch_for_cheap_work_on_a_broadcast():
  """Each lane would have to fetch its own entry of the operand."""
  f = jax.vmap(lambda x: jnp.diag(jnp.repeat(x, 2)))
  assert not count_regions(lower(f, jax.ShapeDtypeStruct((10_000, 2), np.float32)).as_text())


def test_a_function_of_repeated_entries_costs_xla_only_the_distinct_ones():
  def sines_in_xla(copies):
    def f(x, y):
      means = jnp.broadcast_to(x, (copies, *x.shape)).mean(1)
      return jnp.sin(means[:, None, None] * y).sum(0)

    return work_in_xla("polynomial", f, np.ones(4), np.ones((200, 4)))

  assert sines_in_xla(copies=5) == sines_in_xla(copies=1) > 0


def test_work_that_a_program_repeats_costs_xla_only_once():
  x = np.ones((200, 4))
  once = work_in_xla("polynomial", lambda x: jnp.exp(x - 1), x)
  assert work_in_xla("polynomial", lambda x: jnp.exp(x - 1) * jnp.exp(x - 1), x) == once > 0
  assert work_in_xla("polynomial", lambda x: jnp.exp(x - 1) * jnp.exp(x - 2), x) == 2 * once


def test_the_few_largest_entries_stay_with_xla_which_does_not_sort_for_them():
  x = jax.ShapeDtypeStruct((2000, 16), np.float32)
  assert not count_regions(lower(lambda x: lax.top_k(x, 1), x).as_text())


def test_a_small_loop_on_whole_vectors_stays_with_xla():
  """XLA overlaps the steps of several vectors, where a region would wait for each step of one."""

  def step(state, _):
    x, y, z = state
    return (x + 0.01 * (y - x), y + 0.001 * (x * (5 - z) - y), z + 0.001 * (x * y - 3 * z)), None

  f = jax.vmap(lambda start: lax.scan(step, tuple(start), length=50_000)[0])
  assert "while" in operations_outside(lower(f, np.ones((64, 3), np.float32)).as_text())


@pytest.mark.parametrize(
  "step, transposes",
  [
    (lambda x, y: (x.T * 0.5 + y.T).T, 0),
    (lambda x, y: (x.T * 0.5 + y).T, 0),
    (lambda x, y: x + (x.T * y.T).sum(), 0),
    (lambda x, y: (x + y).T, 1),
    (lambda x, y: jnp.sort(x.T * 0.5), 1),
  ],
)
def test_xla_pays_only_for_the_transposes_that_it_cannot_put_off(step, transposes):
  x = np.ones((128, 128), np.float32)
  assert work_in_xla("transposed", step, x, x) == transposes * x.size


def test_a_loop_whose_transposes_cancel_stays_with_xla():
  def f(x, y):
    return lax.fori_loop(0, 10, lambda _, x: (x.T * 0.5 + y.T).T, x)

  x = jax.ShapeDtypeStruct((256, 256), np.float32)
  assert not count_regions(lower(f, x, x).as_text())


def test_a_region_spares_xla_the_transpose_that_ends_a_loop_s_step():
  f, args = workloads.adi_heat()
  assert "custom_call @jax_linalg_tridiagonal_solve" not in lower(f, *args).as_text()


def test_cheap_work_that_is_taken_out_of_a_loop_does_not_cut_a_region():
  """`expm` calls `searchsorted`, whose loop compares its operand with itself in each step."""
  f, args = workloads.propagators()
  assert count_regions(lower(f, *args).as_text()) == 1


@pytest.mark.parametrize("axis, regions", [(0, 0), (None, 0), (-1, 1)])
def test_a_log_of_sums_stays_with_xla_unless_it_reduces_a_short_last_axis(axis, regions):
  """XLA gives the others to a library that fills its vectors."""
  f = jax.value_and_grad(lambda x: (jax.nn.logsumexp(x, axis) ** 2).sum())
  text = lower(f, jax.ShapeDtypeStruct((2000, 4, 4), np.float32)).as_text()
  assert min(count_regions(text), 1) == regions


def test_a_stencil_stays_with_xla_which_would_have_to_copy_each_slice_for_a_region():
  def step(_, u):
    return u.at[1:-1, 1:-1].set((u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) * 0.25)

  u = jax.ShapeDtypeStruct((256, 256), np.float32)
  assert not count_regions(lower(lambda u: lax.fori_loop(0, 10, step, u), u).as_text())


@pytest.mark.parametrize(
  "shape, is_narrow", [((3,), False), ((4, 4), False), ((3, 3), True), ((2, 8), True)]
)
def test_xla_fills_its_vectors_despite_some_broadcasts(shape, is_narrow):
  def f(x, scales):
    return x * scales.reshape(-1, *[1] * len(shape))

  narrow = work_in_xla("elementwise, narrow", f, np.ones((1000, *shape)), np.ones(1000))
  assert bool(narrow) == is_narrow


def test_a_region_takes_no_sum_whose_sines_xla_would_then_compute_slowly():
  def f(x):
    sines = jnp.sin(x.ravel()).reshape(x.shape)
    return jnp.sin(jnp.log1p(jnp.tanh(sines) ** 4)).sum((1, 2))

  assert not count_regions(lower(f, np.ones((4096, 3, 2), np.float32)).as_text())


def test_transposes_of_short_axes_that_cancel_cost_xla_nothing():
  x, y = np.ones((1000, 3, 3), np.float32), np.ones((1000, 3, 3), np.float32)
  assert work_in_xla("movement", lambda x, y: (x.T * y.T).T, x, y) == 0
  assert work_in_xla("movement", lambda x, y: x.T * y.T, x, y) > 0


def test_a_trifle_stays_with_xla_beside_much_work_that_it_might_slow_down():
  def f(x, matrices, copies):
    def step(x, a):
      solved = jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(a), a)
      return 0.5 * x + jnp.tanh(jnp.resize(solved, (copies, 7))), None

    return lax.scan(step, jnp.full((copies, 7), x), matrices)[0]

  def regions(copies):
    return count_regions(lower(lambda *x: f(*x, copies), 1.0, np.ones((100, 4, 4))).as_text())

  assert regions(copies=3) and not regions(copies=3000)


def test_a_while_stays_with_xla_which_takes_another_while_out_of_it():
  def solve(a):
    x = jax.scipy.sparse.linalg.cg(a, a, maxiter=2)[0]
    return jnp.sin(x[..., None] * jnp.arange(10)).mean((0, 2))

  def f(a, steps):
    return lax.fori_loop(0, steps, lambda _, x: 0.5 * x + solve(a), a[0])

  text = lower(jax.vmap(f), np.ones((30, 2, 2)), np.arange(30)).as_text()
  assert "while" in operations_outside(text)
