"""The runner of `build/run pack-gpu`, which must outlast whatever it runs."""

import os
import runpy
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

GPU_TESTS = Path(__file__).parents[1] / "gpu"
run_all = runpy.run_path(str(GPU_TESTS / "pieces.py"))["run_all"]


def test_a_piece_that_goes_wrong_is_reported_and_stops_no_other(capsys):
  scripts = {
    "hangs": "sleep 60",
    "crashes": "ulimit -c 0; kill -SEGV $$",
    "crashes in a wrapper": "exit 139",
    "fails": "echo the reason; exit 1",
    "passes": "true",
  }
  verdicts = run_all({name: ["sh", "-c", text] for name, text in scripts.items()}, 2, seconds=4)
  words = [verdict.split()[0] for verdict in verdicts.values()]
  assert words == ["STOPPED", "CRASHED", "CRASHED", "FAILED", "passed"]
  assert "the reason" in capsys.readouterr().out


def test_an_interruption_ends_the_pieces_that_run_and_starts_no_other(tmp_path):
  scripts = {
    "interrupts": f"echo $$ > {tmp_path}/pid; kill -INT $PPID; exec sleep 60",
    "waits": f"touch {tmp_path}/started",
  }
  previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A runner may ignore it.
  try:
    with pytest.raises(KeyboardInterrupt):
      run_all({name: ["sh", "-c", text] for name, text in scripts.items()}, 1, seconds=100)
  finally:
    signal.signal(signal.SIGINT, previous)
  with pytest.raises(ProcessLookupError):
    os.kill(int((tmp_path / "pid").read_text()), 0)
  assert not (tmp_path / "started").exists()


# Stands for on_device.py. A part says what it was given, and which wheels it can import.
PARTS = """
import importlib.util, sys
PARTS, OTHER_PARTS = {"tests": None, "tune": None}, {}
if __name__ == "__main__":
  print(*filter(importlib.util.find_spec, ["base", "for_cuda12", "for_cuda13"]), *sys.argv[1:])
  sys.exit(sys.argv[1] == "tests")
"""


@pytest.fixture
def pack(tmp_path):
  shutil.copy(GPU_TESTS / "run_pack.py", tmp_path / "run")
  (tmp_path / "tests/gpu").mkdir(parents=True)
  (tmp_path / "tests/gpu/on_device.py").write_text(PARTS)
  (tmp_path / "wheels").mkdir()
  tag = "cp{0}{1}-cp{0}{1}-linux".format(*sys.version_info)
  for suffix, module in ("", "base"), ("_cuda12", "for_cuda12"), ("_cuda13", "for_cuda13"):
    with zipfile.ZipFile(tmp_path / f"wheels/jax_linalg{suffix}-1-{tag}.whl", "w") as wheel:
      wheel.writestr(f"{module}.py", "")
  return tmp_path


def run(pack, *args):
  status = subprocess.run([sys.executable, pack / "run", *args]).returncode
  logs = pack.glob("results/*/*.log")
  return status, {f"{log.parent.name} {log.stem}": log.read_text().split() for log in logs}


def test_every_part_runs_with_each_wheel_alone_even_after_a_failure(pack):
  status, logs = run(pack)
  assert status == 1 and len(logs) == 4
  for name, log in logs.items():
    wheel, part = name.split()
    assert log[:3] == ["base", f"for_{wheel}", part]


def test_a_part_and_a_wheel_may_be_selected(pack):
  table = str(pack.resolve() / "results/cuda12/tuned.json")
  log = ["base", "for_cuda12", "tune", "--output", table, "lu"]
  assert run(pack, "--wheel", "cuda12", "tune", "--", "lu") == (0, {"cuda12 tune": log})


def test_an_unknown_part_is_refused(pack):
  assert run(pack, "tests", "bnch") == (2, {})
