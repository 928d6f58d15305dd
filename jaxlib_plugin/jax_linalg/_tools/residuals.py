"""How wrong a result is, by measures that do not depend on signs or order.

Each op's function takes its operands and then its results, all with one batch axis and in double
precision, and returns the largest relative error in the batch. A NaN anywhere gives NaN.
"""

import numpy as np
from numpy import ndarray as Array


def adjoint(a: Array) -> Array:
  return a.conj().swapaxes(-1, -2)


def distance(actual: Array, expected: Array) -> float:
  if actual.shape != expected.shape:
    return np.inf
  error, size = (
    np.linalg.norm(x.reshape(len(x), -1), axis=1) for x in (actual - expected, expected)
  )
  return np.max(error / size)


def _worst(*errors: float) -> float:
  return np.max(errors)  # Python's `max` would drop a NaN.


def _identity(batch: int, m: int, n: int) -> Array:
  return np.tile(np.eye(m, n), (batch, 1, 1))


def _orthonormality(q: Array) -> float:
  batch, _, n = q.shape
  return distance(adjoint(q) @ q, _identity(batch, n, n))


def _similarity(a: Array, q: Array, t: Array) -> float:
  """Of A = Q T Qᴴ with unitary Q."""
  return _worst(distance(q @ t @ adjoint(q), a), _orthonormality(q))


def _reflector_product(vectors: Array, taus: Array, offset: int = 0) -> Array:
  """The product of all I - τ v vᴴ, where v has an implicit one `offset` below the diagonal."""
  batch, m, n = vectors.shape
  vectors = np.tril(vectors, -1 - offset) + np.eye(m, n, -offset)
  q = _identity(batch, m, m)
  for k in range(taus.shape[1]):
    v = vectors[:, :, k, None]
    q = q - taus[:, k, None, None] * (q @ v) @ adjoint(v)
  return q


def _banded(lower: Array, main: Array, upper: Array) -> Array:
  i = np.arange(main.shape[1])
  a = main[:, None] * np.eye(len(i))
  a[:, i[1:], i[:-1]] = lower
  a[:, i[:-1], i[1:]] = upper
  return a


def cholesky(a: Array, l: Array) -> float:
  return distance(l, np.linalg.cholesky(a))


def solve(a: Array, b: Array, x: Array) -> float:
  return distance(x, np.linalg.solve(a, b))


def inv(a: Array, inverse: Array) -> float:
  return distance(inverse, np.linalg.inv(a))


def tridiagonal_solve(dl: Array, d: Array, du: Array, b: Array, x: Array) -> float:
  dl, d, du = dl[..., None], d[..., None], du[..., None]
  return distance(dl * np.roll(x, 1, axis=1) + d * x + du * np.roll(x, -1, axis=1), b)


def solve_banded(ab: Array, b: Array, x: Array) -> float:
  """With as many diagonals below the main one as above it."""
  return distance(_band_times(ab, x), b)


def solveh_banded(ab: Array, b: Array, x: Array) -> float:
  """Of the upper triangle."""
  width = ab.shape[1] - 1
  lower = [np.roll(ab[:, width - k], -k, axis=1).conj() for k in range(1, width + 1)]
  return solve_banded(np.concatenate([ab, np.stack(lower, axis=1)], axis=1), b, x)


def solve_block_tridiagonal(dl: Array, d: Array, du: Array, b: Array, x: Array) -> float:
  product = d @ x
  product[:, 1:] += dl @ x[:, :-1]
  product[:, :-1] += du @ x[:, 1:]
  return distance(*(y.reshape(len(y), -1, y.shape[-1]) for y in (product, b)))


