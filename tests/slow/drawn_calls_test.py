"""Every op against stock JAX, in calls that nobody picked.

Hypothesis draws the parameters, shapes, dtype, layout in memory, and a transformation.
"""

from functools import partial

import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st
from jax import lax
from jax.lax import linalg

import matrices
from op_examples import loss_of
from ratios import THRESHOLD
from serving import DTYPES, run_kernel, run_stock

pytestmark = pytest.mark.usefixtures("forced")


class Draw:
  """Parameters, and operands so well conditioned that two correct algorithms nearly agree."""

  def __init__(self, data):
    self.one_of = lambda *choices: data.draw(st.sampled_from(choices))
    self.batch = data.draw(st.lists(st.integers(1, 5), min_size=1, max_size=2))
    self.m, self.n = data.draw(st.integers(1, 12)), data.draw(st.integers(1, 12))
    self.dtype = self.one_of(*DTYPES)
    self.rng = matrices.generator(self.m, self.n)

  def flags(self, *names):
    return {name: self.one_of(False, True) for name in names}

  def normal(self, *shape):
    return matrices.normal(self.rng, (*self.batch, *shape), self.dtype).astype(self.dtype)

  def separated(self, m, n):
    """Close to a diagonal of 2 to 1, evenly spaced."""
    diagonal = np.eye(m, n) * np.linspace(2, 1, max(m, n))[:n]
    return (diagonal + self.normal(m, n) / (8 * max(m, n) ** 1.5)).astype(self.dtype)

  def hermitian(self):
    a = self.separated(self.n, self.n)
    return a + matrices.adjoint(a)

  def reflectors(self, m, n):
    transposed, taus = np.linalg.qr(self.normal(m, n), mode="raw")
    return transposed.mT, taus


def cholesky(d):
  return partial(linalg.cholesky, **d.flags("symmetrize_input")), [d.hermitian()]


def triangular_solve(d):
  flags = d.flags("left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal")
  b = d.normal(d.m, d.n) if flags["left_side"] else d.normal(d.n, d.m)
  return partial(linalg.triangular_solve, **flags), [d.separated(d.m, d.m), b]


def lu(d):
  return linalg.lu, [d.separated(d.m, d.n)[..., d.rng.permutation(d.m), :]]


def lu_pivots_to_permutation(d):
  pivots = d.rng.integers(0, d.m + d.n, (*d.batch, d.n), dtype=np.int32)
  return partial(linalg.lu_pivots_to_permutation, permutation_size=d.m + d.n), [pivots]


def qr(d):
  return partial(linalg.qr, **d.flags("pivoting", "full_matrices")), [d.separated(d.m, d.n)]


def geqrf(d):
  return partial(jnp.linalg.qr, mode="raw"), [d.separated(d.m, d.n)]


def householder_product(d):
  a, taus = d.reflectors(max(d.m, d.n), d.n)
  return linalg.householder_product, [a, taus[..., : d.one_of(1, d.n)]]


def ormqr(d):
  flags = d.flags("left", "transpose")
  c = d.normal(d.m, 3) if flags["left"] else d.normal(3, d.m)
  return partial(linalg.ormqr, **flags), [*d.reflectors(d.m, d.n), c]


def tridiagonal_solve(d):
  bands = [d.normal(d.m) / 8, d.normal(d.m) / 8 + 2, d.normal(d.m) / 8]
  f = partial(linalg.tridiagonal_solve, **d.flags("perturb_singular"))
  return f, [*bands, d.normal(d.m, d.n)]


def tridiagonal(d):
  # A strong subdiagonal, without which the reduction is ill conditioned.
  a = d.hermitian() + (np.eye(d.n, k=1) + np.eye(d.n, k=-1)).astype(d.dtype)
  return partial(linalg.tridiagonal, **d.flags("lower")), [a]


def hessenberg(d):
  return linalg.hessenberg, [d.separated(d.n, d.n) + np.eye(d.n, k=-1, dtype=d.dtype)]


# The phases of vectors are free, and so is the order of `schur` and `eig`. These cancel them.


def squared(x):
  return (x * x.conj()).real


def eigh(d):
  flags = d.flags("lower", "symmetrize_input", "sort_eigenvalues")

  def f(a):
    v, w = linalg.eigh(a, **flags)
    return squared(v), w

  return f, [d.separated(d.n, d.n) if flags["symmetrize_input"] else d.hermitian()]


def svd(d):
  flags, k = d.flags("full_matrices", "compute_uv"), min(d.m, d.n)

  def f(a):
    if not flags["compute_uv"]:
      return linalg.svd(a, **flags)
    u, s, vh = linalg.svd(a, **flags)
    return squared(u[..., :k]), s, squared(vh[..., :k, :])

  return f, [d.separated(d.m, d.n)]


