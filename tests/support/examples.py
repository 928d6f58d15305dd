"""One small call of each op, for the tests that loop over all of them."""

import dataclasses
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import linalg

from jax_features import has

N = 4


def _normal(*shape):
  return lambda rng, batch: rng.standard_normal((*batch, *shape))


def _bounded(low, high, *shape):
  return lambda rng, batch: rng.uniform(low, high, (*batch, *shape))


def _well_conditioned(rng, batch):
  """Singular values near 1, 2, ..., N, so that every factor has a tame derivative."""
  u, v = np.linalg.qr(rng.standard_normal((2, *batch, N, N))).Q
  return u * np.arange(1, N + 1) @ v


def _positive_definite(rng, batch):
  a = _well_conditioned(rng, batch)
  return a @ a.mT / N


def _separated_eigenvalues(rng, batch):
  """Not normal, with eigenvalues 1, 2, ..., N."""
  q = np.linalg.qr(rng.standard_normal((*batch, N, N))).Q
  t = np.diag(np.arange(1, N + 1)) + np.triu(rng.uniform(-0.5, 0.5, (*batch, N, N)), 1)
  return q @ t @ q.mT


def _pivots(rng, batch):
  return rng.integers(np.arange(N), N, (*batch, N), dtype=np.int32)


def _signals(rng, batch):
  return rng.standard_normal((*batch, 24)).view(np.complex128)


def _geqrf(a):
  return jax._src.lax.linalg.geqrf(a)  # It has no public name.


# The signs of vectors and the order of `schur` and `eig` are free, so these cancel them.


def _eigh(a):
  v, w = linalg.eigh(a)
  return v * v[..., :1, :], w


def _svd(a):
  u, s, vh = linalg.svd(a, full_matrices=False)
  return u * u[..., :1, :], s, vh * u[..., 0, :, None]


def _times_transpose(x, y):
  return (x[..., :, None, :] * y[..., None, :, :]).sum(-1)


def _schur(a):
  t, z = linalg.schur(a)
  values = (t * np.eye(N, dtype=t.dtype)).sum(-1)
  return jnp.sort(values), _times_transpose(z, _times_transpose(z, t))


def _eig(a):
  options = {"enable_eigvec_derivs": True} if has("enable_eigvec_derivs") else {}
  w, *sides = (x.real for x in linalg.eig(a, **options))
  return [_times_transpose(v * w[..., None, :], v) for v in sides]


@dataclasses.dataclass(frozen=True)
class Example:
  """`f` calls one primitive, and its results are unique, so that they compare with stock's."""

  f: Callable
  makers: tuple[Callable, ...]
  differentiable: bool = True

  def args(self, *batch, dtype=np.float64):
    rng = np.random.default_rng(0)
    arrays = (make(rng, batch) for make in self.makers)
    dtypes = {"f": dtype, "c": np.promote_types(dtype, np.complex64)}
    return tuple(a.astype(dtypes.get(a.dtype.kind, a.dtype)) for a in arrays)


_square, _rhs, _taus = _well_conditioned, _normal(N, 8), _bounded(0, 1, N)
_side, _diagonal = _bounded(-1, 1, N), _bounded(3, 4, N)
_solve_lower = partial(linalg.triangular_solve, left_side=True, lower=True)
_permutation = partial(linalg.lu_pivots_to_permutation, permutation_size=N)
_fft = partial(jax.lax.fft_p.bind, fft_type=jax.lax.FftType.FFT, fft_lengths=(12,))

EXAMPLES = {
  "cholesky": Example(linalg.cholesky, (_positive_definite,)),
  "triangular_solve": Example(_solve_lower, (_positive_definite, _rhs)),
  "lu": Example(linalg.lu, (_square,)),
  "lu_pivots_to_permutation": Example(_permutation, (_pivots,), differentiable=False),
  "qr": Example(partial(linalg.qr, full_matrices=False), (_square,)),
  "geqrf": Example(_geqrf, (_square,), differentiable=False),
  "householder_product": Example(linalg.householder_product, (_square, _taus), False),
  "ormqr": Example(lambda *args: linalg.ormqr(*args), (_square, _taus, _rhs), differentiable=False),
  "tridiagonal_solve": Example(linalg.tridiagonal_solve, (_side, _diagonal, _side, _rhs)),
  "eigh": Example(_eigh, (_positive_definite,)),
  "tridiagonal": Example(linalg.tridiagonal, (_positive_definite,), has("added derivatives")),
  "svd": Example(_svd, (_square,)),
  "hessenberg": Example(linalg.hessenberg, (_square,), has("added derivatives")),
  "schur": Example(_schur, (_separated_eigenvalues,), has("added derivatives")),
  "eig": Example(_eig, (_separated_eigenvalues,), has("enable_eigvec_derivs")),
  "fft": Example(_fft, (_signals,)),
}
if not has("ormqr"):
  del EXAMPLES["ormqr"]
DIFFERENTIABLE = [op for op, example in EXAMPLES.items() if example.differentiable]


def equation_of(op):
  """The op's primitive, parameters and result types, as its example has them on a batch of 3."""
  jaxpr = jax.make_jaxpr(EXAMPLES[op].f)(*EXAMPLES[op].args(3))
  (equation,) = (e for e in jaxpr.eqns if e.primitive.name == op)
  return equation


def primitive_of(op):
  """The op's example without what it does before and after the primitive."""
  equation = equation_of(op)
  return partial(equation.primitive.bind, **equation.params)


def loss_of(f):
  """A real number that depends on every inexact result of `f`."""

  def loss(*args):
    results = (x for x in jax.tree.leaves(f(*args)) if x.dtype.kind in "fc")
    return sum(jnp.sin(x.real).sum() for x in results)

  return loss


def assert_close(actual, expected):
  """Equal up to the rounding of a few steps on these well-conditioned inputs."""
  assert jax.tree.structure(actual) == jax.tree.structure(expected)
  for a, e in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
    a, e = np.asarray(a), np.asarray(e)
    assert (a.shape, a.dtype) == (e.shape, e.dtype)
    if e.dtype.kind in "fc":
      assert np.abs(a - e).max() <= 30 * N * np.finfo(e.dtype).eps * np.abs(e).max()
    else:
      np.testing.assert_array_equal(a, e)
