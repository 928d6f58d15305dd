"""JAX finds the plugin by itself, and carries on as stock when the plugin cannot work."""

import shutil
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import jax_linalg
from examples import EXAMPLES, assert_close
from fresh_process import run_python
from jax_linalg import _jax
from jax_linalg._plugin import platforms, trimming
from serving import lower, run_stock, served_ops

# Prints who served a factorisation, having checked its result.
FACTOR = """
  import jax, numpy as np
  a = np.tile(4 * np.eye(4, dtype=np.float32), (8, 1, 1))
  def factor():
    lowered = jax.jit(lambda a: jax.lax.linalg.cholesky(a)).lower(a)
    assert (np.asarray(lowered.compile()(a)) == a / 2).all()
    print("kernel" if "@jax_linalg_cholesky" in lowered.as_text() else "stock")
  factor()
"""
FACTOR_WHILE_DISABLED = """
  import jax_linalg
  jax_linalg.initialize()
  with jax_linalg.disabled():
    factor()
"""
STRICT = ("-W", "error")


def plugin_warnings(stderr):
  assert "Traceback" not in stderr
  return [line for line in stderr.splitlines() if "RuntimeWarning: jax-linalg" in line]


def test_jax_finds_the_plugin_and_missing_platforms_are_silent():
  stdout, stderr = run_python(FACTOR, flags=STRICT)
  assert stdout.split() == ["kernel"]
  assert "jax-linalg" not in stderr and "jax_linalg" not in stderr


@pytest.mark.parametrize("imports", ["jax_linalg, jax", "jax, jax_linalg"])
def test_import_activates_without_starting_a_backend(imports):
  script = f"""
    import {imports}
    assert "cpu" in jax_linalg._plugin.platforms.loaded
    jax.config.update("jax_num_cpu_devices", 3)  # Raises once a backend has started.
    assert len(jax.devices("cpu")) == 3
  """
  assert run_python(script, FACTOR, flags=STRICT)[0].split() == ["kernel"]


def test_first_use_may_be_inside_a_trace():
  script = """
    import sys, jax, numpy as np
    def f(a):
      before = jax.numpy.linalg.qr(a, mode="r")
      assert "jax_linalg" not in sys.modules
      jax.devices()
      assert "jax_linalg" in sys.modules
      return before
    a = np.tile(np.eye(4, dtype=np.float32), (8, 1, 1))
    lowered = jax.jit(f).lower(a)
    assert "@jax_linalg_qr" in lowered.as_text()
    assert (abs(np.asarray(lowered.compile()(a))) == a).all()
  """
  assert not plugin_warnings(run_python(script, flags=STRICT)[1])


def write_modules(package, registrations="{}", version=jax_linalg.__version__):
  """Python stand-ins for a platform's extension modules."""
  package.mkdir(exist_ok=True)
  (package / "__init__.py").touch()
  for module in platforms._MODULES:
    for binary in package.glob(f"{module}.*.so"):
      binary.unlink()
    (package / f"{module}.py").write_text(
      "import ctypes, jax\n"
      f"version, api_version, batch_partitionable = {version!r}, 1, True\n"
      "instruction_set, vector_bytes = 'none', 16\n"
      "# Asked for its FFI version, this handler names none.\n"
      "mute = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda frame: None)\n"
      f"registrations = lambda: {registrations}\n"
    )


MUTE_HANDLER = "{'jax_linalg_cholesky': jax.ffi.pycapsule(mute)}"


def corrupt_module(package):
  (binary,) = package.glob("cpu/_solver.*.so")
  binary.write_text("Not a shared library. " * 10)


def change_version(package):
  (package / "_version.py").write_text("__version__ = '99.0'")


def add_refused_handler(package):
  write_modules(package / "cpu", MUTE_HANDLER)


