"""LAPACK's test ratios: errors in units of what rounding explains, one for each matrix.

They are computed in a type with more digits and more range than the results have, so that they
add no error of their own and cannot overflow. NaN in a result gives NaN.
"""

import numpy as np

from matrices import adjoint, eps, is_complex

# LAPACK's own pass mark.
THRESHOLD = 30


def widen(a):
  real = np.float64 if np.finfo(a.dtype).bits == 32 else np.longdouble
  return a.astype(np.result_type(real, np.complex64) if is_complex(a.dtype) else real)


def norm(a):
  """The largest column sum."""
  return abs(a).sum(axis=-2).max(axis=-1)


def in_roundings(error, size, dtype):
  # LAPACK's ε is the unit roundoff. No error at all passes, even for a zero matrix.
  with np.errstate(divide="ignore", invalid="ignore"):
    return np.where(error == 0, 0, error / size / (eps(dtype) / 2)).astype(np.float64)


def product(a, left, right):
  """‖A - left right‖ / (n ε ‖A‖), where n is the longer side of A. `left` may be wide."""
  wide = widen(a)
  error = norm(wide - left.astype(wide.dtype, copy=False) @ widen(right))
  return in_roundings(error, max(a.shape[-2:]) * norm(wide), a.dtype)


def orthogonality(q):
  """‖I - Qᴴ Q‖ / (m ε)"""
  m, n = q.shape[-2:]
  return in_roundings(norm(np.eye(n) - adjoint(widen(q)) @ widen(q)), m, q.dtype)


def difference(result, exact, n):
  """‖result - exact‖ / (n ε ‖exact‖), where `exact` is already wide."""
  return in_roundings(norm(widen(result) - exact), n * norm(exact), result.dtype)


def _worst_column(residual, size, x):
  columns = in_roundings(abs(residual).sum(-2), size[..., None] * abs(widen(x)).sum(-2), x.dtype)
  return columns.max(axis=-1)


def solve(a, x, b):
  """‖b - A x‖ / (n ε ‖A‖ ‖x‖) for the worst right-hand side."""
  return _worst_column(widen(b) - widen(a) @ widen(x), a.shape[-1] * norm(widen(a)), x)


def tridiagonal_solve(dl, d, du, x, b):
  """`solve` without the factor n, as in xGTT02: a row has three terms however long it is."""
  dl, d, du, wide = widen(dl)[..., 1:], widen(d), widen(du)[..., :-1], widen(x)
  residual = widen(b) - d[..., None] * wide
  residual[..., 1:, :] -= dl[..., None] * wide[..., :-1, :]
  residual[..., :-1, :] -= du[..., None] * wide[..., 1:, :]
  column_sums = abs(d)
  column_sums[..., :-1] += abs(dl)
  column_sums[..., 1:] += abs(du)
  return _worst_column(residual, column_sums.max(axis=-1), x)


def cholesky(a, l):
  return product(a, l, adjoint(l))


def lu(a, factors, permutation):
  m, n = a.shape[-2:]
  k = min(m, n)
  l = np.tril(factors[..., :k], -1) + np.eye(m, k, dtype=a.dtype)
  return product(np.take_along_axis(a, permutation[..., None], -2), l, np.triu(factors[..., :k, :]))


def qr(a, q, r, permutation=None):
  if permutation is not None:
    a = np.take_along_axis(a, permutation[..., None, :], -1)
  return np.maximum(product(a, q, r), orthogonality(q))
