"""Machine code gives the interpreter's bits. Bazel runs this file on each instruction set."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import random_programs
from accuracy import assert_close
from everyday_operands import definite, normal
from generated_code import (
  assert_same_numbers,
  lower_with_regions,
  run_generated,
  run_interpreted,
)
from jax_linalg._plugin import platforms
from jax_linalg._regions.emit.llvm import processors
from jax_linalg._regions.ir import instructions as ir
from regions import mapped_on_copies
from serving import DTYPES, run_stock


def results_of_both(f, *args):
  results = run_generated(f, *args)
  assert_same_numbers(results, run_interpreted(f, *args))
  return results


@pytest.mark.parametrize("first", [100, 103, 106])
def test_random_programs(first):
  programs = map(random_programs.draw, range(first, first + 3))
  assert sum(map(random_programs.check_back_ends, programs)) >= 2


@pytest.mark.parametrize("batch", [512, 529, 4100])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_two_packs_at_once_add_up_their_sums_as_one_after_the_other(batch, dtype, generated):
  def loss(rates, starts, is_counted):
    def step(_, x):
      return jnp.sin(rates[0] * x) + rates[1]

    ends = lax.fori_loop(0, 20, step, starts)
    return jnp.where(is_counted, ends**2, 0).sum(), ends

  f = jax.value_and_grad(loss, has_aux=True)
  args = np.array([0.9, 0.2], dtype), normal(batch).astype(dtype), normal(batch) > -1
  assert_close(results_of_both(f, *args), run_stock(f, *args), 1e-4)
  for coverage in (x.coverage for x in generated if x.coverage and x.program.batch == batch):
    assert coverage.packs == (2 if coverage.processor.vector_bytes >= 32 else 1)


def test_two_packs_at_once_copy_many_carried_cells_without_the_interpreter(generated):
  def f(x):
    def step(_, state):
      inner = lax.fori_loop(0, 3, lambda _, y: jnp.tanh(y), state[0])
      return jnp.roll(state, 1).at[0].set(inner)

    return lax.fori_loop(0, 500, step, jnp.tile(x, 70))[::9]

  x = normal(256, 1)
  assert_close(results_of_both(jax.vmap(f), x), run_stock(jax.vmap(f), x), 1e-4)
  (region,) = generated
  assert region.coverage.packs == (2 if region.coverage.processor.vector_bytes >= 32 else 1)


def awkward_matrices(dtype):
  """The first five are singular, indefinite, tied for their pivot, NaN and infinite."""
  a = definite(19, 3).astype(dtype)
  if a.dtype.kind == "c":
    a += 0.1j * (np.triu(a, 1) - np.tril(a, -1))
  a[5::2] = a[5::2, ::-1]
  a[0] = 0
  a[1] = -a[1]
  a[2] = [[1, 2, 3], [-1, 2, 5], [1, -2, 4]]
  a[3, 1, 0] = np.nan
  a[4, 2, 2] = np.inf
  return a


@pytest.mark.parametrize("dtype", DTYPES)
def test_pivots_and_failures(dtype, generated):
  def f(a):
    return lax.linalg.lu(a), jnp.linalg.cholesky(a), jnp.linalg.solve(a, a[0])

  (_, pivots, _), factor, x = results_of_both(mapped_on_copies(f), awkward_matrices(dtype))
  assert len(np.unique(pivots, axis=0)) > 1
  assert np.isnan(factor[1]).any() and not np.isfinite(x[0]).any() and np.isfinite(x[6:]).all()
  instructions = (x for region in generated for x in region.coverage.generated)
  assert any(isinstance(x, ir.Kernel) for x in instructions), "no factorisation is inlined"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("names", ["exp log tanh", "sin erf cbrt"])
def test_elementary_functions_over_their_whole_range(names, dtype):
  limits = np.finfo(dtype)
  special = [0, limits.tiny / 4, limits.tiny, 1, np.pi, 88.8, 710, limits.max, np.inf, np.nan]
  positive = np.concatenate([special, np.geomspace(1e-30, 1e30, 200)]).astype(dtype)
  f = mapped_on_copies(lambda x: [getattr(lax, name)(x) for name in names.split()])
  results_of_both(f, np.concatenate([positive, -positive]))


def test_short_numbers_are_read_and_written_beside_long_ones():
  """With 16 bytes to a vector, such a program has only two lanes."""
  x, y = normal(19, 7), normal(19, 7).astype("float64")
  results = results_of_both(mapped_on_copies(lambda x, y: (x + 1, y + 1, x > y / 2)), x, y)
  assert_same_numbers(results, (x + 1, y + 1, x > 0))


def filtered(a, series):
  def step(x, y):
    x = jnp.tanh(jnp.linalg.solve(a, x + y))
    return x, x.sum()

  return lax.scan(step, series[0], series)


@pytest.mark.parametrize("batch", [1, 3, 16, 37])
def test_a_loop_over_one_example_whole_packs_and_partial_ones(batch, generated):
  results_of_both(jax.vmap(filtered), definite(batch, 3), normal(batch, 7, 3))
  assert [region.lanes == 1 for region in generated] == [batch == 1]


def test_the_code_is_for_the_instruction_set_that_the_kernels_use(generated):
  """That is this processor's best, unless `JAX_LINALG_ISA` names a lesser one."""
  lower_with_regions(jax.vmap(filtered), definite(64, 3), normal(64, 7, 3))
  cpu, (region,) = platforms.loaded["cpu"], generated
  assert region.coverage.processor in (processors.X86.get(cpu.instruction_set), processors.NEON)
  assert 4 * region.lanes == cpu.vector_bytes
