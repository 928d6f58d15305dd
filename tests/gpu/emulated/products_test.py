"""Small batched products on a GPU."""

import contextlib
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import matrices
from accuracy import assert_same_bits
from jax_linalg._plugin import platforms
from jax_linalg._routing import machines, tables_in_use
from jax_linalg._routing.table import Crossover, Table
from jax_linalg._tools.tuning import experiment
from jax_linalg._tools.tuning.measure import measure
from jax_linalg._tools.tuning.series import Series, series_for
from jax_linalg.gpu import launch
from serving import DTYPES, lower, run_kernel, served_ops

PLATFORM = platforms.loaded["cpu"]
SUBSCRIPTS = ["bij,bjk->bik", "bji,bjk->bik", "bij,bkj->bik", "bji,bkj->bik"]
LARGEST_IN_REGISTERS = {4: 8, 8: 6, 16: 4}  # By the bytes of an element.


def every_form(pairs):
  return [[jnp.einsum(subscripts, *pair) for subscripts in SUBSCRIPTS] for pair in pairs]


def assert_is_product(c, subscripts, a, b):
  """To within the bound on the rounding of a sum (Higham, §3.5 and §3.6)."""
  bound = (max(a.shape[1:]) + 2) * matrices.eps(a.dtype) * np.einsum(subscripts, abs(a), abs(b))
  assert (abs(c - np.einsum(subscripts, a.astype(np.clongdouble), b)) <= bound).all()


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("dtype", DTYPES)
def test_squares_in_registers_are_right_and_have_the_bits_of_a_team(dtype, monkeypatch):
  orders = range(2, LARGEST_IN_REGISTERS[np.dtype(dtype).itemsize] + 1)
  pairs = [[matrices.random((70, n, n), dtype, seed) for seed in (0, 1)] for n in orders]
  team_threads = launch.team_threads

  def checked(workload, needs, thread_bytes):
    assert needs.in_registers
    return team_threads(workload, needs, thread_bytes)

  monkeypatch.setattr(launch, "team_threads", checked)
  results = run_kernel("matmul", every_form, pairs)
  for pair, products in zip(pairs, results, strict=True):
    for subscripts, c in zip(SUBSCRIPTS, products, strict=True):
      assert_is_product(c, subscripts, *pair)
  monkeypatch.setattr(launch, "team_threads", lambda *call: 4)
  assert_same_bits(run_kernel("matmul", every_form, pairs), results)


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("dtype", DTYPES)
def test_teams_take_the_other_shapes(dtype):
  for subscripts, *shapes in [
    ("bij,bjk->bik", (9, 9), (9, 9)),
    ("bji,bjk->bik", (5, 3), (5, 12)),
    ("bij,bj->bi", (4, 4), (4,)),
    ("bj,bjk->bk", (4,), (4, 4)),
  ]:
    a, b = (matrices.random((70, *shape), dtype, seed) for seed, shape in enumerate(shapes))
    c = run_kernel("matmul", functools.partial(jnp.einsum, subscripts), a, b)
    assert_is_product(c, subscripts, a, b)


def is_served(batch, n):
  a = jax.ShapeDtypeStruct((batch, n, n), np.float32)
  return served_ops(lower(jnp.matmul, a, a).as_text()) == {"matmul"}


def test_only_a_table_sends_products_to_the_kernel():
  assert not is_served(1000, 4)
  rows = {"matmul": {"float32": [Crossover(2, 100, 0.3), Crossover(8, 100, 0.3)]}}
  with tables_in_use.on_trial(Table(machines.local_machine(PLATFORM), "a test", rows)):
    assert is_served(1000, 2) and is_served(1000, 8)
    assert not is_served(10, 8) and not is_served(1000, 9)


def test_tuning_measures_products(monkeypatch):
  series = Series("matmul", "square", "float32")
  assert series in series_for(["matmul"], machines.machine_of(platforms.loaded["cpu"]))
  monkeypatch.setattr(experiment, "_GPU_PACKS", 8)
  monkeypatch.setattr(Series, "sizes", lambda series, machine: [3])
  table = measure(series, PLATFORM, contextlib.nullcontext)
  assert [point.size for point in table.crossovers["matmul"]["float32"]] == [3]
