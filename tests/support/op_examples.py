"""The catalogue's sample call of each of JAX's ops, made fit to be compared with stock JAX."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import linalg

from jax_features import has
from jax_linalg import _jax
from jax_linalg._tools.cases import CASES
from jax_linalg._tools.inputs import Inputs
from jax_linalg.ops import OPS

N = 4


class _TameInputs(Inputs):
  """Real matrices with well-separated spectra, so that every factor has a tame derivative."""

  def _orthogonal(self):
    return np.linalg.qr(self._rng.standard_normal((self.batch, N, N))).Q

  def rectangular(self):
    """Singular values 1, 2, ..., N."""
    return self._orthogonal() * np.arange(1, N + 1) @ self._orthogonal()

  def square(self):
    """Not normal, with eigenvalues 1, 2, ..., N."""
    q = self._orthogonal()
    return q @ (np.diag(np.arange(1, N + 1)) + np.triu(self._uniform(N, N), 1)) @ q.mT

  def hermitian(self):
    a = self.rectangular()
    return a @ a.mT / N

  positive_definite = hermitian

  def signals(self):
    return self._uniform(24).view(np.complex128)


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
  """`f` calls one op, and its results are unique, so that they compare with stock's."""

  f: Callable
  operands: Callable
  differentiable: bool = True

  def args(self, *batch, dtype=np.float64):
    flat = self.operands(_TameInputs(np.float64, math.prod(batch), N, rhs=8))
    arrays = (a.reshape(batch + a.shape[1:]) for a in flat)
    dtypes = {"f": dtype, "c": np.promote_types(dtype, np.complex64)}
    return tuple(a.astype(dtypes.get(a.dtype.kind, a.dtype), order="C") for a in arrays)


_MADE_UNIQUE = {"eigh": _eigh, "svd": _svd, "schur": _schur, "eig": _eig}
_HAS_DERIVATIVE = {
  **dict.fromkeys(("lu_pivots_to_permutation", "geqrf", "householder_product", "ormqr"), False),
  **dict.fromkeys(("tridiagonal", "hessenberg", "schur"), has("added derivatives")),
  "eig": has("enable_eigvec_derivs"),
}

# Products and the plugin's own functions, whose primitives have other names, have their own tests.
EXAMPLES = {
  name: Example(
    _MADE_UNIQUE.get(name, CASES[name].call), CASES[name].operands, _HAS_DERIVATIVE.get(name, True)
  )
  for name, op in OPS.items()
  if op.primitive_name is None and (name != "ormqr" or has("ormqr"))
}
DIFFERENTIABLE = [op for op, example in EXAMPLES.items() if example.differentiable]


def equation_of(op):
  """The op's primitive, parameters and result types, as its example has them on a batch of 3."""
  jaxpr = jax.make_jaxpr(EXAMPLES[op].f)(*EXAMPLES[op].args(3))
  (equation,) = (e for e in _equations(jaxpr.jaxpr) if e.primitive.name == op)
  return equation


def _equations(jaxpr):
  for equation in jaxpr.eqns:
    yield equation
    for inner in _jax.lowered_subjaxprs(equation):
      yield from _equations(inner)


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
