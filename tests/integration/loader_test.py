"""JAX finds the plugin by itself, and carries on as stock when the plugin cannot work."""

import functools
import shutil
from pathlib import Path

import jax
import pytest

import jax_linalg
from fresh_process import run_python
from jax_linalg import _jax
from jax_linalg._plugin import platforms
from op_examples import EXAMPLES

# Prints who served a factorisation, having checked its result.
FACTOR = """
  import jax, numpy as np
  a = np.tile(4 * np.eye(4, dtype=np.float32), (8, 1, 1))
  def factor():
    lowered = jax.jit(lambda a: jax.lax.linalg.cholesky(a)).lower(a)
    assert (np.asarray(lowered.compile()(a)) == a / 2).all()
    print("kernel" if "@jax_linalg_" in lowered.as_text() else "stock")
  factor()
"""
FACTOR_WHILE_DISABLED = """
  import jax_linalg
  jax_linalg.initialize()
  with jax_linalg.disabled():
    factor()
"""
STRICT = ("-W", "error")
run_failing = functools.partial(run_python, may_turn_off=True)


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
  (package / "_region.py").write_text("from jax_linalg.cpu._region import *\nkernels = []\n")
  for module in platforms._MODULES:
    for binary in package.glob(f"{module}.*.so"):
      binary.unlink()
    (package / f"{module}.py").write_text(
      "import ctypes, jax\n"
      f"version, api_version, batch_partitionable = {version!r}, 1, True\n"
      "instruction_set, vector_bytes, shared_bytes, largest_radix = 'none', 16, 1024, 7\n"
      "needs = lambda *call: dict(scratch_bytes=0, work=0, in_registers=0, takes_workspace=0)\n"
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
  stdout, stderr = run_failing(FACTOR, FACTOR_WHILE_DISABLED, explain, flags=flags, path=[tmp_path])
  (warning,) = plugin_warnings(stderr)
  assert "off on cpu" in warning and cause in warning
  first, second, reason = stdout.splitlines()
  assert (first, second) == ("stock", "stock") and cause in reason


def test_moved_internals_warn_once():
  move = "import jax._src.xla_metadata as module; del module.set_xla_metadata"
  functions = """
    import jax_linalg.distributed
    assert np.allclose(jax_linalg.hermitian_function(jax_linalg.inv(a), jax.lax.sqrt), a / 8)
  """
  scripts = "import jax", move, FACTOR, FACTOR_WHILE_DISABLED, functions
  stdout, stderr = run_failing(*scripts, flags=STRICT)
  (warning,) = plugin_warnings(stderr)
  assert f"jax {jax.__version__}" in warning and "has no set_xla_metadata" in warning
  assert stdout.split() == ["stock", "stock"]


def test_internals_that_one_feature_needs_turn_off_only_that():
  moves = """
    import jax, jax.scipy.linalg
    pe = jax._src.interpreters.partial_eval
    rule = pe._default_dce_rule
    pe._default_dce_rule = lambda *args: rule(*args)
    jax._src.scipy.linalg.sqrtm = lambda a: a
  """
  differentiate = "jax.jvp(jax.lax.linalg.hessenberg, (a,), (a,))"
  stdout, stderr = run_failing(moves, FACTOR, differentiate, flags=STRICT)
  trimming, derivative = plugin_warnings(stderr)
  assert "off for trimming" in trimming and "off for the derivative of schur" in derivative
  assert stdout.split() == ["kernel"]


def test_an_interrupted_import_raises_and_can_be_repeated():
  script = """
    import signal, jax
    def handler(signum, frame):
      raise LookupError
    signal.signal(signal.SIGUSR1, handler)
    register = jax._src.interpreters.mlir.register_lowering
    def interrupted(primitive, *args, **kwargs):
      if primitive.name == "lu":
        signal.raise_signal(signal.SIGUSR1)
      register(primitive, *args, **kwargs)
    jax._src.interpreters.mlir.register_lowering = interrupted
    try:
      import jax_linalg
    except LookupError:
      print("arrived")
    jax._src.interpreters.mlir.register_lowering = register
  """
  lu = "assert '@jax_linalg_lu' in jax.jit(jax.lax.linalg.lu).lower(a).as_text()"
  assert run_python(script, FACTOR, lu)[0].split() == ["arrived", "kernel"]


# A GPU's handlers, for which the CPU's stand in.
GOOD_HANDLERS = "__import__('jax_linalg.cpu._solver', fromlist=['']).registrations()"
# Prints the package that serves CUDA, if any, and whether JAX's CUDA plugin would get our targets.
CUDA_STATE = """
  from jax_linalg._plugin import platforms
  from jaxlib import xla_client
  names = []
  xla_client.register_custom_call_handler("CUDA", lambda name, *args: names.append(name))
  text = jax.jit(jax.lax.linalg.cholesky).trace(a).lower(lowering_platforms=("cuda",)).as_text()
  assert ("@jax_linalg_cholesky" in text) == ("jax_linalg_cholesky" in names) == bool(names)
  print(platforms.loaded["cuda"].package if names else "none")
"""


def test_other_platforms_do_not_disturb_the_cpu(tmp_path):
  write_modules(tmp_path / "jax_linalg_cuda13_plugin", version="0.0")
  write_modules(tmp_path / "jax_linalg_cuda12_plugin", GOOD_HANDLERS)
  write_modules(tmp_path / "jax_linalg_rocm7_plugin", version="0.0")
  script = """
    f = jax.jit(lambda a: jax.numpy.linalg.qr(a, mode="r"))
    assert "@jax_linalg" not in f.trace(a).lower(lowering_platforms=("rocm",)).as_text()
  """
  stdout, stderr = run_failing(FACTOR, CUDA_STATE, script, path=[tmp_path], JAX_PLATFORMS="cpu")
  (warning,) = plugin_warnings(stderr)
  assert "off on rocm" in warning and "version 0.0" in warning
  assert stdout.split() == ["kernel", "jax_linalg_cuda12_plugin"]


def test_jaxs_rocm_plugin_finds_the_hip_runtime_before_our_modules_load(tmp_path):
  for package, module in (
    ("jax_rocm7_plugin", "rocm_plugin_extension"),
    ("jax_linalg_rocm7_plugin", "_linalg"),
  ):
    (tmp_path / package).mkdir()
    (tmp_path / package / "__init__.py").touch()
    (tmp_path / package / f"{module}.py").write_text(f"print({package!r})")
  stdout, _ = run_failing("import jax_linalg", path=[tmp_path], JAX_PLATFORMS="cpu")
  assert stdout.split() == ["jax_rocm7_plugin", "jax_linalg_rocm7_plugin"]


def test_handlers_that_xla_refuses_never_reach_jaxs_gpu_plugin(tmp_path):
  add_refused_handler(shutil.copytree(Path(jax_linalg.__file__).parent, tmp_path / "jax_linalg"))
  write_modules(tmp_path / "jax_linalg_cuda13_plugin", MUTE_HANDLER)
  stdout, stderr = run_failing(FACTOR, CUDA_STATE, path=[tmp_path], JAX_PLATFORMS="cpu")
  (warning,) = plugin_warnings(stderr)
  assert "off on cpu and cuda" in warning
  assert stdout.split() == ["stock", "none"]


@pytest.mark.parametrize(
  "wheels, driver, jax_plugin, chosen",
  [
    ([13], 12080, 12, "none"),
    ([12, 13], 12080, 13, "jax_linalg_cuda12_plugin"),
    ([12, 13], 13000, 12, "jax_linalg_cuda12_plugin"),
    ([12, 13], 13000, 13, "jax_linalg_cuda13_plugin"),
  ],
)
def test_takes_a_wheel_that_the_driver_can_run(wheels, driver, jax_plugin, chosen, tmp_path):
  for major in wheels:
    write_modules(tmp_path / f"jax_linalg_cuda{major}_plugin", GOOD_HANDLERS)
  (tmp_path / f"jax_cuda{jax_plugin}_plugin").mkdir()
  mock_driver = f"""
    import ctypes, types, jax
    def get_version(pointer):
      pointer._obj.value = {driver}
      return 0
    load, driver = ctypes.CDLL, types.SimpleNamespace(cuDriverGetVersion=get_version)
    ctypes.CDLL = lambda name, *args: driver if name == "libcuda.so.1" else load(name, *args)
  """
  scripts = mock_driver, FACTOR, CUDA_STATE
  stdout, stderr = run_failing(*scripts, path=[tmp_path], JAX_PLATFORMS="cpu")
  assert stdout.split() == ["kernel", chosen]
  assert ["driver" in line for line in plugin_warnings(stderr)] == [True] * (chosen == "none")


def test_every_op_has_a_kernel_and_an_example():
  ops = jax_linalg.ops.OPS
  assert platforms.loaded["cpu"].targets == {name for op in ops.values() for name in op.targets}
  tested_elsewhere = {"matmul", *(op.name for op in jax_linalg.ops.functions.FUNCTIONS)}
  assert EXAMPLES.keys() | tested_elsewhere == ops.keys()
  assert jax_linalg.ops.BY_PRIMITIVE.keys() <= _jax.primitives_by_name().keys()
