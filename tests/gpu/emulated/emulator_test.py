"""The GPU routes and handlers, with the emulator standing in for the device."""

import contextlib
import dataclasses

import jax
import numpy as np
import pytest

import jax_linalg
from accuracy import assert_same_bits
from jax_linalg import _jax
from jax_linalg._plugin import platforms
from jax_linalg._routing.table import Table
from jax_linalg._tools.cases import CASES, tolerance
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.tuning import experiment
from jax_linalg._tools.tuning.measure import measure
from jax_linalg._tools.tuning.series import Series
from jax_linalg.gpu import launch
from jax_linalg.ops import Unsupported
from launches import give_the_least_shared_memory, limit_shared_memory
from serving import GPU_CASES, lower, run_kernel

pytestmark = pytest.mark.usefixtures("default_gpu_routes")

PLATFORM = platforms.loaded["cpu"]
assert PLATFORM.vendor != "cpu", "the emulator is not loaded"


def small_batch(case):
  return 64 if case.op == "fft" else 2


def order_for(case, wanted):
  """A GPU's routes take the blocks of a block tridiagonal system up to order 8."""
  return min(wanted, 8) if case.op == "block_tridiagonal" else wanted


def assert_correct(case, inputs):
  operands = case.operands(inputs)
  assert case.reason_for_stock(operands) is None
  assert case.error(operands, run_kernel(case.kernel, case.call, *operands)) <= tolerance(inputs)


@pytest.mark.parametrize("name", GPU_CASES)
def test_order_32_is_served_in_the_largest_dtype(name):
  case = CASES[name]
  dtype = "complex64" if name in ("expm", "polar") else case.dtypes[-1]  # These hold many matrices.
  assert_correct(case, Inputs(dtype, small_batch(case), order_for(case, 32)))


@pytest.mark.parametrize("name", GPU_CASES)
def test_a_batch_passes_the_grid_limit(name):
  case = CASES[name]
  assert_correct(case, Inputs(case.dtypes[0], 1000, 3))  # A grid has three blocks.


@pytest.mark.parametrize("name", GPU_CASES)
def test_the_wider_teams_of_a_small_batch_change_no_bit(name, monkeypatch):
  case = CASES[name]
  operands = case.operands(Inputs(case.dtypes[0], small_batch(case), order_for(case, 10), rhs=2))
  wide = run_kernel(case.kernel, case.call, *operands)
  monkeypatch.setattr(launch, "IDLE_THREADS", 0)
  assert_same_bits(run_kernel(case.kernel, case.call, *operands), wide)


@pytest.mark.parametrize("name", GPU_CASES)
def test_the_scratch_that_a_kernel_asks_for_is_enough(name, monkeypatch):
  give_the_least_shared_memory(monkeypatch)
  case = CASES[name]
  shapes = {"square": (order_for(case, 10),) * 2, "tall": (18, 2), "wide": (2, 18)}
  if case.op == "fft":  # A real signal of odd length takes the most.
    shapes["square"] = (15, 15) if name == "fft2" else (125, 125)
  for dtype in case.dtypes[::2]:
    for m, n in map(shapes.get, case.aspects):
      assert_correct(case, Inputs(dtype, small_batch(case), n, m, rhs=6))


def test_any_eig_that_fits_in_shared_memory_is_served():
  def reason(n):
    return CASES["eig"].reason_for_stock([jax.ShapeDtypeStruct((1, n, n), np.complex64)])

  n = next(n for n in range(32, 2000) if reason(n + 1))
  assert n > 40 and "stable" in reason(n + 1)
  assert_correct(CASES["eig"], Inputs(np.complex64, 1, n))


@pytest.mark.parametrize(
  "name, dtype, n", [("schur", "float64", 66), ("hessenberg", "complex128", 81)]
)
def test_larger_matrices_work_in_global_memory(name, dtype, n, monkeypatch):
  limit_shared_memory(monkeypatch, 64 << 10)
  case, inputs = CASES[name], Inputs(dtype, 2, n)
  assert "workspace_bytes" in lower(case.call, *case.operands(inputs)).as_text()
  assert_correct(case, inputs)


