"""Matrices that are hard for eigenvalue and singular value iterations.

A kind is a function of a `Draw` that gives a whole batch in double precision, each matrix another
variant, so that the stress run can make millions. A family maps names to kinds.
"""

import dataclasses

import numpy as np

from matrices import adjoint, eps, generator, is_complex, normal, rounded


@dataclasses.dataclass(frozen=True)
class Draw:
  """Random parts for `count` matrices of m × n."""

  rng: np.random.Generator
  count: int
  m: int
  n: int
  dtype: type

  def normal(self, *shape):
    return normal(self.rng, (self.count, *shape), self.dtype)

  def uniform(self, low, high, *shape):
    return self.rng.uniform(low, high, (self.count, *shape))

  def integers(self, low, high, *shape):
    """Both ends are included."""
    return self.rng.integers(low, high + 1, (self.count, *shape))

  def chance(self, probability, *shape):
    return self.uniform(0, 1, *shape) < probability

  def signs(self, *shape):
    """±1, or ±i as well if the dtype is complex."""
    units = np.array([1, -1, 1j, -1j] if is_complex(self.dtype) else [1.0, -1.0])
    return units[self.integers(0, len(units) - 1, *shape)]

  def small(self, *shape):
    """From 1 down to ε², evenly in the logarithm: both sides of every test for negligibility."""
    return eps(self.dtype) ** self.uniform(0, 2, *shape)

  def orthonormal(self, m, n):
    # From a pool, since a QR for each matrix would take longer than all the rest.
    pool = np.linalg.qr(normal(self.rng, (self.count // 32 + 2, m, n), self.dtype)).Q
    return pool[self.integers(0, len(pool) - 1)]

  def eye(self, k=0):
    return np.eye(self.m, self.n, k)

  def either(self, a, b):
    return np.where(self.chance(0.5, 1, 1), a, b)

  def rotated(self, a):
    """Q A Qᴴ"""
    q = self.orthonormal(self.n, self.n)
    return q @ a @ adjoint(q)


# Spectra: k real values for each matrix.


def _repeated(draw, k):
  return draw.integers(-1, 2, k) * 1.0


def _clustered(draw, k):
  return draw.integers(1, 2, k) + draw.small(1) * draw.uniform(-1, 1, k)


def _geometric(draw, k):
  return draw.small(1) ** np.linspace(0, 1, k)


def _rank_deficient(draw, k):
  return draw.uniform(-1, 1, k) * (np.arange(k) < draw.integers(1, max(k - 1, 1), 1))


_SPECTRA = {
  "repeated": _repeated,
  "clustered": _clustered,
  "geometric": _geometric,
  "rank-deficient": _rank_deficient,
}


def _with_eigenvalues(spectrum):
  return lambda draw: draw.rotated(draw.eye() * spectrum(draw, draw.n)[:, None])


def _with_singular_values(spectrum):
  def kind(draw):
    k = min(draw.m, draw.n)
    u, v = draw.orthonormal(draw.m, k), draw.orthonormal(draw.n, k)
    return u * spectrum(draw, k)[:, None] @ adjoint(v)

  return kind


# Kinds of any shape.


def _random(draw):
  return draw.normal(draw.m, draw.n)


def _small_integers(draw):
  return draw.integers(0, 2, draw.m, draw.n) * draw.signs(draw.m, draw.n)


def _sparse(draw):
  entries = draw.either(_random(draw), _small_integers(draw))
  return entries * draw.chance(draw.uniform(0.5, 3, 1, 1) / max(draw.n, 3), draw.m, draw.n)


def _grades(draw, k):
  grades = _geometric(draw, k)
  return np.where(draw.chance(0.5, 1), grades, grades[:, ::-1])


def _graded(draw):
  grades = _grades(draw, max(draw.m, draw.n))
  return _random(draw) * grades[:, : draw.m, None] * grades[:, None, : draw.n]


def _scattered(draw):
  """Entries from all over the range, whose squares and products underflow."""
  reach = np.finfo(draw.dtype).maxexp * draw.uniform(0, 0.8, 1, 1)
  return _random(draw) * np.exp2(reach * draw.uniform(-1, 1, draw.m, draw.n))


def _glued_wilkinson(draw, order=None):
  """Copies of W⁺, whose eigenvalues come in close pairs, joined by small entries."""
  order = draw.integers(2, max(draw.n // 2, 2), 1, 1) if order is None else order
  place = np.arange(draw.n) % order
  beside = np.where(place == order - 1, draw.small(1, 1), 1)
  return draw.eye() * abs(place - (order - 1) / 2) + draw.eye(-1) * beside


def _wilkinson(draw):
  return _glued_wilkinson(draw, draw.n) + draw.eye() * draw.integers(-2, 2, 1, 1)


def _transposed(draw):
  return dataclasses.replace(draw, m=draw.n, n=draw.m)


def _toeplitz(draw):
  """Tridiagonal, with a diagonal that may be zero or may dwarf the rest."""
  beside = draw.either(draw.small(1, 1), 1)
  bands = draw.eye(-1) * draw.signs(1, 1) + draw.eye(1) * draw.integers(-1, 1, 1, 1)
  return draw.eye() * draw.integers(-2, 2, 1, 1) + beside * bands


def _band(draw):
  return abs(np.subtract.outer(np.arange(draw.m), np.arange(draw.n))) <= 1


def _permutation(draw):
  order = draw.uniform(0, 1, max(draw.m, draw.n)).argsort()[:, None, : draw.n]
  return (np.arange(draw.m)[:, None] == order) * draw.either(draw.signs(1, draw.n), 1)


def _scaled(largest):
  def kind(draw):
    a = draw.either(_random(draw), _small_integers(draw))
    size = abs(a).max(axis=(1, 2), keepdims=True)
    return a / np.where(size > 0, size, 1) * largest(np.finfo(draw.dtype), max(draw.m, draw.n))

  return kind


_COMMON = {
  "random": _random,
  "zero": lambda draw: np.zeros((draw.count, draw.m, draw.n)),
  "constant": lambda draw: draw.normal(1, 1) * np.ones((draw.m, draw.n)),
  "diagonal": lambda draw: draw.eye() * draw.either(_random(draw), _small_integers(draw)),
  "nearly diagonal": lambda draw: (
    draw.eye() * draw.integers(0, 2, 1, draw.n) + draw.small(1, 1) * _random(draw)
  ),
  "small integers": _small_integers,
  "sparse": _sparse,
  "graded": _graded,
  "graded tridiagonal": lambda draw: _graded(draw) * _band(draw),
  "scattered": _scattered,
  "scattered tridiagonal": lambda draw: _scattered(draw) * _band(draw),
  "Toeplitz": _toeplitz,
  "permutation": _permutation,
  # Any smaller, and flushing subnormal results would be more than a rounding error.
  "tiny": _scaled(lambda info, n: float(info.tiny / info.eps)),
  # Any larger, and twice the norm might overflow.
  "huge": _scaled(lambda info, n: float(info.max) / (4 * n)),
}


# Square kinds.


def _hermitian(kind):
  def mirrored(draw):
    a = kind(draw)
    below = np.tril(a, -1)
    return below + adjoint(below) + draw.eye() * a.real

  return mirrored


def _jordan(draw):
  """Jordan blocks of several orders, some with the same eigenvalue."""
  joined = draw.chance(0.8, 1, draw.n)
  values = (np.cumsum(~joined, axis=2) + draw.integers(0, 2, 1, 1)) % 3 - 1
  return draw.eye() * values + draw.eye(1) * joined


def _perturbed_jordan(draw):
  a = _jordan(draw) + draw.small(1, 1) * draw.signs(1, 1) * draw.eye(1 - draw.n)
  return draw.either(a, a.mT)


def _cyclic_shift(draw):
  """Its eigenvalues have one modulus, and ordinary shifts leave it as it is."""
  a = draw.eye(-1) + draw.eye(draw.n - 1) * draw.signs(1, 1)
  return draw.either(a, a.mT) + draw.eye() * draw.integers(0, 1, 1, 1)


def _companion(draw):
  coefficients = draw.either(draw.normal(1, draw.n), draw.integers(-2, 2, 1, draw.n))
  a = draw.eye(-1) + (np.arange(draw.n) == 0)[:, None] * coefficients
  return draw.either(a, a.mT)


def _skew(kind):
  def skew(draw):
    below = np.tril(kind(draw), -1)
    return below - adjoint(below)

  return skew


def _coupled_swaps(draw):
  """Blocks [0 1; ±1 0] that small entries join, which stall double shifts (Day, 1996)."""
  within = np.arange(draw.n) % 2 == 0
  below = draw.eye(-1) * np.where(within, 1, draw.small(1, 1))
  return below + below.mT * np.where(within[:, None], draw.signs(1, 1), draw.signs(1, 1))


def _badly_balanced(draw):
  d = _grades(draw, draw.n)
  return _random(draw) * d[:, :, None] / d[:, None, :]


def _permuted_triangular(draw):
  rank = draw.uniform(0, 1, draw.n)
  return _random(draw) * (rank[:, :, None] <= rank[:, None, :])


_SELF_ADJOINT = {
  **{name: _with_eigenvalues(spectrum) for name, spectrum in _SPECTRA.items()},
  "Wilkinson": _hermitian(_wilkinson),
  "glued Wilkinson": _hermitian(_glued_wilkinson),
}

HERMITIAN = {name: _hermitian(kind) for name, kind in (_COMMON | _SELF_ADJOINT).items()}

RECTANGULAR = {
  **_COMMON,
  **{name: _with_singular_values(spectrum) for name, spectrum in _SPECTRA.items()},
  "Wilkinson": lambda draw: _wilkinson(_transposed(draw)).mT,
  "glued Wilkinson": lambda draw: _glued_wilkinson(_transposed(draw)).mT,
  "graded rows": lambda draw: _random(draw) * _grades(draw, draw.m)[:, :, None],
  "graded columns": lambda draw: _random(draw) * _grades(draw, draw.n)[:, None, :],
  "bidiagonal with zeros": lambda draw: _small_integers(draw) * (draw.eye() + draw.eye(1)),
  "scattered bidiagonal": lambda draw: _scattered(draw) * (draw.eye() + draw.eye(1)),
}

SQUARE = {
  **_COMMON,
  **_SELF_ADJOINT,
  "Jordan": lambda draw: draw.either(_jordan(draw), _jordan(draw).mT),
  "rotated Jordan": lambda draw: draw.rotated(_jordan(draw)),
  "perturbed Jordan": _perturbed_jordan,
  "cyclic shift": _cyclic_shift,
  "companion": _companion,
  "skew-symmetric": _skew(lambda draw: draw.either(_random(draw), _small_integers(draw))),
  "skew tridiagonal": _skew(lambda draw: draw.either(_random(draw), 1) * _band(draw)),
  "unitary": lambda draw: draw.rotated(draw.orthonormal(draw.n, draw.n)),
  "coupled swaps": _coupled_swaps,
  "badly balanced": _badly_balanced,
  "permuted triangular": _permuted_triangular,
}

# Balancing these can spoil the eigenvectors of `eig`, in LAPACK too (Watkins, "A case where
# balancing is harmful", 2006).
HARMED_BY_BALANCING = ("scattered", "scattered tridiagonal")


def of_kind(family, kind, shape, dtype, count):
  return rounded(family[kind](Draw(generator(kind, shape), count, *shape, dtype)), dtype)


def mixed(family, shape, dtype, each=3, rng=None):
  """A shuffled batch with `each` matrices of every kind, and the kind of each."""
  draw = Draw(rng or generator(shape), each, *shape, dtype)
  a = np.concatenate([rounded(kind(draw), dtype) for kind in family.values()])
  order = draw.rng.permutation(len(a))
  return a[order], np.array(list(family))[order // each]
