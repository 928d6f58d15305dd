"""The distributed `qr`, `svd` and `lstsq`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import jax_linalg
import ratios
from jax_features import needs
from matrices import adjoint, general, generator, random
from meshes import (
  assert_near,
  assert_same_derivatives,
  assert_sharded_as,
  collectives,
  compile_for,
  memory,
  sharded,
)

pytestmark = needs("jax_linalg.distributed")


@pytest.mark.parametrize(
  "shape, spec, kind, dtype",
  [
    ((72, 5), P(("y", "x")), "Auto", np.float32),
    ((16, 7), P(("x", "y")), "Explicit", np.complex128),  # Each device's share is wide.
    ((4, 36, 3), P("x", "y"), "Explicit", np.complex64),
  ],
)
def test_results_match_numpy(shape, spec, kind, dtype):
  a, b = random(shape, dtype), random(shape[:-1], dtype, seed=1)
  sharding, bound = sharded(spec, kind, x=2, y=4), 4 * shape[-1]
  d = jax_linalg.distributed

  @jax.jit
  def everything(a, b):
    given = {"sharding": sharding if kind == "Auto" else None}
    alone = d.qr(a, mode="r", **given), d.svd(a, compute_uv=False, **given)
    return d.qr(a, **given), d.svd(a, **given), d.lstsq(a, b, **given), alone

  results = everything(jax.device_put(a, sharding), b)
  assert_sharded_as(results[0][0], sharding)
  assert_sharded_as(results[1][0], sharding)
  (q, r), (u, s, vh), x, (r_alone, s_alone) = jax.tree.map(np.asarray, results)
  a = a.astype(np.result_type(dtype, np.float64))
  unique_r = adjoint(np.linalg.cholesky(adjoint(a) @ a))
  for result in r, r_alone:
    assert_near(result, unique_r, bound)
  for result in s, s_alone:
    assert_near(result, np.linalg.svd(a, compute_uv=False), bound)
  assert_near(q @ r, a, bound)
  assert_near(u * s[..., None, :] @ vh, a, bound)
  assert np.max([ratios.orthogonality(q), ratios.orthogonality(u)]) < ratios.THRESHOLD
  assert_near(x, (np.linalg.pinv(a) @ b[..., None])[..., 0], bound)


def test_q_is_orthogonal_however_ill_conditioned_the_matrix():
  a = general("nearly singular", generator(0), (72, 5), np.float32).astype(np.float32)
  q, r = map(np.asarray, jax_linalg.distributed.qr(jax.device_put(a, sharded(P("x")))))
  assert ratios.orthogonality(q) < ratios.THRESHOLD
  assert_near(q @ r, a, 4 * 5)


def test_lstsq_gives_the_shortest_solution():
  a, b = random((64, 4), np.float64), random((64, 2), np.float64, seed=1)
  a[:, 3] = a[:, 0]
  x = jax_linalg.distributed.lstsq(*jax.device_put((a, b), sharded(P("x"))))
  assert_near(x, np.linalg.lstsq(a, b)[0], 4 * 4)


@pytest.mark.parametrize("kind, dtype", [("Auto", np.complex128), ("Explicit", np.float64)])
def test_derivatives_where_one_device_holds_only_zeros(kind, dtype):
  a, b = random((2, 24, 3), dtype), random((2, 24, 2), dtype, seed=1)
  a[:, :6] = 0
  sharding, d = sharded(P("x", "y"), kind, x=2, y=4), jax_linalg.distributed

  def invariants(u, s, vh):  # Free of the vectors' phases.
    return u * u.conj(), s, vh * vh.conj(), u @ vh

  def ours(a, b):
    u, s, vh = d.svd(a, sharding=sharding)
    return *d.qr(a, sharding=sharding), *invariants(u, s, vh), d.lstsq(a, b, sharding=sharding)

  def reference(a, b):
    (q, r), (u, s, vh) = jnp.linalg.qr(a), jnp.linalg.svd(a, full_matrices=False)
    signs = jnp.sign(jnp.diagonal(r, axis1=1, axis2=2).real)
    q, r = q * signs[:, None], signs[..., None] * r
    return q, r, *invariants(u, s, vh), jnp.linalg.pinv(a) @ b

  assert_same_derivatives(ours, reference, sharding, a, b, roundings=100)


def test_costs():
  shape, sharding, d = (2**15, 16), sharded(P("x")), jax_linalg.distributed
  whole = 4 * np.prod(shape)
  for name, stock in ("qr", jnp.linalg.qr), ("svd", partial(jnp.linalg.svd, full_matrices=False)):
    compiled = compile_for(partial(getattr(d, name), sharding=sharding), sharding, shape)
    assert collectives(compiled) == {"all-gather": 1}
    assert memory(compiled) < min(whole, memory(compile_for(stock, sharding, shape)) / 3)

  lstsq = partial(d.lstsq, sharding=sharding)
  compiled = compile_for(lstsq, sharding, shape, shape[:1])
  assert collectives(compiled) == {"all-gather": 1, "all-reduce": 1}
  assert memory(compiled) < whole

  gradient = compile_for(jax.grad(lambda a, b: lstsq(a, b).sum()), sharding, shape, shape[:1])
  assert collectives(gradient).keys() == {"all-gather", "all-reduce"}
  assert memory(gradient) < whole