def _band_times(ab: Array, x: Array) -> Array:
  batch, count, n = ab.shape
  product = np.zeros((batch, n + count - 1, x.shape[2]), x.dtype)
  for p in range(count):
    product[:, p : p + n] += ab[:, p, :, None] * x
  return product[:, count // 2 :][:, :n]


def cholesky_update(r: Array, w: Array, new: Array) -> float:
  return distance(adjoint(new) @ new, adjoint(r) @ r + w[:, :, None] * w[:, None].conj())


def permutation(pivots: Array, order: Array) -> float:
  batch, n = order.shape
  expected, each = np.tile(np.arange(n), (batch, 1)), np.arange(batch)
  for k, pivot in enumerate(pivots.T):
    expected[each, k], expected[each, pivot] = expected[each, pivot], expected[each, k]
  return 0.0 if np.array_equal(order, expected) else np.inf


def lu(a: Array, factors: Array, pivots: Array, order: Array) -> float:
  _, m, n = a.shape
  k = min(m, n)
  l, u = np.tril(factors[:, :, :k], -1) + np.eye(m, k), np.triu(factors[:, :k])
  permuted = np.take_along_axis(a, order[..., None], axis=1)
  return _worst(distance(l @ u, permuted), permutation(pivots, order))


def qr(a: Array, q: Array, r: Array) -> float:
  return _worst(distance(q @ np.triu(r), a), distance(q @ r, a), _orthonormality(q))


def geqrf(a: Array, factors: Array, taus: Array) -> float:
  return qr(a, _reflector_product(factors, taus), np.triu(factors))


def householder_product(vectors: Array, taus: Array, q: Array) -> float:
  return distance(q, _reflector_product(vectors, taus)[:, :, : vectors.shape[2]])


def ormqr(vectors: Array, taus: Array, c: Array, product: Array) -> float:
  return distance(product, _reflector_product(vectors, taus) @ c)


def eigvalsh(a: Array, w: Array) -> float:
  return distance(w, np.linalg.eigvalsh(a))


def eigh(a: Array, w: Array, v: Array) -> float:
  return _worst(eigvalsh(a, w), distance(v * w[:, None], a @ v), _orthonormality(v))


def svd(a: Array, u: Array, s: Array, vh: Array) -> float:
  k = s.shape[1]
  return _worst(
    distance(s, np.linalg.svd(a, compute_uv=False)),
    distance(u[:, :, :k] * s[:, None] @ vh[:, :k], a),
    _orthonormality(u),
    _orthonormality(adjoint(vh)),
  )


def tridiagonal(a: Array, vectors: Array, d: Array, e: Array, taus: Array) -> float:
  return _similarity(a, _reflector_product(vectors, taus, offset=1), _banded(e, d, e))


def hessenberg(a: Array, factors: Array, taus: Array) -> float:
  return _similarity(a, _reflector_product(factors, taus, offset=1), np.triu(factors, -1))


def schur(a: Array, t: Array, q: Array) -> float:
  # Only real matrices have 2×2 blocks on the diagonal, and these do not overlap.
  below = np.diagonal(t, -1, axis1=1, axis2=2) != 0
  misplaced = below if np.iscomplexobj(a) else below[:, 1:] & below[:, :-1]
  return np.inf if misplaced.any() else _similarity(a, q, np.triu(t, -1))


def eig(a: Array, w: Array, v: Array) -> float:
  size = np.linalg.norm(a, axis=(1, 2))
  return _worst(
    np.max(np.linalg.norm(a @ v - v * w[:, None], axis=1) / size[:, None]),
    np.max(abs(np.linalg.norm(v, axis=1) - 1)),
    # The trace shows a pair that was returned in place of another.
    np.max(abs(w.sum(axis=1) - np.trace(a, axis1=1, axis2=2)) / size),
  )


def eigvals(a: Array, w: Array) -> float:
  """How far each value is from making A - λ I singular, and their sum from the trace."""
  shifted = a[:, None] - w[:, :, None, None] * np.eye(a.shape[1])
  if not np.isfinite(shifted).all():
    return np.nan
  size = np.linalg.norm(a, axis=(1, 2))
  return _worst(
    np.max(np.linalg.svd(shifted, compute_uv=False)[..., -1] / size[:, None]),
    np.max(abs(w.sum(axis=1) - np.trace(a, axis1=1, axis2=2)) / size),
  )


def slogdet(a: Array, sign: Array, logarithm: Array) -> float:
  true_sign, true_logarithm = np.linalg.slogdet(a)
  relative = abs(logarithm - true_logarithm) / np.maximum(abs(true_logarithm), 1)
  return _worst(distance(sign, true_sign), np.max(relative))


def expm(a: Array, exponential: Array) -> float:
  """For Hermitian A."""
  w, v = np.linalg.eigh(a)
  return distance(exponential, v * np.exp(w)[:, None] @ adjoint(v))


def polar(a: Array, u: Array, p: Array) -> float:
  _, s, vh = np.linalg.svd(a, full_matrices=False)
  return _worst(distance(u @ p, a), _orthonormality(u), distance(p, adjoint(vh) * s[:, None] @ vh))
