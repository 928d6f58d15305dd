"""The rule over the measured tables, and which tables it is given."""

import dataclasses
import json
import shutil
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_linalg
from fresh_process import run_python
from jax_linalg import _jax
from jax_linalg.__main__ import main
from jax_linalg._plugin import platforms
from jax_linalg._routing import machines, speed, table_files, tables_in_use
from jax_linalg._routing.needs import needs_of
from jax_linalg._routing.table import Crossover, Launch, Table
from jax_linalg._tools.cases import CASES
from jax_linalg._tools.inputs import Inputs
from jax_linalg.ops import OPS, Problem, Unsupported

CPU = platforms.loaded["cpu"]
HERE = machines.local_machine(CPU)
AVX2 = dataclasses.replace(HERE, vector_bytes=32, threads=1)
FLOAT32 = np.dtype("float32")


def cholesky(batch, n):
  return Problem("cholesky", (batch,), [(n, n)], FLOAT32, {}, [(n, n)], [FLOAT32])


def wins(batch, n, *points, machine=AVX2):
  """By a table for eight lanes that has these points."""
  op, problem = OPS["cholesky"], cholesky(batch, n)
  table = Table(AVX2, "", {"cholesky": {"float32": [Crossover(*point) for point in points]}})
  return speed.why_slower(op, problem, needs_of(op, problem, CPU), machine, [table]) is None


def test_a_batch_must_repay_each_of_its_packs():
  assert [b for b in range(1, 20) if not wins(b, 8, (8, 3, 7))] == [1, 2, 9]
  assert [b for b in range(1, 99) if wins(b, 8, (8, 1, 20))] == [*range(1, 9)]


def test_sizes_are_interpolated_and_never_extrapolated():
  points = (10, 2, 2), (30, 6, 6)
  assert [next(b for b in range(1, 9) if wins(b, n, *points)) for n in (2, 20, 30)] == [2, 4, 6]
  assert not wins(10**6, 31, *points)


def test_a_table_is_carried_to_other_widths():
  def wins_with(vector_bytes, next_pack):
    machine = dataclasses.replace(AVX2, vector_bytes=vector_bytes)
    return wins(10**6, 8, (8, 1, next_pack), machine=machine)

  assert [wins_with(width, 10) for width in (16, 32, 64)] == [False, False, True]
  assert [wins_with(width, 7) for width in (16, 32, 64)] == [False, True, True]


def test_a_few_large_matrices_go_to_a_stock_that_gives_each_a_thread(monkeypatch):
  monkeypatch.setattr(_jax, "LAPACK_SHARES_BATCHES", True)
  many_cores, point = dataclasses.replace(AVX2, threads=32), (128, 4, 4)
  assert wins(16, 128, point) and not wins(16, 128, point, machine=many_cores)
  assert wins(1024, 128, point, machine=many_cores) and wins(16, 4, point, machine=many_cores)


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("name", ["cholesky", "lu", "qr", "triangular_solve", "eigh"])
def test_large_matrices_that_get_a_thread_each_have_the_bits_of_a_pack(name):
  n = 40 if name == "eigh" else int((HERE.l2_bytes / HERE.vector_bytes) ** 0.5) + 3
  case = CASES[name]
  operands = case.operands(Inputs("float32", 16 * HERE.threads, n))
  results = jax.jit(lambda: [case.call(*(x[:b] for x in operands)) for b in (2, None)])()
  for few, many in zip(*map(jax.tree.leaves, results), strict=True):
    np.testing.assert_array_equal(few, many[:2])


def test_a_kernel_tells_its_needs_and_its_limits():
  needs = needs_of(OPS["cholesky"], cholesky(1, 6), CPU)
  assert (needs.scratch_bytes, needs.work) == (6 * 6 * 4, 6**3 / 6)
  with pytest.raises(Unsupported, match="too large"):
    needs_of(OPS["cholesky"], cholesky(1, 2**24 + 1), CPU)


@pytest.mark.parametrize("name", CASES)
def test_the_shipped_table_serves_a_large_batch_of_each_sample(name):
  case, shapes = CASES[name], {"square": (6, 6), "tall": (16, 4), "wide": (4, 16)}
  if case.op == "fft" and HERE.vector_bytes < 32:
    pytest.skip("stock JAX's vectors are as wide")
  for m, n in map(shapes.get, case.aspects):
    for rhs in 1, 6:
      operands = case.operands(Inputs(case.dtypes[0], 1, n, m, rhs))
      types = [jax.ShapeDtypeStruct((4096, *x.shape[1:]), x.dtype) for x in operands]
      assert case.reason_for_stock(types) is None


@pytest.fixture
def tuned(tmp_path, monkeypatch):
  """The path of a tuned file by which no kernel ever wins."""
  monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
  never = {"any": [Crossover(10**6, 1e9, 1e9)]}
  rows = dict.fromkeys([*table_files.shipped("cpu").crossovers, *OPS], never)
  table_files.write(table_files.tuned_path(), {"cpu": Table(HERE, "a test", rows)})
  return table_files.tuned_path()


