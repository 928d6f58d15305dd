"""Shapes and parameters that nobody picked, against SciPy or by their residuals."""

import functools
import math

import hypothesis
import numpy as np
import pytest
import scipy.linalg
from hypothesis import strategies as st
from jax import lax

import accuracy
import matrices
import spectral_checks
from ratios import THRESHOLD
from serving import DTYPES, run_kernel

pytestmark = pytest.mark.usefixtures("forced")


def dominant(rng, batch, m, n, dtype):
  """Matrices so well conditioned that two correct algorithms agree to a few roundings."""
  return (matrices.normal(rng, (*batch, m, n), dtype) / max(m, n) / 8 + np.eye(m, n)).astype(dtype)


def cholesky(draw, rng, batch, m, n, dtype):
  a = dominant(rng, batch, n, n, dtype)
  a = a + matrices.adjoint(a)
  return lax.linalg.cholesky_p.bind, functools.partial(scipy.linalg.cholesky, lower=True), [a]


def lu(draw, rng, batch, m, n, dtype):
  a = dominant(rng, batch, max(m, n), n, dtype)[..., :m, :]
  a = a[..., rng.permutation(m), :]
  return lambda a: lax.linalg.lu(a)[:2], scipy.linalg.lu_factor, [a]


def qr(draw, rng, batch, m, n, dtype):
  pivoting, full = draw(st.booleans()), draw(st.booleans())
  # Columns of distinct lengths, and in each leading block a diagonal far from zero.
  a = dominant(rng, batch, m, n, dtype) * np.linspace(2, 1, n).astype(dtype)
  return (
    functools.partial(lax.linalg.qr, pivoting=pivoting, full_matrices=full),
    functools.partial(scipy.linalg.qr, pivoting=pivoting, mode="full" if full else "economic"),
    [a],
  )


def triangular_solve(draw, rng, batch, m, n, dtype):
  names = ("left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal")
  flags = {name: draw(st.booleans()) for name in names}
  left = flags["left_side"]

  def reference(a, b):
    x = scipy.linalg.solve_triangular(
      a.conj() if flags["conjugate_a"] else a,
      b if left else b.T,
      trans=int(flags["transpose_a"] == left),
      lower=flags["lower"],
      unit_diagonal=flags["unit_diagonal"],
    )
    return x if left else x.T

  b = matrices.normal(rng, (*batch, m, n) if left else (*batch, n, m), dtype).astype(dtype)
  f = functools.partial(lax.linalg.triangular_solve, **flags)
  return f, reference, [dominant(rng, batch, m, m, dtype), b]


def tridiagonal_solve(draw, rng, batch, m, n, dtype):
  def reference(dl, d, du, b):
    return np.linalg.solve(np.diag(dl[1:], -1) + np.diag(d) + np.diag(du[:-1], 1), b)

  dl, d, du = matrices.normal(rng, (3, *batch, m), dtype).astype(dtype) / 8
  b = matrices.normal(rng, (*batch, m, n), dtype).astype(dtype)
  f = functools.partial(lax.linalg.tridiagonal_solve, perturb_singular=draw(st.booleans()))
  return f, reference, [dl, d + 2, du, b]


settings = hypothesis.settings(max_examples=20, derandomize=True, deadline=None)
drawn = hypothesis.given(
  data=st.data(),
  batch=st.lists(st.integers(1, 5), max_size=3),
  m=st.integers(1, 40),
  n=st.integers(1, 40),
  dtype=st.sampled_from(DTYPES),
)


@pytest.mark.parametrize("problem", [cholesky, lu, qr, triangular_solve, tridiagonal_solve])
@settings
@drawn
def test_results_are_those_of_scipy(problem, data, batch, m, n, dtype):
  f, reference, operands = problem(data.draw, matrices.generator(m, n), batch, m, n, dtype)
  results = run_kernel(problem.__name__, f, *operands)
  results = results if isinstance(results, tuple | list) else [results]
  for index in np.ndindex(*batch):
    expected = reference(*(x[index] for x in operands))
    accuracy.assert_close([x[index] for x in results], expected, THRESHOLD * matrices.eps(dtype))


@pytest.mark.parametrize("op", ["eigh", "tridiagonal", "svd", "hessenberg", "schur", "eig"])
@settings
@drawn
def test_spectral_results_reproduce_their_input(op, data, batch, m, n, dtype):
  a = matrices.random((*batch, m if op == "svd" else n, n), dtype)
  f, check = getattr(lax.linalg, op), getattr(spectral_checks, op)
  if op in ("eigh", "tridiagonal"):
    a, lower = a + matrices.adjoint(a), data.draw(st.booleans())
    f = functools.partial(f, lower=lower)
    check = functools.partial(check, lower=lower) if op == "tridiagonal" else check
  elif op == "svd":
    f = functools.partial(f, full_matrices=data.draw(st.booleans()))
  results = run_kernel(op, f, a)
  a, *results = (x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in (a, *results))
  assert check(a, results).checked_ratio().max() < THRESHOLD
