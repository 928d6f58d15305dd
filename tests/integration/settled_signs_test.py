"""Beyond the sizes that a kernel always serves, it gives the signs and phases of stock's route."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import hlo
import jax_linalg
from accuracy import assert_close
from jax_linalg._routing import speed
from matrices import adjoint, eps, random
from serving import DTYPES, lower, run_kernel, served_ops

thin_svd = functools.partial(jnp.linalg.svd, full_matrices=False)


def by_route(monkeypatch, op, f, a):
  """The results of the kernel, and of stock JAX where the tables prefer that."""
  monkeypatch.setattr(speed, "why_slower", lambda *args: None)
  ours = run_kernel(op, f, a)
  monkeypatch.setattr(speed, "why_slower", lambda *args: "faster")
  with jax_linalg.disabled("region"):
    lowered = lower(f, a)
  assert not served_ops(lowered.as_text())
  return ours, jax.tree.map(np.asarray, lowered.compile()(a))


@pytest.mark.parametrize("dtype", DTYPES)
def test_eigenvectors(dtype, monkeypatch):
  n = 67
  a = random((3, n, n), dtype)
  a = a + adjoint(a)
  a[0] = np.eye(n, k=1) + np.eye(n, k=-1)  # Each vector has two largest entries.
  (values, vectors), stocks = by_route(monkeypatch, "eigh", jnp.linalg.eigh, a)
  assert_close([values, vectors], list(stocks), eps(dtype) ** 0.5 * 10)
  assert_close(vectors * values[:, None] @ adjoint(vectors), a, 10 * n * eps(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(60, 60), (200, 5), (50, 70)])
def test_singular_vectors(shape, dtype, monkeypatch):
  a, tolerance, k = random((3, *shape), dtype), eps(dtype) ** 0.5 * 10, min(shape)
  (u, values, vh), stocks = by_route(monkeypatch, "svd", thin_svd, a)
  assert_close([u, values, vh], list(stocks), tolerance)
  assert_close(u * values[:, None] @ vh, a, 10 * max(shape) * eps(dtype))
  full_u, _, full_vh = map(np.asarray, jnp.linalg.svd(a))
  assert_close([full_u[..., :k], full_vh[:, :k]], [u, vh], tolerance)


def test_nan_stays_in_its_matrix(monkeypatch):
  a = random((2, 60, 60), np.float32)
  a[0, 0, 0] = np.nan
  for results in by_route(monkeypatch, "svd", thin_svd, a):
    assert all(np.isnan(x[0]).all() and np.isfinite(x[1]).all() for x in results)


@pytest.mark.parametrize("spec", [P("x"), P(None, "x"), P(None, None, "x")])
@pytest.mark.parametrize("f", [jnp.linalg.eigh, thin_svd])
def test_settling_adds_no_collective(f, spec):
  mesh = jax.make_mesh((2,), ("x",), (AxisType.Auto,))
  a = jax.ShapeDtypeStruct((2, 72, 72), np.float32, sharding=NamedSharding(mesh, spec))
  ours = hlo.collectives(lower(f, a).compile().as_text())
  with jax_linalg.disabled():
    assert len(ours) <= len(hlo.collectives(lower(f, a).compile().as_text()))
