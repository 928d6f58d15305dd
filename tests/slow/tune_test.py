"""`python -m jax_linalg tune`."""

import dataclasses
import json
import sys
import time

import pytest

from jax_linalg.__main__ import main
from jax_linalg._plugin import platforms
from jax_linalg._routing import machines, table_files
from jax_linalg._routing.table import Crossover, Table
from jax_linalg._tools.tuning import experiment, workers
from jax_linalg._tools.tuning.series import Series

CPU = platforms.loaded["cpu"]
HERE = machines.local_machine(CPU)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
  monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_one_op_is_measured_and_stored_beside_the_others(capsys):
  earlier = {"lu": {"float32": [Crossover(8, 2, 3)]}}
  table_files.write(table_files.tuned_path(), {"cpu": Table(HERE, "earlier", earlier)})
  assert main(["tune", "lu_pivots_to_permutation"]) == 0
  assert "[1/1] lu_pivots_to_permutation, int32" in capsys.readouterr().out
  table = table_files.read(table_files.tuned_path())["cpu"]
  assert table.machine == dataclasses.replace(HERE, threads=1)
  assert table.crossovers["lu"] == earlier["lu"]
  longest = table.crossovers["lu_pivots_to_permutation"]["int32"][-1]
  assert 0 < longest.next_pack < HERE.lanes(4)  # XLA's loop is far slower.


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("alone", [1, 0.4], ids=["in a pack", "one by one"])
def test_known_costs_are_recovered(alone, monkeypatch):
  """A pack takes as long as 3.5 of stock's matrices, and a call of stock's half of one more."""
  lanes = HERE.lanes(4)
  monkeypatch.setattr(experiment.Experiment, "_stock", lambda self, batch: 0.5 + batch)
  monkeypatch.setattr(
    experiment.Experiment,
    "_kernel",
    lambda self, b, launch: 3.5 * (alone if b == 1 else -(-b // lanes)),
  )
  monkeypatch.setattr(experiment.Experiment, "_time", lambda self, *seconds: seconds)
  crossover = experiment.Experiment(Series("lu", "square", "float32"), 4, CPU, None).crossover(None)
  assert crossover == pytest.approx((4, 3 if alone == 1 else 0.9, 3.5), abs=0.02)


# It crashes on float64, hangs on complex64 and finds that the kernel always loses otherwise.
UNRELIABLE_WORKER = f"""
import json, os, sys, time
machine = {dataclasses.asdict(HERE)}
print(json.dumps(dict(machine=machine)), flush=True)
for line in sys.stdin:
  dtype = json.loads(line)["dtype"]
  if dtype == "float64":
    sys.exit("the device is gone")
  if dtype == "complex64":
    time.sleep(1000)
  rows = dict(cholesky={{dtype: [[12, 99, 99]]}})
  table = dict(machine=machine, source="", crossovers=rows, launches={{}})
  print(json.dumps(dict(table=table)), flush=True)
"""


def test_a_crash_or_a_hang_loses_only_its_own_series(monkeypatch, capsys):
  monkeypatch.setattr(workers, "_COMMAND", (sys.executable, "-c", UNRELIABLE_WORKER))
  monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 5)
  assert main(["tune", "cholesky", "--jobs", "1"]) == 1
  out = capsys.readouterr().out
  assert "float64 FAILED: its process ended. the device is gone" in out
  assert "complex64 FAILED: it ran out of time" in out
  assert "cholesky, float32, size 12: stock JAX; was the kernel from a batch of" in out
  stored = table_files.read(table_files.tuned_path())["cpu"]
  assert stored.crossovers["cholesky"].keys() == {"float32", "complex128"}


def test_a_time_limit_keeps_what_is_done_and_an_output_is_whole(monkeypatch, tmp_path):
  monkeypatch.setattr(workers, "_COMMAND", (sys.executable, "-c", UNRELIABLE_WORKER))
  path, start = tmp_path / "cpu.json", time.monotonic()
  assert main(["tune", "cholesky", "--jobs=1", "--minutes=0.05", f"--output={path}"]) == 1
  assert time.monotonic() - start < workers._PATIENCE_SECONDS
  rows = json.loads(path.read_text())["tables"]["cpu"]["crossovers"]
  assert rows["cholesky"]["float32"] == [[12, 99, 99]]
  assert rows.keys() == table_files.shipped("cpu").crossovers.keys()
  assert not table_files.tuned_path().exists()


def test_an_unknown_op_is_refused(capsys):
  with pytest.raises(SystemExit, match="2"):
    main(["tune", "choleski"])
  assert "no op is called choleski" in capsys.readouterr().err
