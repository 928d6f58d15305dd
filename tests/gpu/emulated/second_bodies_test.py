"""The second bodies agree with the first on hard matrices, and are reached only as documented."""

import contextlib
import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_linalg
import matrices
import spectral_checks
import spectral_matrices
from accuracy import assert_same_bits, each
from jax_linalg._plugin import platforms
from jax_linalg._routing import bodies, machines, tables_in_use
from jax_linalg._routing.table import Launch, Table
from jax_linalg._tools.cases import CASES
from jax_linalg._tools.tuning import experiment
from jax_linalg._tools.tuning.measure import measure
from jax_linalg._tools.tuning.series import Series
from jax_linalg.ops import OPS
from launches import give_the_least_shared_memory, limit_shared_memory
from serving import DTYPES, called_kernels, lower, run_second_body
from spectral_matrices import HERMITIAN, RECTANGULAR

every_dtype = pytest.mark.parametrize("dtype", DTYPES)
forced = pytest.mark.usefixtures("forced")

PLATFORM = platforms.loaded["cpu"]
MACHINE = machines.local_machine(PLATFORM)


def hard(family, shape, dtype):
  """A matrix of each kind, then one with a NaN and one with an infinity."""
  a, _ = spectral_matrices.mixed(family, shape, dtype, each=1)
  bad = matrices.random((2, *shape), dtype)
  bad[0, -1, 0] = bad[0, 0, -1] = np.nan
  bad[1, 0, 0] = np.inf
  return np.concatenate([a, bad])


def in_both_bodies(op, f, batches):
  with pytest.MonkeyPatch.context() as patch:
    patch.setattr(bodies, "for_second_body", lambda *call: None)
    lowered = lower(each(f), batches)
  assert called_kernels(lowered.as_text()) == {op}
  first = jax.tree.map(np.asarray, lowered.compile()(batches))
  return first, run_second_body(op, each(f), batches)


def assert_same_but_for_nans(actual, expected):
  """Which NaN an instruction passes on depends on the order of its operands."""

  def plain(x):
    return np.where(np.isnan(x), np.nan, x).astype(x.dtype)

  assert_same_bits(*jax.tree.map(plain, (actual, expected)))


def assert_same_vectors(actual, expected):
  """Both bodies multiply the same reflectors and rotations, so even a cluster's vectors agree."""
  tolerance = 4 * max(actual.shape[1:]) * matrices.eps(actual.dtype)
  np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
  assert np.isfinite(actual[:-2]).all() and np.isnan(actual[-2:]).all()


def kernels_of(f, *shapes):
  return called_kernels(
    lower(f, *(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes)).as_text()
  )


@forced
@every_dtype
def test_lu_has_the_same_pivots_and_bits(dtype):
  shapes = [(1, 1), (5, 5), (16, 16), (17, 17), (32, 32), (19, 6), (6, 19), (3, 16)]
  batches = [hard(RECTANGULAR, shape, dtype) for shape in shapes]
  assert_same_but_for_nans(*in_both_bodies("lu", lax.linalg.lu, batches))


@forced
@every_dtype
def test_solve_has_the_same_bits(dtype, monkeypatch):
  give_the_least_shared_memory(monkeypatch)
  systems = [
    (a := hard(RECTANGULAR, (n, n), dtype), matrices.random((len(a), n, sides), dtype))
    for n, sides in [(1, 1), (12, 1), (16, 5), (19, 2), (32, 1)]
  ]
  assert_same_but_for_nans(*in_both_bodies("solve", lambda x: jax_linalg.solve(*x), systems))
  assert_same_but_for_nans(*in_both_bodies("solve", jax_linalg.inv, [systems[1][0]]))


@forced
@every_dtype
@pytest.mark.parametrize("lower_triangle, orders", [(True, (1, 2, 12, 32)), (False, (3, 17))])
def test_eigh_has_the_same_values_and_signs(lower_triangle, orders, dtype):
  eigh = functools.partial(lax.linalg.eigh, lower=lower_triangle, symmetrize_input=False)
  batches = [hard(HERMITIAN, (n, n), dtype) for n in orders]
  first, second = in_both_bodies("eigh", eigh, batches)
  for a, (expected_v, expected_w), (v, w) in zip(batches, first, second, strict=True):
    assert_same_but_for_nans(w, expected_w)
    assert_same_vectors(v, expected_v)
    assert spectral_checks.eigh(a[:-2], (v[:-2], w[:-2])).passed().all()
  values = run_second_body("eigh", each(lambda a: eigh(a)[1]), batches)
  assert_same_bits(values, [w for _, w in second])


@forced
@every_dtype
def test_svd_has_the_same_values_and_signs(dtype):
  shapes = [(1, 1), (2, 2), (12, 12), (24, 24), (35, 5), (6, 19), (1, 4)]
  batches = [hard(RECTANGULAR, shape, dtype) for shape in shapes]
  first, second = in_both_bodies("svd", lax.linalg.svd, batches)
  for a, expected, (u, s, vh) in zip(batches, first, second, strict=True):
    assert_same_but_for_nans(s, expected[1])
    assert_same_vectors(u, expected[0])
    assert_same_vectors(vh, expected[2])
    assert spectral_checks.svd(a[:-2], (u[:-2], s[:-2], vh[:-2])).passed().all()

  thin = run_second_body("svd", each(lambda a: lax.linalg.svd(a, full_matrices=False)), batches)
  assert_same_bits(thin, [(u[:, :, : s.shape[1]], s, vh[:, : s.shape[1]]) for u, s, vh in second])
  values = run_second_body("svd", each(jnp.linalg.svdvals), batches)
  assert_same_bits(values, [s for _, s, _ in second])