@pytest.mark.parametrize(
  "damage, cause, flags",
  [
    (corrupt_module, "_solver", ()),
    (change_version, f"version {jax_linalg.__version__}, but jax-linalg is 99.0", STRICT),
    (add_refused_handler, "version", STRICT),
  ],
  ids=["corrupt module", "version mismatch", "refused handler"],
)
def test_damaged_installation_warns_once(damage, cause, flags, tmp_path):
  damage(shutil.copytree(Path(jax_linalg.__file__).parent, tmp_path / "jax_linalg"))
  explain = "print(jax_linalg.explain(jax.numpy.linalg.cholesky, a)[0].reason)"
  stdout, stderr = run_python(FACTOR, FACTOR_WHILE_DISABLED, explain, flags=flags, path=[tmp_path])
  (warning,) = plugin_warnings(stderr)
  assert "off on cpu" in warning and cause in warning
  first, second, reason = stdout.splitlines()
  assert (first, second) == ("stock", "stock") and cause in reason


@pytest.mark.parametrize(
  "move, cause",
  [
    (
      "import jax._src.xla_metadata as module; del module.set_xla_metadata",
      "has no set_xla_metadata",
    ),
    (
      "pe = jax._src.interpreters.partial_eval; rule = pe._default_dce_rule; "
      "pe._default_dce_rule = lambda *args: rule(*args)",
      "dead code",
    ),
  ],
  ids=["name", "signature"],
)
def test_moved_internals_warn_once(move, cause):
  stdout, stderr = run_python("import jax", move, FACTOR, FACTOR_WHILE_DISABLED, flags=STRICT)
  (warning,) = plugin_warnings(stderr)
  assert f"jax {jax.__version__}" in warning and cause in warning
  assert stdout.split() == ["stock", "stock"]


@pytest.mark.parametrize(
  "module, name", [(_jax, "custom_call"), (_jax, "marks_of"), (trimming, "Trimmed")]
)
def test_failure_in_the_middle_of_a_program_warns_once(module, name, monkeypatch):
  def f(a):
    return jnp.linalg.qr(a, mode="r"), jax.lax.linalg.lu(a)

  def moved(*args):
    raise AttributeError("it has moved")

  args = EXAMPLES["qr"].args(3)
  expected = run_stock(f, *args)
  jax.clear_caches()
  monkeypatch.setattr(platforms, "problems", {})
  monkeypatch.setattr(module, name, moved)
  with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    lowered = lower(f, *args)
  jax.clear_caches()  # Later tests must not inherit what was decided here.
  assert ["it has moved" in str(warning.message) for warning in caught] == [True]
  assert not served_ops(lowered.as_text())
  assert_close(lowered.compile()(*args), expected)


def test_other_platforms_do_not_disturb_the_cpu(tmp_path):
  targets = "dict.fromkeys(['jax_linalg_cholesky', 'jax_linalg_qr'], jax.ffi.pycapsule(mute))"
  write_modules(tmp_path / "jax_linalg_cuda13_plugin", version="0.0")
  write_modules(tmp_path / "jax_linalg_cuda12_plugin", targets)
  write_modules(tmp_path / "jax_linalg_rocm7_plugin", version="0.0")
  script = """
    from jax_linalg._plugin import platforms
    assert platforms.loaded["cuda"].package == "jax_linalg_cuda12_plugin"

    f = jax.jit(lambda a: (jax.numpy.linalg.qr(a, mode="r"), jax.lax.linalg.cholesky(a)))
    for platform, served in ("cuda", True), ("rocm", False):
      text = f.trace(a).lower(lowering_platforms=(platform,)).as_text()
      assert ("@jax_linalg_qr" in text) == served

    # This is how JAX's CUDA plugin collects its targets.
    from jaxlib import xla_client
    names = []
    xla_client.register_custom_call_handler("CUDA", lambda name, *args: names.append(name))
    assert "jax_linalg_qr" in names
  """
  stdout, stderr = run_python(FACTOR, script, path=[tmp_path], JAX_PLATFORMS="cpu")
  (warning,) = plugin_warnings(stderr)
  assert "off on rocm" in warning and "version 0.0" in warning
  assert stdout.split() == ["kernel"]


def test_every_op_has_a_kernel_and_an_example():
  ops = jax_linalg.ops.OPS
  assert platforms.loaded["cpu"].targets == {name for op in ops.values() for name in op.targets}
  with_own_tests = {"matmul", *(op.name for op in jax_linalg.ops.functions.FUNCTIONS)}
  assert EXAMPLES.keys() | with_own_tests == ops.keys()
  assert jax_linalg.ops.BY_PRIMITIVE.keys() <= _jax.linalg_primitives().keys()
