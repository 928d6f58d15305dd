"""Seeded test matrices, after those of LAPACK's own tests.

A family is a function `(kind, rng, shape, dtype)` that gives one matrix in double precision.
`mixed` stacks several kinds, so that easy and hard matrices share a pack.
"""

import zlib

import numpy as np

# One more than a pack holds would do. This also leaves several lanes in use in the last pack.
BATCH = 19

# Both sides of each change of path: panels and strips of 2 and 4, interleaving blocks of 2 to 16,
# loading one triangle from two packs' width on, and padded rows at multiples of 16.
SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 16, 17, 31, 32, 33, 48, 59)
_TALL = ((2, 1), (17, 1), (3, 2), (7, 4), (9, 6), (16, 5), (11, 8), (19, 16), (32, 7), (70, 13))
SHAPES = (*((n, n) for n in SIZES), *_TALL, *((n, m) for m, n in _TALL))

_SCALED = ("tiny", "huge")
_NONSINGULAR = ("ill-conditioned", "nearly singular", "diagonal", "graded", *_SCALED)


def generator(*key):
  """Random numbers that depend on `key` alone."""
  return np.random.default_rng(zlib.crc32(repr(key).encode()))


def eps(dtype):
  return float(np.finfo(dtype).eps)


def is_complex(dtype):
  return np.issubdtype(dtype, np.complexfloating)


def adjoint(a):
  return a.conj().swapaxes(-1, -2)


def rounded(a, dtype):
  """`a` as `dtype`, without the subnormal numbers that XLA would read as zero."""
  a = np.array(a, dtype, order="C")
  parts = a.view(np.finfo(dtype).dtype)
  parts[abs(parts) < np.finfo(dtype).tiny] = 0
  return a


def normal(rng, shape, dtype):
  """Gaussian entries in double precision, complex if `dtype` is."""
  a = rng.standard_normal(shape)
  return a + 1j * rng.standard_normal(shape) if is_complex(dtype) else a


def random(shape, dtype, seed=0):
  return rounded(normal(generator(shape, seed), shape, dtype), dtype)


def powers_of_two(shape, dtype, seed=0):
  """Exact scale factors, up to the fourth root of the range of `dtype` in both directions."""
  reach = np.finfo(dtype).maxexp // 4
  exponents = generator(shape, seed).integers(-reach, reach, shape)
  return (2.0**exponents).astype(np.finfo(dtype).dtype)


def _orthonormal(rng, m, n, dtype):
  return np.linalg.qr(normal(rng, (m, n), dtype))[0]


def _spectrum(kind, n, dtype):
  if kind == "rank-deficient":
    return 1.0 * (np.arange(n) < n // 2)
  condition = 0.1 / eps(dtype)
  return np.geomspace(1, 1 / (condition if kind == "nearly singular" else condition**0.5), n)


def _grades(n, dtype):
  return np.geomspace(1, eps(dtype), n)


def _scaled(kind, a, dtype):
  """Takes the largest entry as near to underflow or overflow as LAPACK's xLATB4 does."""
  small = 0.25 * float(np.finfo(dtype).tiny) / eps(dtype)
  return a / abs(a).max() * (small if kind == "tiny" else 1 / small)


def general(kind, rng, shape, dtype):
  m, n = shape
  a = normal(rng, shape, dtype)
  match kind:
    case "random":
      return a
    case "ill-conditioned" | "nearly singular" | "rank-deficient":
      k = min(shape)
      u, v = _orthonormal(rng, m, k, dtype), _orthonormal(rng, n, k, dtype)
      return u * _spectrum(kind, k, dtype) @ adjoint(v)
    case "graded":
      return a * _grades(n, dtype)
    case "graded rows":
      return a * _grades(m, dtype)[::-1, None]
    case "diagonal":
      return a * np.eye(m, n)
    case "triangular":
      return np.triu(a)
    case "zero columns":
      return a * ~np.isin(np.arange(n), (0, n // 2))
    case "zero":
      return np.zeros_like(a)
    case "tiny" | "huge":
      return _scaled(kind, a, dtype)
  raise ValueError(kind)


def positive_definite(kind, rng, shape, dtype):
  n = shape[0]
  g = normal(rng, shape, dtype)
  a = g @ adjoint(g) / n + np.eye(n)
  match kind:
    case "random":
      pass
    case "ill-conditioned" | "nearly singular":
      u = _orthonormal(rng, n, n, dtype)
      a = u * _spectrum(kind, n, dtype) @ adjoint(u)
    case "graded":
      a = a * np.outer(_grades(n, dtype), _grades(n, dtype))
    case "diagonal":
      a = a * np.eye(n)
    case "tiny" | "huge":
      a = _scaled(kind, a, dtype)
    case _:
      raise ValueError(kind)
  return (a + adjoint(a)) / 2


def upper_triangular(kind, rng, shape, dtype):
  # The triangle of a random matrix would have a condition number of about 2ⁿ.
  r = np.linalg.qr(general("random" if kind in _SCALED else kind, rng, shape, dtype), mode="r")
  phases = normal(rng, shape[0], dtype)
  r = r * (phases / abs(phases))
  return _scaled(kind, r, dtype) if kind in _SCALED else r


def tridiagonal(kind, rng, shape, dtype):
  """The rows dl, d and du of `tridiagonal_solve`, for a shape of (3, n)."""
  n = shape[1]
  bands = normal(rng, shape, dtype)
  match kind:
    case "random":
      pass
    case "dominant":
      bands[1] *= 1 + (abs(bands[0]) + abs(bands[2])) / abs(bands[1])
    case "zero diagonal":
      bands /= abs(bands)
      bands[1, n % 2 :] = 0  # An odd order needs one entry there to be nonsingular.
    case "second difference":
      bands[:] = [[-1], [2], [-1]]
    case "diagonal":
      bands[[0, 2]] = 0
    case "graded":
      bands *= _grades(n, dtype)
    case "tiny" | "huge":
      bands = _scaled(kind, bands, dtype)
    case _:
      raise ValueError(kind)
  bands[0, 0] = bands[2, -1] = 0
  return bands


_KINDS = {
  general: (*_NONSINGULAR, "graded rows", "triangular", "rank-deficient", "zero columns", "zero"),
  positive_definite: _NONSINGULAR,
  upper_triangular: _NONSINGULAR,
  tridiagonal: ("dominant", "zero diagonal", "second difference", "diagonal", "graded", *_SCALED),
}


def stack(family, kinds, shape, dtype):
  """One matrix of each of `kinds`."""
  rng = generator(family.__name__, shape)
  return rounded([family(kind, rng, shape, dtype) for kind in kinds], dtype)


def ordinary(family, shape, dtype, batch=BATCH):
  return stack(family, ["random"] * batch, shape, dtype)


def mixed(family, shape, dtype):
  """A batch with every kind of the family among random matrices, and the kind of each."""
  kinds = [*_KINDS[family], *["random"] * (BATCH - len(_KINDS[family]))]
  kinds = generator(shape).permutation(kinds)
  return stack(family, kinds, shape, dtype), kinds


def right_hand_sides(a, shape):
  """Random matrices, each on the scale of its matrix in `a`, so that solutions stay in range."""
  b = normal(generator(shape, "b"), (len(a), *shape), a.dtype)
  return rounded(b * abs(a).max(axis=(1, 2), keepdims=True), a.dtype)


def with_nan_where(mask, a):
  return np.where(mask, a.dtype.type(complex(np.nan, np.nan) if is_complex(a.dtype) else np.nan), a)
