"""Which sizes and batches the CPU kernels serve, with the real routes."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_linalg
from serving import DTYPES

pytestmark = [pytest.mark.usefixtures("without_regions"), pytest.mark.parametrize("dtype", DTYPES)]

DIRECT = (jnp.linalg.cholesky, jnp.linalg.inv, jnp.linalg.qr, jax.lax.linalg.hessenberg)
ITERATIVE = (jnp.linalg.eigh, jnp.linalg.svd, jax.lax.linalg.schur, jnp.linalg.eig)


def is_served(f, batch, n, dtype):
  calls = jax_linalg.explain(f, jax.ShapeDtypeStruct((batch, n, n), dtype))
  assert all(call.kernel or re.search("faster|stable", call.reason) for call in calls)
  (verdict,) = {call.kernel is not None for call in calls}
  return verdict


def test_batches_of_small_matrices_are_served(dtype):
  for f in (*DIRECT, *ITERATIVE):
    assert all(is_served(f, batch, n, dtype) for batch in (17, 10**6) for n in (2, 7, 16))
    assert is_served(f, 1024, 32, dtype)


def test_one_large_matrix_is_left_to_stock(dtype):
  assert not any(is_served(f, 1, 500, dtype) for f in (*DIRECT, *ITERATIVE))


def test_the_batch_never_chooses_among_valid_answers(dtype):
  for f in ITERATIVE[2:]:  # The others have their signs settled instead.
    for n in np.geomspace(2, 200, 9).astype(int):
      assert is_served(f, 1, n, dtype) == is_served(f, 4096, n, dtype)


def test_batches_of_larger_matrices_are_served(dtype):
  for f in jnp.linalg.eigh, jnp.linalg.eigvalsh, jnp.linalg.svd, jnp.linalg.svdvals:
    assert is_served(f, 1024, 72, dtype)


def test_a_lone_larger_matrix_is_left_to_stock(dtype):
  # Not so `eigvalsh`, where the kernel can win: stock JAX computes the vectors too.
  for f in jnp.linalg.eigh, jnp.linalg.svd, jnp.linalg.svdvals:
    assert not is_served(f, 1, 192, dtype)


def test_products_of_side_twelve_are_served(dtype):
  assert is_served(lambda a: a @ a, 4096, 12, dtype)


def test_the_limit_for_stable_signs_gives_its_own_reason(dtype):
  for f, shape in (jnp.linalg.eigh, (257, 257)), (jnp.linalg.svd, (90, 72)):
    (call,) = jax_linalg.explain(f, jax.ShapeDtypeStruct((4096, *shape), dtype))
    assert "stable signs" in call.reason
