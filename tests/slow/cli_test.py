"""`python -m jax_linalg`."""

import dataclasses
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import jax_linalg
from jax_linalg.__main__ import main
from jax_linalg._explain import compare, turns
from jax_linalg._plugin import failure, platforms
from jax_linalg._regions.emit.llvm import processors
from jax_linalg._tools import check, demo, timing
from jax_linalg._tools.cases import CASES, tolerance
from jax_linalg._tools.inputs import Inputs
from jax_linalg.ops import OPS

ALL_CASES = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def python(*args, **environment):
  command = [sys.executable, *args]
  return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture
def one_device(monkeypatch):
  monkeypatch.setattr(check, "_devices", lambda: jax.devices()[:1])


def replace_call(monkeypatch, name, call):
  monkeypatch.setitem(CASES, name, dataclasses.replace(CASES[name], call=call))


def test_loading_the_plugin_skips_the_command_line():
  result = python("-c", "import sys, jax_linalg; print(*sys.modules)")
  assert "jax_linalg._loading.activation" in result.stdout
  assert "jax_linalg._tools.cases" not in result.stdout


def test_info_names_versions_kernels_and_ops(capsys):
  assert main(["info"]) == 0
  out = capsys.readouterr().out
  for fact in jax_linalg.__version__, jax.__version__, platforms.loaded["cpu"].instruction_set:
    assert fact in out
  assert ", ".join(OPS) in out


@pytest.mark.parametrize(
  "packages, advice",
  [
    ([], "no CUDA or ROCm plugin"),
    (["jax_cuda12_plugin"], 'is missing: pip install "jax-linalg[cuda12]"'),
    (["jax_cuda12_plugin", "jax_linalg_cuda13_plugin"], 'pip install "jax-linalg[cuda12]"'),
    (["jax_cuda13_plugin", "jax_linalg_cuda13_plugin"], "jax-cuda13-plugin, and is installed"),
    (["jax_rocm60_plugin"], "jax-linalg[rocm60]"),
    (["jax_rocm10_plugin"], "jax-linalg[rocm10]"),
  ],
)
def test_info_names_the_wheel_that_suits_jax(packages, advice, tmp_path, monkeypatch, capsys):
  for package in packages:
    (tmp_path / package).mkdir()
  monkeypatch.syspath_prepend(tmp_path)
  assert main(["info"]) == 0
  assert advice in capsys.readouterr().out


def test_info_names_the_llvmlite_in_use(capsys):
  llvmlite = pytest.importorskip("llvmlite")
  assert main(["info"]) == 0
  assert f"machine code with llvmlite {llvmlite.__version__}" in capsys.readouterr().out


def test_info_says_why_regions_are_interpreted(monkeypatch, capsys):
  monkeypatch.setattr(processors, "llvmlite_version", lambda: None)
  assert main(["info"]) == 0
  out = capsys.readouterr().out
  assert "cpu: interpreted, because" in out and "pip install --upgrade llvmlite" in out


def test_info_names_the_switches_in_force():
  result = python("-m", "jax_linalg", "info", JAX_LINALG="0", JAX_LINALG_SKIP="lu")
  assert result.returncode == 0
  assert "turned off by JAX_LINALG=0" in result.stdout
  assert "JAX_LINALG_SKIP=lu" in result.stdout


def test_check_passes_with_a_kernel_for_every_op_and_dtype():
  result = python("-m", "jax_linalg", "check")
  assert result.returncode == 0, result.stdout + result.stderr
  rows = [line.split() for line in result.stdout.splitlines()]
  served = {(row[0], row[1]) for row in rows if row[-2:] == ["ok", "kernel"]}
  assert served >= {(op.name, dtype) for op in OPS.values() for dtype in op.dtypes}
  assert served >= {("region", "float32"), ("region", "complex128")}


def test_check_visits_every_device(capsys):
  assert main(["check", "lu_pivots_to_permutation"]) == 0
  out = capsys.readouterr().out
  assert all(f"{device}: " in out for device in jax.devices())


