"""Interpreted regions on a GPU, with the emulator standing in for the device."""

import contextlib
import dataclasses
import math
import os
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_linalg
import random_programs
from accuracy import assert_close, assert_same_bits
from examples import workloads
from jax_linalg._plugin import platforms
from jax_linalg._regions import call
from jax_linalg._regions.emit.llvm import arithmetic
from jax_linalg._regions.targets import ELEMENTWISE_ROW, GENERATED_ROW, TABLE_ROW
from jax_linalg._routing import machines, tables_in_use
from jax_linalg._routing.table import Crossover, Table
from jax_linalg._tools import program
from jax_linalg._tools.cases import REGION, tolerance
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.tuning import regions as tuning
from jax_linalg.gpu import launch
from launches import limit_shared_memory
from regions import (
  compiled_programs,
  count_regions,
  forcing_regions,
  mapped_on_copies,
  run_in_one_region,
  run_with_regions,
)
from serving import lower, run_stock

REALS = ["float32", "float64"]
DTYPES = [*REALS, "complex64", "complex128"]


@pytest.fixture(autouse=True)
def interpreted(request):
  """Tuning times generated kernels too."""
  with (
    contextlib.nullcontext()
    if "tuning" in request.node.name
    else jax_linalg.disabled("machine_code")
  ):
    yield


def attribute(name, text):
  (value,) = set(re.findall(rf"\b{name} = (\d+)", text))
  return int(value)


def test_random_programs_agree_with_stock():
  first = 1000 + 12 * ["cuda", "rocm", "radeon", "t4"].index(os.environ["JL_EMULATE"])
  programs = (
    random_programs.draw(seed, random_programs.FOR_A_GPU) for seed in range(first, first + 12)
  )
  assert sum(bool(random_programs.check(program)) for program in programs) >= 6


