"""References in extended precision, by methods that keep small results accurate."""

import itertools

import numpy as np


def widen(a):
  return a.astype(np.clongdouble if np.iscomplexobj(a) else np.longdouble)


def _rotate_columns(a, p, q, app, aqq, apq):
  """Applies the rotation that makes [[app, apq], [conj(apq), aqq]] diagonal, for each matrix."""
  size, gap = abs(apq), (aqq - app).real / 2
  is_needed = size > np.sqrt(np.finfo(size.dtype).tiny)
  tangent = is_needed * size / np.where(is_needed, gap + np.copysign(np.hypot(gap, size), gap), 1)
  c = (1 / np.hypot(1, tangent))[:, None]
  s = c * (tangent * apq / np.where(is_needed, size, 1))[:, None]
  x, y = a[:, :, p].copy(), a[:, :, q].copy()
  a[:, :, p], a[:, :, q] = c * x - s.conj() * y, s * x + c * y


def _sweeps(n):
  return 9 * list(itertools.combinations(range(n), 2))


def eigvalsh(a):
  """By Jacobi's method (Demmel and Veselić, 1992)."""
  a = widen(a)
  for p, q in _sweeps(a.shape[-1]):
    app, aqq, apq = a[:, p, p].copy(), a[:, q, q].copy(), a[:, p, q].copy()
    _rotate_columns(a, p, q, app, aqq, apq)
    _rotate_columns(a.swapaxes(1, 2), p, q, app, aqq, apq.conj())
    a[:, p, q] = a[:, q, p] = 0
  return np.sort(a.diagonal(axis1=1, axis2=2).real)


def svdvals(a):
  """By the one-sided Jacobi method."""
  a = widen(a if a.shape[1] >= a.shape[2] else a.swapaxes(1, 2))
  for p, q in _sweeps(a.shape[-1]):
    products = [(a[:, :, i].conj() * a[:, :, j]).sum(1) for i, j in [(p, p), (q, q), (p, q)]]
    _rotate_columns(a, p, q, *products)
  return np.sort(np.sqrt((abs(a) ** 2).sum(1)))[:, ::-1]


def eigvals(a):
  """LAPACK's, improved by a two-sided Rayleigh quotient. For matrices that are well scaled."""
  right = np.linalg.eig(a.astype(np.complex128)).eigenvectors
  left, right = widen(np.linalg.inv(right)), widen(right)
  return np.einsum("bij,bjk,bki->bi", left, widen(a), right) / np.einsum("bij,bji->bi", left, right)


def expm(a):
  """Taylor's series and squaring, on exp(A) - I for as long as that is the smaller of the two."""
  a, identity = widen(a), np.eye(a.shape[-1])
  squarings = max(int(np.log2(abs(a).sum(-1).max())), 0) + 4
  a = a / np.longdouble(2) ** squarings
  x = a / 14
  for k in range(13, 0, -1):
    x = a @ (identity + x) / k
  offset = np.ones_like(x) * identity
  for _ in range(squarings):
    dropped = offset * (x.real < -0.5)
    x, offset = x + dropped, offset - dropped
    x = x @ x + offset @ x + x @ offset
  return x + offset