def is_served(f, n=8):
  with jax_linalg.disabled("region"):
    calls = jax_linalg.explain(lambda a: f(a), jax.ShapeDtypeStruct((4096, n, n), np.float32))
  return all(call.kernel for call in calls)


def test_a_tuned_file_decides_speed_but_never_signs_or_order(tuned, capsys):
  assert not is_served(jnp.linalg.cholesky) and not is_served(jnp.linalg.eigvalsh, 72)
  for f in jnp.linalg.eigh, jnp.linalg.svd, jnp.linalg.eig, jax.lax.linalg.schur:
    assert is_served(f)
  main(["info"])
  assert f"tuned, from {tuned}" in capsys.readouterr().out


# As commit 21dd77e wrote it. Users have such files, so this one must never change.
FORMAT_1 = Path(__file__).with_name("tuned_format_1.json")


def test_a_file_of_format_1_stays_in_use_after_an_upgrade(tuned, monkeypatch):
  shutil.copyfile(FORMAT_1, tuned)
  monkeypatch.setattr(table_files, "__version__", "99.0")
  tables = table_files.read(tuned)
  assert tables["cuda"].launches["lu"]["float32"] == [
    Launch(8, 640, 64, 1),
    Launch(32, 320, 128, 2),
  ]
  assert tables["cpu"].crossovers["cholesky"]["float32"] == [Crossover(8, 1, 2.5)]

  monkeypatch.setattr(machines, "local_machine", lambda platform: tables["cpu"].machine)
  with warnings.catch_warnings(action="error"):
    # The shipped tables would serve both, but this row ends at order 8.
    assert is_served(jnp.linalg.cholesky, 8) and not is_served(jnp.linalg.cholesky, 9)


def test_no_table_serves_vectors_beyond_their_limit():
  always = {"eigh": {"any": [Crossover(1000, 0, 0)]}}
  with tables_in_use.on_trial(Table(HERE, "", always)):
    assert is_served(jnp.linalg.eigh, 256)
    assert not is_served(jnp.linalg.eigh, 257)


def edited(edit):
  def spoil(text):
    data = json.loads(text)
    edit(data, data["tables"]["cpu"])
    return json.dumps(data)

  return spoil


def with_points(points):
  return edited(lambda _, table: table["crossovers"].update(cholesky={"float32": points}))


SPOILERS = [
  ("damaged", lambda text: text[: len(text) // 2]),
  ("damaged", lambda text: ""),
  ("damaged", lambda text: "[]"),
  ("damaged", lambda text: "[" * 10**6),
  ("damaged", with_points([[8, 1]])),
  ("damaged", with_points([[8, "1", 1]])),
  ("damaged", with_points([[8, float("nan"), 1]])),
  ("damaged", with_points([[8, 1, 1], [4, 1, 1]])),
  ("damaged", with_points([[8, 1, 10**400]])),
  ("damaged", edited(lambda _, table: table["machine"].update(l1_bytes="many"))),
  ("damaged", edited(lambda _, table: table["launches"].update(lu={"any": [[8, 0, 64]]}))),
  ("a format", edited(lambda data, _: data.update(version=3, tables="of a new kind"))),
  ("another machine", edited(lambda _, table: table["machine"].update(model="a 486"))),
  ("another machine", edited(lambda _, table: table["machine"].update(vector_bytes=8))),
]


@pytest.mark.parametrize("complaint, spoil", SPOILERS)
def test_an_unusable_file_gives_one_warning_and_the_shipped_tables(complaint, spoil, tuned, capsys):
  tuned.write_text(spoil(tuned.read_text()))
  with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    assert is_served(jnp.linalg.cholesky) and is_served(jnp.linalg.inv)
    main(["info"])
  (warning,) = caught
  assert complaint in str(warning.message) and str(tuned) in str(warning.message)
  assert "tables  shipped" in (out := capsys.readouterr().out) and complaint in out


def test_the_processes_of_a_job_ignore_their_machine_and_their_file(tuned, monkeypatch):
  monkeypatch.setattr(jax._src.distributed.global_state, "num_processes", 2)
  monkeypatch.setattr(machines, "local_machine", None)
  assert is_served(jnp.linalg.cholesky)
  assert machines.machine_of(CPU).is_like(table_files.shipped("cpu").machine)


def test_routing_starts_no_backend(tuned):
  run_python("""
    from jax._src import xla_bridge
    from jax_linalg._plugin import platforms
    from jax_linalg._routing import machines, tables_in_use
    machine = machines.machine_of(platforms.loaded["cpu"])
    assert [table.source for table in tables_in_use.tables_for(machine)][0] == "a test"
    assert not xla_bridge._backends
  """)
