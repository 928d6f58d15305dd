"""Importing `jax_linalg.distributed`, its errors, and its use across processes."""

import socket
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import jax_linalg
from fresh_process import run_python
from jax_features import needs
from matrices import random
from meshes import assert_near, sharded

supported = needs("jax_linalg.distributed")


def test_import_is_deferred_and_refuses_an_old_jax():
  out, _ = run_python("""
    import sys, jax, jax_linalg
    assert "jax_linalg.distributed" not in sys.modules
    jax_linalg._jax.versions.CAN_DISTRIBUTE = False
    try:
      jax_linalg.distributed
    except ImportError as error:
      print(error)
  """)
  assert "needs jax 0.10.2 or newer" in out


@supported
@pytest.mark.parametrize(
  "name, shape, spec, options, message",
  [
    ("cholesky", (8, 8), P(None, "x"), {}, r"by rows.*supported one is .*\('x', None\)"),
    ("qr", (2, 8, 8), P(), {}, r"by rows.*supported one is .*\(None, 'x', None\)"),
    ("rfftn", (8, 8), P(None, "x"), {}, r"last axis.*supported one is .*\('x', None\)"),
    ("rfftn", (16,), P("x"), {}, "fftn and ifftn can"),
    ("fftn", (8, 5), P("x"), {"transposed": True}, "transposed=False takes any length"),
    ("fftn", (8, 5), P("x"), {"axes": ()}, "no axis"),
    ("irfftn", (8, 8), P(None, "x"), {"transposed": True}, "pass n"),
    ("cholesky", (16, 8), P("x"), {}, "square"),
    ("svd", (8, 9), P("x"), {}, "as many rows"),
    ("svd", (8,), P("x"), {}, "expected a matrix"),
    ("qr", (8, 2), P("x"), {"mode": "complete"}, "mode must be"),
    ("lstsq", (8, 2), P("x"), {"b": np.ones(7)}, r"b must have shape \(8,\)"),
    ("solve_triangular", (8, 8), P("x"), {"b": np.ones(8), "trans": "H"}, "trans must be"),
  ],
)
def test_errors_say_what_is_supported(name, shape, spec, options, message):
  with pytest.raises(ValueError, match=message):
    getattr(jax_linalg.distributed, name)(jax.device_put(np.ones(shape), sharded(spec)), **options)


@supported
def test_errors_for_a_missing_or_unfit_sharding():
  fftn, x = jax_linalg.distributed.fftn, np.ones((8, 3))
  with pytest.raises(ValueError, match=r"tracing hides .*sharding=NamedSharding"):
    jax.jit(fftn)(jax.device_put(x, sharded(P("x"))))
  with pytest.raises(ValueError, match="A supported one is NamedSharding"):
    fftn(jax.device_put(x))
  with pytest.raises(ValueError, match="multiple of 8"):
    fftn(x, sharding=sharded(P(None, "x")))


@supported
def test_vmap_over_a_sharded_batch_of_integers():
  x = (10 * random((4, 8, 3), np.float64)).astype(np.int32)
  sharding = sharded(P("x", "y"), "Explicit", x=2, y=4)
  y = jax.jit(jax.vmap(jax_linalg.distributed.fftn))(jax.device_put(x, sharding))
  assert_near(y, np.fft.fft2(x), np.log2(x.size))


_WORKER = """
  import os, jax, numpy as np
  from jax_linalg import distributed  # Had this started a backend, `initialize` would raise.

  jax.config.update("jax_enable_x64", True)
  jax.config.update("jax_num_cpu_devices", 2)
  address = os.environ["COORDINATOR"]
  jax.distributed.initialize(
    address, 2, int(os.environ["RANK"]),
    cluster_detection_method="deactivate", coordinator_bind_address=address,
  )
  rows = jax.NamedSharding(jax.make_mesh((4,), ("x",)), jax.P("x"))
  x = np.random.default_rng(0).normal(size=(32, 32))
  a = x @ x.T / 32 + np.eye(32)
  shared = jax.make_array_from_callback(a.shape, rows, lambda index: a[index])
  assert not shared.is_fully_addressable
  for result, expected in [
    (distributed.fftn(shared), np.fft.fftn(a)),
    (distributed.cholesky(shared), np.linalg.cholesky(a)),
    (distributed.svd(shared, compute_uv=False), np.linalg.svd(a, compute_uv=False)),
  ]:
    for shard in result.addressable_shards:
      error = np.abs(np.asarray(shard.data) - expected[shard.index]).max()
      assert error < 32 * np.finfo(float).eps * np.abs(expected).max()
      print("checked")
"""


@supported
def test_two_processes():
  with socket.socket() as free:
    free.bind(("127.0.0.1", 0))
    address = f"127.0.0.1:{free.getsockname()[1]}"

  def work(rank):
    environment = {"COORDINATOR": address, "RANK": str(rank), "no_proxy": "127.0.0.1"}
    return run_python(_WORKER, JAX_PLATFORMS="cpu", **environment)[0]

  with ThreadPoolExecutor(2) as pool:
    assert [out.count("checked") for out in pool.map(work, range(2))] == [6, 6]