def test_check_says_when_stock_served(one_device, capsys):
  with jax_linalg.disabled("cholesky"):
    assert main(["check", "cholesky"]) == 0
  assert capsys.readouterr().out.count("stock JAX: turned off") == 4


@pytest.mark.parametrize("factor", [1.001, np.nan])
def test_check_fails_if_one_matrix_is_wrong(factor, one_device, monkeypatch, capsys):
  replace_call(monkeypatch, "cholesky", lambda a: jax.numpy.linalg.cholesky(a).at[-1].mul(factor))
  assert main(["check", "cholesky"]) == 1
  assert capsys.readouterr().out.count("WRONG") == 4


def test_check_reports_an_exception_and_goes_on(one_device, monkeypatch, capsys):
  replace_call(monkeypatch, "cholesky", lambda a: 1 / 0)
  assert main(["check", "cholesky", "inv"]) == 1
  out = capsys.readouterr().out
  assert "ZeroDivisionError" in out
  assert "4 of 8 checks passed" in out


@pytest.mark.parametrize("command", ["check", "demo"])
def test_a_broken_plugin_is_a_failure(command, monkeypatch, capsys):
  monkeypatch.setitem(failure.problems, "cpu", "its module cannot be loaded")
  assert main([command]) == 1
  assert "off on cpu: its module cannot be loaded" in capsys.readouterr().err


def test_check_refuses_an_unknown_op(capsys):
  with pytest.raises(SystemExit, match="2"):
    main(["check", "choleski"])
  assert "no op is called choleski" in capsys.readouterr().err


@ALL_CASES
@pytest.mark.parametrize("which", [0, -1], ids=["narrowest", "widest"])
def test_residuals_accept_stock_and_notice_a_fault_in_any_result(case, which):
  inputs = Inputs(case.dtypes[which], batch=3, n=5)
  operands = case.operands(inputs)
  with jax_linalg.disabled():
    results = jax.tree.leaves(jax.jit(case.call)(*operands))
  assert case.error(operands, results) <= tolerance(inputs)
  for i in range(len(results)):
    spoiled = [np.array(x) for x in results]
    spoiled[i][1] = 0 if spoiled[i].dtype.kind == "i" else 1.01 * spoiled[i][1]
    assert not case.error(operands, spoiled) <= tolerance(inputs), f"result {i}"


def test_demo_has_a_row_for_each_program_and_each_everyday_call(monkeypatch, capsys):
  monkeypatch.setattr(demo, "_BATCHES", {3: 100})
  monkeypatch.setattr(demo, "_FFT_BATCHES", {16: 100})
  monkeypatch.setattr(demo, "_SECONDS_PER_ROW", 0)
  monkeypatch.setattr(compare, "_SECONDS", 0)
  assert main(["demo"]) == 0
  lines = capsys.readouterr().out.splitlines()
  programs = [line for line in lines if line.startswith(tuple(demo.PROGRAMS))]
  assert len(programs) == len(demo.PROGRAMS)
  assert all(float(line.split("(")[0].split()[-1]) < 1e-4 for line in programs)
  assert "stock JAX runs all" not in programs[0] and "stock JAX runs all" in programs[-1]
  rows = [line.split() for line in lines if "jnp." in line]
  everyday = [f"jnp.linalg.{c.name}" for c in CASES.values() if c.everyday]
  assert [row[0] for row in rows] == [*everyday, "jnp.fft.fft", "jnp.fft.rfft"]
  assert all(float(error) < 1e-5 for row in rows for error in row[-2:])


def test_race_ignores_a_slow_spell(monkeypatch):
  now = 0.0

  def taking(seconds):
    def call():
      nonlocal now
      now += seconds * (10 if 0.2 < now < 0.4 else 1)

    return call

  monkeypatch.setattr(turns, "perf_counter", lambda: now)
  times = timing.race({"fast": taking(1e-4), "slow": taking(3e-3)}, seconds=1)
  assert times == pytest.approx({"fast": 1e-4, "slow": 3e-3})


def test_info_finds_nothing_lacking_in_a_current_jax():
  assert "newer JAX" not in python("-m", "jax_linalg", "info").stdout