@pytest.mark.parametrize("make", [workloads.kalman, workloads.kalman_grad])
def test_a_filter_and_its_gradient_are_one_launch_in_float32(make):
  f, (*model, series) = make(5)
  args = (*model, series[:, :4])
  results, text = run_with_regions(f, *args)
  assert text.count("custom_call") == count_regions(text) and "stablehlo.while" not in text
  assert sum(program.batch > 1 for program in compiled_programs(f, *args)) == 1
  assert_close(results, run_stock(f, *args), 1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_op_of_a_region_is_right(dtype):
  def example(a, b):
    spd = a @ a.conj().T + 5 * jnp.eye(5, dtype=dtype)
    lu, pivots, _ = lax.linalg.lu(a)
    return [
      jax.scipy.linalg.solve_triangular(jnp.linalg.cholesky(spd), b, lower=True),
      lax.linalg.cholesky(spd * 2, symmetrize_input=False),
      lu * (pivots + 1).astype(dtype),
      jnp.linalg.solve(spd, b),
      jax_linalg.det(spd),
      jnp.linalg.qr(b),
      lax.linalg.tridiagonal_solve(a[0].at[0].set(0), a[1] + 9, a[2].at[-1].set(0), b),
    ]

  inputs = Inputs(dtype, 35, 5, rhs=2)
  operands = inputs.square(), inputs.square()[..., :2]
  results = run_in_one_region(jax.vmap(example), *operands)
  assert_close(results, run_stock(jax.vmap(example), *operands), 100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_bit_depends_on_the_team_or_on_where_scratch_lies(dtype, monkeypatch):
  inputs = Inputs(dtype, 7, 3)  # More examples than the emulator's grid has warps.
  operands = REGION.operands(inputs)
  expected, text = run_with_regions(REGION.call, *operands)
  assert REGION.error(operands, expected) <= tolerance(inputs)
  assert attribute("team_threads", text) == 32

  for team in (1, 4, 64):
    monkeypatch.setattr(launch, "team_threads", lambda *args, team=team: team)
    results, text = run_with_regions(REGION.call, *operands)
    assert attribute("team_threads", text) == team
    assert_same_bits(results, expected)

  limit_shared_memory(monkeypatch, 100)
  results, text = run_with_regions(REGION.call, *operands)
  assert attribute("shared_bytes", text) == 0
  assert_same_bits(results, expected)


def test_the_gradient_of_a_shared_parameter_sums_over_nested_batches():
  def loss(shift, a):
    factors = jnp.linalg.cholesky(a @ a.mT + shift)
    return jnp.log(jnp.diagonal(factors, axis1=-2, axis2=-1)).sum()

  args = np.eye(3), np.random.default_rng(0).standard_normal((5, 7, 3, 3))
  results, _ = run_with_regions(jax.value_and_grad(loss), *args)
  assert_close(results, run_stock(jax.value_and_grad(loss), *args), 1e-13)


def test_a_region_with_more_buffers_than_a_launch_can_pass_is_split():
  def example(a):
    factor = jnp.linalg.cholesky(a)
    return [factor[1] * k for k in range(2, 202)]

  a = np.tile(np.eye(2, dtype=np.float32) + 1, (3, 1, 1))
  results, text = run_with_regions(jax.vmap(example), a)
  assert count_regions(text) > 1
  assert_close(results, run_stock(jax.vmap(example), a), 1e-6)


def test_a_kernel_that_a_gpu_lacks_ends_a_region():
  with forcing_regions():
    explanation = jax_linalg.explain(
      lambda a: jnp.linalg.eigvalsh(jnp.linalg.inv(a) @ a), np.ones((9, 3, 3))
    )
  assert re.search("ends at .*eigh.*: regions do not support it on a GPU", str(explanation))


@pytest.mark.parametrize("dtype", REALS)
def test_sines_of_angles_of_every_magnitude(dtype):
  exponents = np.arange(9, np.finfo(dtype).maxexp)
  x = np.ldexp(np.random.default_rng(0).uniform(-1, 1, len(exponents)), exponents).astype(dtype)
  if dtype == "float64":
    x[0] = math.ldexp(6381956970095103, 797)  # The closest of all to a multiple of π/2.
  results = run_in_one_region(mapped_on_copies(lambda x: (jnp.sin(x), jnp.cos(x))), x)
  for result, f in zip(results, (np.sin, np.cos), strict=True):
    exact = f(x.astype(np.longdouble))
    assert (abs(result - exact) <= 2 * np.spacing(abs(exact).astype(dtype))).all()


@pytest.mark.parametrize("dtype", REALS)
def test_subnormal_numbers_are_kept(dtype):
  info = np.finfo(dtype)
  x = np.array([info.smallest_subnormal * 2, info.tiny / 4], dtype)
  f = mapped_on_copies(lambda x: (x * 0.5, jnp.log(x), jnp.exp(jnp.log(x)), jnp.sqrt(x)))
  half, logarithm, again, root = run_in_one_region(f, x)
  np.testing.assert_array_equal(half, x / 2)
  np.testing.assert_allclose([logarithm, root], [np.log(x), np.sqrt(x)], rtol=2 * info.eps)
  np.testing.assert_allclose(again, x, rtol=2000 * info.eps)


def test_regions_form_only_where_a_table_says_that_they_win():
  def regions(f, batch, n):
    return count_regions(lower(f, np.ones((batch, n, n), np.float32)).as_text())

  assert not regions(REGION.call, 100, 3)
  crossovers = {TABLE_ROW: {"float32": [Crossover(2, 10, 0.5), Crossover(8, 10, 0.5)]}}
  machine = machines.machine_of(platforms.loaded["cpu"])
  with tables_in_use.on_trial(Table(machine, "made up", crossovers)):
    assert regions(REGION.call, 100, 3) == 1
    assert not regions(REGION.call, 10, 3)
    assert not regions(REGION.call, 100, 9)
    assert not regions(lambda a: jnp.linalg.cholesky(a) + 1, 100, 3)


@pytest.fixture
def brief_tuning(monkeypatch):
  for name in "_INTERPRETED_ORDERS", "_GENERATED_ORDERS", "_PATH_LENGTHS":
    monkeypatch.setattr(tuning, name, (2,))
  monkeypatch.setattr(tuning, "_THREAD_BYTES", (80,))
  monkeypatch.setattr(tuning, "_FULL_BATCH_ENTRIES", 8)
  monkeypatch.setattr(tuning, "_SERIES_SHAPE", (3, 40))
  monkeypatch.setattr(program, "STEPS", 4)
  return lambda: tuning.measure("float32", platforms.loaded["cpu"], contextlib.nullcontext)


def test_tuning_gives_regions_a_sound_table(brief_tuning):
  table = brief_tuning()
  assert Table.from_json(dataclasses.asdict(table)) == table
  assert table.crossovers.keys() == {TABLE_ROW, GENERATED_ROW, ELEMENTWISE_ROW}
  for rows in table.crossovers, table.launches:
    assert [point.size for point in rows[TABLE_ROW]["float32"]] == [2]


def test_tuning_refuses_a_card_on_which_generated_kernels_go_wrong(brief_tuning, monkeypatch):
  monkeypatch.setitem(arithmetic._ON_REALS, "add", "fsub")
  with pytest.raises(RuntimeError, match="result is off"):
    brief_tuning()


@pytest.mark.parametrize(
  "attributes, workspace_bytes, problem",
  [
    ({"team_threads": 3}, 0, "powers of two"),
    ({"shared_bytes": 8}, 0, "does not fit"),
    ({"shared_bytes": 0}, 0, "another number of operands or results"),
    ({"shared_bytes": 0}, 8, "workspace is too small"),
    ({"shared_bytes": 0, "block_threads": 48}, 1 << 20, "whole warps"),
  ],
)
def test_an_impossible_launch_is_an_error(attributes, workspace_bytes, problem, monkeypatch):
  usual = {"team_threads": 32, "block_threads": 64, "shared_bytes": 48 << 10}
  monkeypatch.setattr(call, "launch_of", lambda *args: (usual | attributes, workspace_bytes))
  with pytest.raises(Exception, match=f"jax_linalg_region: .*{problem}"):
    run_with_regions(REGION.call, np.ones((2, 2, 2), np.float32))
