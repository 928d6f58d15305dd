import dataclasses

import jax
import pytest

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 8)
pytest.register_assert_rewrite("serving")


@pytest.fixture(autouse=True)
def plugin_stays_on():
  """Stock JAX gives right answers too, so a part that turned itself off could go unnoticed."""
  from jax_linalg._plugin import failure

  problems = failure.problems  # A test that provokes a failure gives the module another dictionary.
  yield
  assert not problems


@pytest.fixture
def forced(monkeypatch):
  """Sends every size and batch to the kernels, which a GPU launches as for a large batch."""
  from jax_linalg.gpu.vendors import VENDORS

  monkeypatch.setenv("JAX_LINALG_FORCE", "all")
  for name, vendor in VENDORS.items():
    monkeypatch.setitem(VENDORS, name, dataclasses.replace(vendor, idle_threads=0))


@pytest.fixture
def default_gpu_routes(monkeypatch):
  """Gives CUDA the routes that no measurement has narrowed, so that every kernel is reached."""
  from jax_linalg.gpu import vendors

  cuda = dataclasses.replace(vendors.VENDORS["cuda"], rows=vendors._ROWS)
  monkeypatch.setitem(vendors.VENDORS, "cuda", cuda)