def in_order(w, *vectors):
  order = jnp.argsort(w.real)
  sums = [jnp.take_along_axis(squared(v), order[..., None, :], -1) for v in vectors]
  return jnp.take_along_axis(w, order, -1), sums


def schur(d):
  flags = d.flags("compute_schur_vectors")

  def f(a):
    t, *vectors = linalg.schur(a, **flags)
    return in_order(jnp.diagonal(t, 0, -2, -1)), [z @ t @ z.conj().mT for z in vectors]

  return f, [d.separated(d.n, d.n)]


def eig(d):
  flags = d.flags("compute_left_eigenvectors", "compute_right_eigenvectors")
  return lambda a: in_order(*linalg.eig(a, **flags)), [d.separated(d.n, d.n)]


def transform(d, f):
  return partial(f, axes=d.one_of((-1,), (-2,), (-2, -1)), norm=d.one_of(None, "ortho"))


def fft(d):
  return transform(d, d.one_of(jnp.fft.fftn, jnp.fft.ifftn)), [d.normal(d.m + 1, d.n + 1)]


def rfft(d):
  return transform(d, jnp.fft.rfftn), [d.normal(d.m + 1, d.n + 1).real]


def irfft(d):
  return transform(d, jnp.fft.irfftn), [d.normal(d.m + 1, d.n + 1)]


def matmul(d):
  a, b = d.one_of("ij", "ji"), d.one_of("jk", "kj")
  sizes = {"i": d.m + 1, "j": d.n + 1, "k": 3}
  operands = [d.normal(*map(sizes.get, axes)) for axes in (a, b)]
  return partial(jnp.einsum, f"...{a},...{b}->...ik"), operands


def is_differentiable(problem, f, d):
  """Stock JAX's rules, which are the reference, lack some forms."""
  if problem is qr and f.keywords["pivoting"]:
    return False  # Its rule fails on a batch.
  always = cholesky, triangular_solve, lu, tridiagonal_solve, eigh, fft, rfft, irfft, matmul
  return problem in always or (problem in (qr, svd) and d.m == d.n)


MAPS = {
  "batched": lambda f: f,
  "vmap": jax.vmap,
  "scan": lambda f: lambda *args: lax.map(lambda args: f(*args), args),
  "cond": lambda f: lambda *args: lax.cond(args[0].ravel()[0] == 7, f, jax.checkpoint(f), *args),
}
DERIVATIVES = {
  "jvp": lambda f: lambda *args: jax.jvp(loss_of(f), args, args),
  "grad": lambda f: lambda *args: jax.grad(loss_of(f), range(len(args)))(*args),
}


def stored_as(order, f, operands):
  """`f` and its operands with their axes in another order, which XLA turns into a layout."""
  orders = [[axis for axis in order if axis < x.ndim] for x in operands]
  stored = [np.ascontiguousarray(x.transpose(o)) for x, o in zip(operands, orders, strict=True)]
  inverses = [np.argsort(o).tolist() for o in orders]
  return lambda *args: f(*map(jnp.transpose, args, inverses)), stored


PROBLEMS = [
  *(cholesky, triangular_solve, lu, lu_pivots_to_permutation, qr, geqrf, householder_product),
  *(ormqr, tridiagonal_solve, tridiagonal, hessenberg, eigh, svd, schur, eig),
  *(fft, rfft, irfft, matmul),
]


@pytest.mark.parametrize("problem", PROBLEMS)
@hypothesis.settings(max_examples=6, derandomize=True, deadline=None)
@hypothesis.given(data=st.data(), order=st.permutations(range(4)))
def test_results_are_those_of_stock(problem, data, order):
  d = Draw(data)
  f, operands = problem(d)
  transformations = MAPS | DERIVATIVES if is_differentiable(problem, f, d) else MAPS
  name = d.one_of(*transformations)
  hypothesis.assume(problem is not matmul or name != "scan" or len(d.batch) > 1)
  f, operands = stored_as(order, transformations[name](f), operands)

  ours, stock = run_kernel(problem.__name__, f, *operands), run_stock(f, *operands)
  assert jax.tree.structure(ours) == jax.tree.structure(stock)
  # The gaps between values, and so the conditions of vectors, are of the order of the size.
  tolerance = THRESHOLD * matrices.eps(d.dtype) * max(d.m, d.n)
  if problem in (eigh, svd) and name in DERIVATIVES:
    tolerance *= d.n  # The derivative of a vector divides by the gaps once more.
  for x, expected in zip(*map(jax.tree.leaves, (ours, stock)), strict=True):
    assert (x.shape, x.dtype) == (expected.shape, expected.dtype)
    assert abs(x - expected).max(initial=0) <= tolerance * abs(expected).max(initial=1)
