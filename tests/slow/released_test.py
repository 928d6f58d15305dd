"""What version 0.1.0 offered keeps working. These lists may grow, but never change."""

import dataclasses
import importlib
import inspect
import operator
import re
from pathlib import Path

import jax.numpy as jnp
import pytest

import jax_linalg
from fresh_process import run_python
from jax_linalg.__main__ import main

_, *PAGES = Path(__file__).with_name("released_samples.md").read_text().split("\n## ")

SIGNATURES = {
  "det": "(a)",
  "disabled": "(*ops)",
  "explain": "(f, /, *args, **kwargs)",
  "expm": "(a)",
  "fusion": "(f)",
  "hermitian_function": "(a, f)",
  "initialize": "()",
  "inv": "(a)",
  "polar": "(a, side='right')",
  "slogdet": "(a)",
  "solve": "(a, b, *, assume_a='gen')",
  "sqrtm": "(a)",
  "distributed.cho_solve": "(factor_and_lower, b, *, sharding=None)",
  "distributed.cholesky": "(a, *, sharding=None)",
  "distributed.fftn": "(x, *, axes=None, norm=None, transposed=False, sharding=None)",
  "distributed.ifftn": "(x, *, axes=None, norm=None, transposed=False, sharding=None)",
  "distributed.irfftn": "(x, *, n=None, axes=None, norm=None, transposed=False, sharding=None)",
  "distributed.lstsq": "(a, b, *, rcond=None, sharding=None)",
  "distributed.qr": "(a, *, mode='reduced', sharding=None)",
  "distributed.rfftn": "(x, *, axes=None, norm=None, transposed=False, sharding=None)",
  "distributed.solve_triangular": (
    "(a, b, *, trans=0, lower=False, unit_diagonal=False, sharding=None)"
  ),
  "distributed.svd": "(a, *, compute_uv=True, sharding=None)",
}
# A later parameter breaks no call if it is optional and can be given only by name.
ADDED_OPTIONS = {"polar": ["proper"]}
KERNELS = {
  "_linalg": "det lu_pivots_to_permutation matmul solve triangular_solve tridiagonal_solve",
  "_solver": (
    "cholesky eig eigh expm geqrf hessenberg householder_product lu ormqr polar qr schur sqrtm svd"
    " tridiagonal"
  ),
  "_fft": "fft fft_columns irfft rfft",
}
MODULE_ATTRIBUTES = "api_version batch_partitionable instruction_set vector_bytes vendor version"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.split()[0])
def test_documented_samples_run(page):
  samples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
  _, stderr = run_python(*samples, JAX_NUM_CPU_DEVICES="8")
  assert samples and "Warning: jax-linalg" not in stderr


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature(name):
  *package, last_name = f"jax_linalg.{name}".split(".")
  assert last_name in importlib.import_module(".".join(package)).__all__
  parameters = inspect.signature(operator.attrgetter(name)(jax_linalg)).parameters.values()
  added = ADDED_OPTIONS.get(name, [])
  released = [p.replace(annotation=p.empty) for p in parameters if p.name not in added]
  assert str(inspect.Signature(released)) == SIGNATURES[name]
  for option in (p for p in parameters if p.name in added):
    assert option.kind == option.KEYWORD_ONLY and option.default is not option.empty


def test_fields_of_results():
  (call,) = calls = jax_linalg.explain(jnp.linalg.cholesky, jnp.eye(3))
  fields = [field.name for field in dataclasses.fields(call)]
  assert isinstance(calls, list)
  assert fields[:6] == ["op", "shapes", "dtype", "kernel", "reason", "gathers"]
  assert jax_linalg.slogdet(jnp.eye(3))._fields == ("sign", "logabsdet")


@pytest.mark.parametrize("name", KERNELS)
def test_extension_modules_and_their_targets(name):
  module = importlib.import_module(f"jax_linalg.cpu.{name}")
  assert {f"jax_linalg_{kernel}" for kernel in KERNELS[name].split()} <= set(module.registrations())
  assert set(MODULE_ATTRIBUTES.split()) <= set(dir(module))


def test_names_of_ops():
  with jax_linalg.disabled("fft", *KERNELS["_linalg"].split(), *KERNELS["_solver"].split()):
    (call,) = jax_linalg.explain(jnp.linalg.cholesky, jnp.ones((64, 3, 3)))
  assert call.kernel is None


@pytest.mark.parametrize("command", ["info", "check", "demo"])
def test_commands(command):
  with pytest.raises(SystemExit, match="0"):
    main([command, "--help"])
