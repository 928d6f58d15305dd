"""What users have reported about sharded batches, with the real routes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from accuracy import assert_close
from hlo import collectives
from sharded import compile_quickly, mesh_of, operands

BATCH = P(("x", "y"))
batches = pytest.mark.parametrize("batch", [8, 128], ids=["one each", "sixteen each"])


def run_in_place(f, kind, *args, specs=(BATCH,)):
  mesh = mesh_of(kind)
  args = [jax.device_put(a, NamedSharding(mesh, s)) for a, s in zip(args, specs, strict=True)]
  with jax.set_mesh(mesh):
    compiled = compile_quickly(f, *args)
    results = compiled(*args)
  assert not collectives(compiled.as_text())
  for result in jax.tree.leaves(results):
    assert result.sharding.is_equivalent_to(NamedSharding(mesh, BATCH), result.ndim)
  return results


@batches
def test_inv_of_an_explicitly_sharded_batch(batch):
  a = operands((batch,), np.float64)["square"]
  assert_close(run_in_place(jax_linalg.inv, "Explicit", a), np.linalg.inv(a))


@batches
def test_gradient_of_det_on_an_explicitly_sharded_batch(batch):
  a = operands((batch,), np.float64)["square"]
  gradient = run_in_place(jax.grad(lambda a: jax_linalg.det(a).sum()), "Explicit", a)
  assert_close(gradient, np.linalg.det(a)[:, None, None] * np.linalg.inv(a).mT)


@batches
def test_gradient_of_svd_on_an_explicitly_sharded_batch(batch):
  def loss(a):  # The sum of the squares of a, and the nuclear norm.
    u, s, vh = jnp.linalg.svd(a, full_matrices=False)
    return ((u * s[:, None] @ vh) ** 2).sum() + jnp.linalg.svdvals(a).sum()

  a = operands((batch,), np.float64)["square"]
  u, _, vh = np.linalg.svd(a)
  assert_close(run_in_place(jax.grad(loss), "Explicit", a), 2 * a + u @ vh)


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
@pytest.mark.parametrize("n, batch", [(4, 8), (4, 128), (20, 128)])  # Copied or factored once.
def test_vmap_of_solve_with_one_matrix_and_sharded_vectors(kind, n, batch):
  a, b = operands((), np.float64, n)["square"], operands((batch,), np.float64, n)["band"]
  x = run_in_place(jax.vmap(jax_linalg.solve, (None, 0)), kind, a, b, specs=(P(), BATCH))
  assert_close(x, np.linalg.solve(a, b.T).T)


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
@pytest.mark.parametrize("shape", [(128, 64), (8, 67), (8, 6000)], ids=str)
def test_fft_of_a_sharded_batch(kind, shape):
  # On one device, stock JAX would serve the last two.
  def transforms(fft):
    return lambda x: [fft.fft(x), fft.ifft(x), fft.rfft(x.real), fft.irfft(x)]

  x = np.random.default_rng(0).standard_normal((*shape, 2)) @ np.array([1, 1j])
  assert_close(run_in_place(transforms(jnp.fft), kind, x), transforms(np.fft)(x))
