import collections
import dataclasses
import gc
import os
import tempfile

import jax
import pytest

import covering

# No test reads the user's tuned tables, nor does any process that it starts.
_CACHE = tempfile.TemporaryDirectory()
os.environ["XDG_CACHE_HOME"] = _CACHE.name

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 8)
pytest.register_assert_rewrite("serving")


def pytest_configure(config):
  config.addinivalue_line("markers", "extra: a slow case that adds little to the others")


@pytest.hookimpl(trylast=True)  # After -k has made its choice.
def pytest_collection_modifyitems(config, items):
  """Under Bazel, it leaves out the cases that others cover. See support/covering.py."""
  run = os.environ.get("JL_TEST_RUN")
  if not run or os.environ.get("JL_TEST_EVERY_CASE"):
    return
  left_out = {item for item in items if item.get_closest_marker("extra")}
  files = collections.defaultdict(lambda: collections.defaultdict(list))
  for item in items:
    if item not in left_out and not _is_skipped(item):
      files[item.path][item.nodeid.partition("[")[0]].append(item)
  for tests in files.values():
    for cases, chosen in zip(tests.values(), _choose(tests.values(), run), strict=True):
      left_out.update(case for number, case in enumerate(cases) if number not in chosen)
  config.hook.pytest_deselected(items=[item for item in items if item in left_out])
  items[:] = [item for item in items if item not in left_out]


def _is_skipped(item):
  return any(mark.args == (True,) for mark in item.iter_markers("skipif"))


def _choose(tests, run):
  arguments = [
    [case.callspec.params if hasattr(case, "callspec") else {} for case in cases] for cases in tests
  ]
  if run == "first":
    return covering.for_a_first_run(arguments)
  return covering.for_a_repeat(arguments, turn=int(run))


def pytest_collection_finish():
  gc.freeze()  # Spares the collector from searching all that was imported, again and again.


@pytest.fixture(autouse=True)
def plugin_stays_on():
  """Stock JAX gives right answers too, so a part that turned itself off could go unnoticed."""
  from jax_linalg._plugin import failure
  from regions import verifying, without_fallback

  problems = failure.problems  # A test that provokes a failure gives the module another dictionary.
  with verifying(), without_fallback():
    yield
  assert not problems


@pytest.fixture(autouse=True)
def vendors_accept_every_generated_kernel(monkeypatch):
  """Only in the emulator's run of `build/run test-vendors`, which has the vendors' tools."""
  if "JL_PTXAS" not in os.environ:
    return
  import vendor_code
  from jax_linalg._regions import call

  machine_code = call.machine_code

  def checked(region):
    vendor_code.assert_vendors_accept(region)
    return machine_code(region)

  monkeypatch.setattr(call, "machine_code", checked)


@pytest.fixture
def forced(monkeypatch):
  """Sends every size and batch to the kernels, which a GPU launches as for a large batch.

  With JAX_LINALG_FORCE=second_body in the environment, such tests take a GPU's second bodies.
  """
  import jax_linalg
  from jax_linalg.gpu import launch

  monkeypatch.setattr(launch, "IDLE_THREADS", 0)
  with jax_linalg.forced():
    yield


@pytest.fixture
def generated(monkeypatch):
  """Each region that has been given machine code so far."""
  from jax_linalg._regions import call

  regions, machine_code = [], call.machine_code
  monkeypatch.setattr(call, "machine_code", lambda x: regions.append(x) or machine_code(x))
  return regions


@pytest.fixture
def without_regions():
  """For tests of which kernel serves a call, since where regions form depends on the machine."""
  import jax_linalg

  with jax_linalg.disabled("region"):
    yield


@pytest.fixture
def default_gpu_routes():
  """Gives CUDA the routes that no measurement has narrowed, so that every kernel is reached."""
  from jax_linalg._routing import table_files, tables_in_use

  cuda, rocm = map(table_files.shipped, ("cuda", "rocm"))
  with tables_in_use.on_trial(dataclasses.replace(rocm, machine=cuda.machine)):
    yield
