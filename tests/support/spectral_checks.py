"""LAPACK's test ratios and conventions for the spectral ops, for each matrix of a batch.

Each check takes the input and the results as `jax.lax.linalg` returns them. LAPACK's eigenvalue
tests count in units in the last place (ulp), which are twice the ε of `ratios`.
"""

import dataclasses

import numpy as np

import ratios
from matrices import adjoint, eps, is_complex
from ratios import widen


@dataclasses.dataclass(frozen=True)
class Verdict:
  """The worst of an op's ratios, and for each of its conventions, which matrices keep it."""

  ratio: np.ndarray
  conventions: dict[str, np.ndarray]

  def passed(self):
    return np.all([self.ratio < ratios.THRESHOLD, *self.conventions.values()], axis=0)

  def broken(self, where=slice(None)):
    return [name for name, kept in self.conventions.items() if not kept[where].all()]

  def checked_ratio(self):
    assert not self.broken(), {
      name: np.flatnonzero(~kept) for name, kept in self.conventions.items()
    }
    return self.ratio


def _in_ulps(*measured):
  return np.max(measured, axis=0) / 2


def _diagonal(a, k=0):
  return a.diagonal(k, axis1=1, axis2=2)


def _similarity(a, q, q_times_form):
  """‖A - Q F Qᴴ‖ / (n ulp ‖A‖) and ‖I - Qᴴ Q‖ / (n ulp), as in xHET21 and xHST01."""
  return _in_ulps(ratios.product(a, q_times_form, adjoint(q)), ratios.orthogonality(q))


def _q_of(reflectors, taus):
  """H₀ H₁ …, where column k holds Hₖ = I - τₖ v vᴴ below the subdiagonal."""
  n = reflectors.shape[-1]
  v = widen(np.tril(reflectors, -2)) + np.eye(n, k=-1)
  q = np.tile(np.eye(n, dtype=v.dtype), (len(v), 1, 1))
  for k in reversed(range(n - 1)):
    column, rest = v[:, k + 1 :, k, None], q[:, k + 1 :, k + 1 :]
    rest -= taus[:, k, None, None] * column * (adjoint(column) @ rest)
  return q.astype(reflectors.dtype)


def eigh(a, results):
  v, w = results
  ascending = (w[:, :-1] <= w[:, 1:]).all(axis=1)
  return Verdict(_similarity(a, v, widen(v) * w[:, None]), {"values ascend": ascending})


def tridiagonal(a, results, lower=True):
  # The upper form is the lower one with every index reversed.
  a, packed, d, e, taus = (x if lower else np.flip(x, range(1, x.ndim)) for x in (a, *results))
  n = a.shape[-1]
  t = np.zeros((len(a), n, n), d.dtype)
  i = np.arange(n)
  t[:, i, i], t[:, i[1:], i[:-1]], t[:, i[:-1], i[1:]] = d, e, e
  q = _q_of(packed, taus)
  repeated = (_diagonal(packed) == d).all(axis=1) & (_diagonal(packed, -1) == e).all(axis=1)
  return Verdict(_similarity(a, q, widen(q) @ t), {"the matrix holds d and e": repeated})


def svd(a, results):
  u, s, vh = results
  k = s.shape[1]
  ratio = _in_ulps(
    ratios.product(a, widen(u[:, :, :k]) * s[:, None], vh[:, :k]),
    ratios.orthogonality(u),
    ratios.orthogonality(adjoint(vh)),
  )
  conventions = {
    "values descend": (s[:, :-1] >= s[:, 1:]).all(axis=1),
    "values are not negative": (s >= 0).all(axis=1),
  }
  return Verdict(ratio, conventions)


def hessenberg(a, results):
  packed, taus = results
  q = _q_of(packed, taus)
  real = ~_diagonal(packed, -1).imag.any(axis=1)
  ratio = _similarity(a, q, widen(q) @ np.triu(packed, -1))
  return Verdict(ratio, {"the subdiagonal is real": real})


def schur(a, results):
  t, z = results
  conventions = {"T is triangular": ~np.tril(t, -1 if is_complex(a.dtype) else -2).any(axis=(1, 2))}
  if not is_complex(a.dtype):
    d, above, below = _diagonal(t), _diagonal(t, 1), _diagonal(t, -1)
    block = below != 0
    standard = (d[:, :-1] == d[:, 1:]) & (np.sign(above) == -np.sign(below))
    conventions["blocks are 2 × 2"] = ~(block[:, :-1] & block[:, 1:]).any(axis=1)
    conventions["blocks are standardised"] = (standard | ~block).all(axis=1)
  return Verdict(_similarity(a, z, widen(z) @ t), conventions)


def _eigenvector_residual(a, w, v):
  """‖A V - V Λ‖ / (n ulp ‖A‖), as in xDRVEV."""
  wide_a, wide_v = widen(a), widen(v)
  error = ratios.norm(wide_a @ wide_v - wide_v * w[:, None])
  return _in_ulps(ratios.in_roundings(error, a.shape[-1] * ratios.norm(wide_a), a.dtype))


def _is_normalised(v):
  """Whether each column has unit length, and a real entry that is its largest."""
  squares, slack = widen(v.real) ** 2 + widen(v.imag) ** 2, ratios.THRESHOLD * eps(v.dtype)
  # Of entries that are equally large but for rounding, any may be the real one.
  largest_real = np.where(v.imag == 0, squares, 0).max(axis=1)
  is_turned = largest_real >= (1 - slack) * squares.max(axis=1)
  return (is_turned & (abs(squares.sum(axis=1) - 1) < slack)).all(axis=1)


def _in_conjugate_pairs(w, x):
  """Whether the columns of `x` are real for real values, and conjugate for a pair of them."""
  first, second = w.imag > 0, w.imag < 0
  adjacent = (first == np.roll(second, -1, axis=1)).all(axis=1) & ~second[:, 0]
  conjugate = (x == np.roll(x, -1, axis=2).conj()).all(axis=1)
  real = ~x.imag.any(axis=1)
  return adjacent & np.where(first, conjugate, second | real).all(axis=1)


def _eig_conventions(a, w, left, right):
  conventions = {"vectors are normalised": _is_normalised(left) & _is_normalised(right)}
  if not is_complex(a.dtype):
    columns = np.concatenate([w[:, None], left, right], axis=1)
    conventions["pairs are conjugate"] = _in_conjugate_pairs(w, columns)
  return conventions


def eig(a, results):
  w, left, right = results
  sides = _eigenvector_residual(adjoint(a), w.conj(), left), _eigenvector_residual(a, w, right)
  return Verdict(np.maximum(*sides), _eig_conventions(a, *results))


def eig_but_for_residuals(a, results):
  """What holds even if balancing is harmful. The ratio is min ‖(A - λ I) x‖ / (n ulp ‖A‖ ‖x‖)."""
  n, w = a.shape[-1], results[0]
  size = ratios.norm(widen(a))
  shifted = widen(a)[:, None] - w[:, :, None, None] * np.eye(n)
  shifted = (shifted / np.where(size > 0, size, 1)[:, None, None, None]).astype(np.complex128)
  finite = np.isfinite(shifted).all(axis=(1, 2, 3))
  distance = np.full(len(a), np.nan)
  distance[finite] = np.linalg.svd(shifted[finite], compute_uv=False)[..., -1].max(axis=1)
  return Verdict(distance / (n * eps(a.dtype)), _eig_conventions(a, *results))
