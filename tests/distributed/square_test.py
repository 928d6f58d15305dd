"""The distributed `cholesky`, `solve_triangular` and `cho_solve`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax.sharding import PartitionSpec as P

import jax_linalg
from jax_features import needs
from matrices import adjoint, random
from meshes import (
  assert_near,
  assert_same_derivatives,
  assert_sharded_as,
  collectives,
  compile_for,
  largest_array,
  memory,
  sharded,
)

pytestmark = needs("jax_linalg.distributed")

ROUNDINGS = 20  # The matrices' condition numbers are below 10.


def well_conditioned(shape, dtype):
  x, n = random(shape, dtype), shape[-1]
  return (x @ adjoint(x) / n + np.eye(n)).astype(dtype)


def only_triangle(a, lower):
  read = np.tri(a.shape[-1], dtype=bool)
  return np.where(read if lower else read.T, a, np.nan)


@pytest.mark.parametrize(
  "shape, spec, mesh, kind, dtype",
  [
    ((8, 8), P("x"), {"x": 8}, "Auto", np.float64),
    ((128, 128), P(("y", "x")), {"x": 2, "y": 4}, "Explicit", np.complex64),
    ((2, 44, 44), P("x", "y"), {"x": 2, "y": 4}, ("Explicit", "Auto"), np.complex128),
    ((105, 105), P("x"), {"x": 3}, "Auto", np.float32),  # Several panels to a band.
  ],
)
def test_cholesky_and_cho_solve_match_numpy(shape, spec, mesh, kind, dtype, monkeypatch):
  monkeypatch.setattr(jax_linalg.distributed._panels, "_WIDEST", 12)  # Many panels at a small n.
  a, b = well_conditioned(shape, dtype), random(shape[:-1], dtype, seed=1)
  sharding = sharded(spec, kind, **mesh)
  l = jax_linalg.distributed.cholesky(jax.device_put(only_triangle(a, True), sharding))
  x = jax_linalg.distributed.cho_solve((l, True), b)
  wide = a.astype(np.result_type(dtype, np.float64))
  assert_near(l, np.linalg.cholesky(wide), ROUNDINGS)
  assert not np.triu(l, 1).any()
  assert_near(x, np.linalg.solve(wide, b[..., None])[..., 0], ROUNDINGS)
  assert_sharded_as(l, sharding)
  assert_sharded_as(x, sharding)


def test_cho_solve_takes_an_upper_factor():
  a, b = well_conditioned((16, 16), np.complex128), random((16, 2), np.float32)
  u = jax.device_put(only_triangle(scipy.linalg.cholesky(a), False), sharded(P("x"), x=2))
  assert_near(jax_linalg.distributed.cho_solve((u, False), b), np.linalg.solve(a, b), ROUNDINGS)


@pytest.mark.parametrize(
  "lower, trans, unit_diagonal",
  [(True, 0, True), (False, "N", False), (True, 1, False), (False, "C", True)],
)
def test_solve_triangular_matches_scipy(lower, trans, unit_diagonal):
  a, b = well_conditioned((40, 40), np.complex128), random((40, 3), np.complex128, seed=1)
  options = {"lower": lower, "trans": trans, "unit_diagonal": unit_diagonal}
  operands = jax.device_put((only_triangle(a, lower), b), sharded(P("x")))
  x = jax_linalg.distributed.solve_triangular(*operands, **options)
  assert_near(x, scipy.linalg.solve_triangular(a, b, **options), ROUNDINGS)


def test_failure_spares_the_other_matrices():
  a = well_conditioned((3, 16, 16), np.float32)
  a[1, 5, 5] = -1
  l = jax_linalg.distributed.cholesky(jax.device_put(a, sharded(P(None, "x"), x=2)))
  assert np.isnan(np.asarray(l)).any(axis=(1, 2)).tolist() == [False, True, False]


@pytest.mark.parametrize(
  "shape, spec, kind, dtype",
  [((20, 20), P("y"), "Auto", np.complex128), ((2, 32, 32), P("x", "y"), "Explicit", np.float64)],
)
def test_derivatives(shape, spec, kind, dtype):
  a, b = well_conditioned(shape, dtype), random((*shape[:-1], 2), dtype, seed=1)
  sharding, d = sharded(spec, kind, x=2, y=4), jax_linalg.distributed

  def ours(a, b):
    l = d.cholesky(a, sharding=sharding)
    return l, d.solve_triangular(l, b, lower=True, trans="C", sharding=sharding)

  def reference(a, b):
    l = jnp.linalg.cholesky(jnp.tril(a) + jnp.tril(a, -1).conj().mT)
    return l, jax.scipy.linalg.solve_triangular(l, b, lower=True, trans="C")

  assert_same_derivatives(ours, reference, sharding, a, b, roundings=ROUNDINGS)


def test_cholesky_costs():
  n, sharding = 4096, sharded(P("x"))
  cholesky = partial(jax_linalg.distributed.cholesky, sharding=sharding)
  compiled = compile_for(cholesky, sharding, (n, n))
  assert collectives(compiled) == {"all-to-all": 2, "all-gather": 2}
  stock = compile_for(jnp.linalg.cholesky, sharding, (n, n))
  assert memory(compiled) < min(4 * n * n, memory(stock) / 3)

  def lines(n):
    operand = jax.ShapeDtypeStruct((n, n), np.float32, sharding=sharding)
    return jax.jit(cholesky).lower(operand).as_text().count("\n")

  assert lines(n) == lines(16 * n)


def test_solve_costs():
  n, sharding, d = 4096, sharded(P("x")), jax_linalg.distributed
  for f, expected in [
    (partial(d.solve_triangular, sharding=sharding), {"all-to-all": 3, "all-gather": 1}),
    (lambda l, b: d.cho_solve((l, True), b, sharding=sharding), {"all-to-all": 4, "all-gather": 2}),
  ]:
    compiled = compile_for(f, sharding, (n, n), (n, 4))
    assert collectives(compiled) == expected
    assert memory(compiled) < 4 * n * n


def test_gradients_do_not_gather():
  n, sharding, d = 4096, sharded(P("x")), jax_linalg.distributed

  def f(a):
    return d.solve_triangular(d.cholesky(a, sharding=sharding), a, lower=True, sharding=sharding)

  gradient = compile_for(jax.grad(lambda a: f(a).sum()), sharding, (n, n))
  assert largest_array(gradient) == n * n // 8