@pytest.mark.parametrize(
  "shape, reason", [((64, 135), "faster"), ((63, 16), "faster"), ((64, 22), "prime factor")]
)
def test_the_vendors_library_serves_other_ffts(shape, reason):
  (call,) = jax_linalg.explain(jax.numpy.fft.fft, np.ones(shape, np.complex64))
  assert reason in call.reason


def test_a_direct_fft_of_a_length_without_a_kernel_is_an_error():
  x = np.ones((3, 22), np.complex64)
  call = jax.ffi.ffi_call("jax_linalg_fft", x)
  with pytest.raises(Exception, match=r"jax_linalg_fft: .*lengths must be served"):
    jax.block_until_ready(jax.jit(lambda x: call(x, inverse=False, has_a=False, has_b=False))(x))


def test_the_vendors_library_serves_order_33():
  (call,) = jax_linalg.explain(jax.numpy.linalg.cholesky, np.eye(33))
  assert "faster" in call.reason


@pytest.mark.parametrize(
  "op, attributes, problem",
  [
    ("cholesky", {"team_threads": 3}, "powers of two"),
    ("cholesky", {"block_threads": 512}, "powers of two"),
    ("cholesky", {"shared_bytes": -1}, "out of range"),
    ("cholesky", {"shared_bytes": 100}, "does not fit"),
    ("cholesky", {"shared_bytes": 1 << 20}, "too much shared memory"),  # From the launch itself.
    ("cholesky", {"workspace_bytes": 8}, "takes no workspace"),
    ("schur", {"workspace_bytes": 8, "compute_vectors": False}, "workspace is too small"),
  ],
)
def test_an_impossible_launch_is_an_error(op, attributes, problem):
  a = np.eye(9, dtype=np.float32)
  results = [a, np.zeros(8, np.uint8)] if "workspace_bytes" in attributes else [a]
  call = jax.ffi.ffi_call(f"jax_linalg_{op}", results)
  with pytest.raises(Exception, match=f"jax_linalg_{op}: .*{problem}"):
    jax.block_until_ready(jax.jit(lambda a: call(a, **attributes))(a))


@pytest.mark.parametrize(
  "vendor, built, runs, does_not",
  [("cuda", "sm_80 sm_90", "12.0", "7.5"), ("rocm", "gfx90a gfx942", "gfx90a:xnack-", "gfx1100")],
)
def test_a_device_without_code_is_left_to_stock(vendor, built, runs, does_not, monkeypatch):
  platform = dataclasses.replace(PLATFORM, vendor=vendor, instruction_set=built)
  launch.check_architectures([runs], platform)
  with pytest.raises(Unsupported, match=does_not):
    launch.check_architectures([runs, does_not], platform)

  monkeypatch.setitem(platforms.loaded, "cpu", platform)
  monkeypatch.setattr(_jax, "gpu_architectures", lambda platform: {does_not})
  assert "@jax_linalg" not in lower(jax.numpy.linalg.cholesky, np.eye(3)).as_text()


def test_tuning_gives_a_gpu_a_sound_table(monkeypatch):
  monkeypatch.setattr(experiment, "_GPU_PACKS", 8)
  monkeypatch.setattr(experiment, "_PROBE_BATCH", 4)
  monkeypatch.setattr(Series, "sizes", lambda series, machine: [5, 400])  # The second has no room.
  for name, has_crossovers in ("lu", True), ("eigh", False):
    table = measure(Series(name, "square", "float32"), PLATFORM, contextlib.nullcontext)
    assert Table.from_json(dataclasses.asdict(table)) == table
    assert [point.size for point in table.launches[name]["float32"]] == [5]
    assert bool(table.crossovers) == has_crossovers