@forced
@pytest.mark.parametrize("name", ["lu", "eigh", "svd"])
def test_no_bit_depends_on_the_neighbours_or_on_the_team(name, monkeypatch):
  case, a = CASES[name], hard(HERMITIAN, (13, 13), np.float32)
  together, backwards = run_second_body(name, each(case.call), [a, a[::-1]])
  assert_same_bits(jax.tree.map(lambda x: x[::-1], backwards), together)
  monkeypatch.undo()  # A small batch now gets wide teams.
  alone = run_second_body(name, case.call, a[3:4])
  assert_same_bits(alone, jax.tree.map(lambda x: x[3:4], together))


@forced
def test_a_workspace_changes_no_bit_of_an_svd(monkeypatch):
  batches = [hard(RECTANGULAR, (5, 9), np.float32)[-5:]]
  on_chip = in_both_bodies("svd", lax.linalg.svd, batches)
  limit_shared_memory(monkeypatch, 256)
  assert "workspace_bytes" in lower(lax.linalg.svd, *batches).as_text()
  assert_same_bits(in_both_bodies("svd", lax.linalg.svd, batches), on_chip)


@jax_linalg.forced("svd")
def test_a_forced_svd_of_order_128_is_one_launch():
  a = matrices.random((1, 128, 128), np.float32)
  lowered = lower(lax.linalg.svd, a)
  assert called_kernels(lowered.as_text()) == {"svd_in_place"}
  assert ("workspace_bytes" in lowered.as_text()) == (MACHINE.shared_bytes < 140 << 10)
  assert spectral_checks.svd(a, jax.tree.map(np.asarray, lowered.compile()(a))).passed().all()


@pytest.mark.parametrize("batch", [1, 1000])
@pytest.mark.parametrize("f", [jnp.linalg.svd, jnp.linalg.svdvals])
def test_the_size_alone_decides_who_does_an_svd(f, batch):
  assert kernels_of(f, (batch, 32, 32)) == {"svd"}
  assert kernels_of(f, (batch, 33, 2)) == kernels_of(f, (batch, 8, 128)) == {"svd_in_place"}
  for shape in (33, 33), (128, 9), (2, 129), (300, 300):
    assert kernels_of(f, (batch, *shape)) == set()


@pytest.mark.parametrize("name", ["lu", "solve", "eigh", "svd"])
def test_a_second_body_waits_for_a_table_or_to_be_forced(name, monkeypatch):
  f = jax_linalg.inv if name == "solve" else getattr(lax.linalg, name)
  row = "solve, many sides" if name == "solve" else name
  second = OPS[name].second_body.kernel
  assert kernels_of(f, (100, 16, 16)) == {name}

  launches = {row: {"float32": [Launch(8, 640, 64, body=1), Launch(16, 640, 64, body=2)]}}
  with tables_in_use.on_trial(Table(MACHINE, "a test", launches=launches)):
    assert kernels_of(f, (100, 8, 8)) == {name}
    assert kernels_of(f, (1, 12, 12)) == kernels_of(f, (100, 16, 16)) == {second}

  with jax_linalg.forced("second_body"):
    assert kernels_of(f, (100, 16, 16)) == {second}


@jax_linalg.forced("all", "second_body")
def test_the_first_body_takes_what_the_second_refuses():
  assert kernels_of(lax.linalg.lu, (2, 33, 4)) == {"lu"}
  positive = functools.partial(jax_linalg.solve, assume_a="pos")
  assert kernels_of(positive, (2, 16, 16), (2, 16, 1)) == {"solve"}


@pytest.mark.parametrize("faster", [1, 2])
@pytest.mark.parametrize("name", ["lu", "eigh"])
def test_tuning_records_the_faster_body(name, faster, monkeypatch):
  def loop_of_the_body(f, operands, steps):
    return 1 if called_kernels(lower(f, *operands).as_text()) == {name} else 2

  monkeypatch.setattr(experiment, "_GPU_PACKS", 8)
  monkeypatch.setattr(experiment, "TimedLoop", loop_of_the_body)
  monkeypatch.setattr(
    experiment, "seconds_per_step", lambda *loops: [2 - (x == faster) for x in loops]
  )
  monkeypatch.setattr(Series, "sizes", lambda series, machine: [16])
  table = measure(Series(name, "square", "float32"), PLATFORM, contextlib.nullcontext)
  assert [launch.body for launch in table.launches[name]["float32"]] == [faster]
  assert Table.from_json(dataclasses.asdict(table)) == table


def test_a_table_that_names_no_body_means_the_first():
  def read(*numbers):
    data = dataclasses.asdict(Table(MACHINE, "a test")) | {"launches": {"lu": {"any": [numbers]}}}
    return Table.from_json(data).launches["lu"]["any"]

  assert read(32, 640, 64) == [Launch(32, 640, 64, body=1)]
  with pytest.raises(ValueError, match="impossible launch"):
    read(32, 640, 64, 3)
