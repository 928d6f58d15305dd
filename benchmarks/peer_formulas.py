"""One step of each program that the peers run, in scalars, so that each peer can use its own type.

They are written as one would for speed: without products by known zeros, with fused multiply-adds,
and with one reciprocal for many divisions. `uses_symmetry` goes further, and changes the algorithm.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

Scalar = Any
Vector = Sequence[Scalar]
Matrix = Sequence[Vector]


@dataclasses.dataclass(frozen=True)
class Arithmetic:
  """What the formulas need of a scalar type, besides its operators."""

  fma: Callable[[Scalar, Scalar, Scalar], Scalar]
  rsqrt: Callable[[Scalar], Scalar]
  log: Callable[[Scalar], Scalar]

  def dot(self, x: Vector, y: Vector, plus: Scalar = None) -> Scalar:
    total = plus
    for a, b in zip(x, y, strict=True):
      total = a * b if total is None else self.fma(a, b, total)
    return total

  def times(self, a: Matrix, x: Vector) -> list[Scalar]:
    return [self.dot(row, x) for row in a]

  def product(self, a: Matrix, b: Matrix) -> list[list[Scalar]]:
    return [self.times(_transposed(b), row) for row in a]

  def moved(self, x: Vector, scale: Scalar, direction: Vector) -> list[Scalar]:
    return [self.fma(scale, d, start) for start, d in zip(x, direction, strict=True)]


# From the state, the example's constants and the step's inputs, to the next state.
Step = Callable[[Arithmetic, Vector, Vector, Vector], list[Scalar]]


def _transposed(a: Matrix) -> list[Vector]:
  return list(zip(*a, strict=True))


def _rows(entries: Vector, length: int) -> list[Vector]:
  return [entries[start : start + length] for start in range(0, len(entries), length)]


def _inverse_factor(ops: Arithmetic, s: Matrix) -> list[list[Scalar]]:
  """The rows of the Cholesky factor up to its diagonal, which holds reciprocals."""
  factor: list[list[Scalar]] = []
  for i in range(len(s)):
    row: list[Scalar] = []
    for j in range(i):
      row.append(ops.dot([-x for x in row], factor[j][:j], plus=s[i][j]) * factor[j][j])
    factor.append([*row, ops.rsqrt(ops.dot([-x for x in row], row, plus=s[i][i]))])
  return factor


def _solve_lower(ops: Arithmetic, factor: Matrix, b: Vector) -> list[Scalar]:
  x: list[Scalar] = []
  for i, row in enumerate(factor):
    x.append(ops.dot([-entry for entry in row[:i]], x, plus=b[i]) * row[i])
  return x


def _solve_upper(ops: Arithmetic, factor: Matrix, b: Vector) -> list[Scalar]:
  x: list[Scalar] = []
  for i in reversed(range(len(factor))):
    x.insert(0, ops.dot([-row[i] for row in factor[i + 1 :]], x, plus=b[i]) * factor[i][i])
  return x


@dataclasses.dataclass(frozen=True)
class Kalman:
  """A step of a Kalman filter.

  The state is a score, the mean and the covariance. The constants are F, H, and the diagonals of Q
  and R. The score adds up the log-likelihood, or else the squares of the residuals.
  """

  order: int
  scores_likelihood: bool
  uses_symmetry: bool

  def places(self, n: int) -> list[tuple[int, int]]:
    """The entries of a symmetric matrix that are computed and kept."""
    return [(i, j) for i in range(n) for j in range(i + 1 if self.uses_symmetry else n)]

  def _symmetric(self, n: int, entries: Vector) -> Matrix:
    kept = dict(zip(self.places(n), entries, strict=True))
    return [[kept[i, j] if (i, j) in kept else kept[j, i] for j in range(n)] for i in range(n)]

  def _plus_diagonal(self, ops: Arithmetic, a: Matrix, b: Matrix, diagonal: Vector) -> Matrix:
    """a bᵀ + diag(diagonal), which is symmetric."""
    places = self.places(len(a))
    entries = [ops.dot(a[i], b[j], plus=diagonal[i] if i == j else None) for i, j in places]
    return self._symmetric(len(a), entries)

  def __call__(self, ops: Arithmetic, state: Vector, constants: Vector, y: Vector) -> list[Scalar]:
    n, m = self.order, len(y)
    score, mean, cov = state[0], state[1 : n + 1], self._symmetric(n, state[n + 1 :])
    *rows, q = _rows(constants[:-m], n)
    f, h, r = rows[:n], rows[n:], constants[-m:]

    mean, cov = ops.times(f, mean), self._plus_diagonal(ops, ops.product(f, cov), f, q)
    residual = [seen - expected for seen, expected in zip(y, ops.times(h, mean), strict=True)]
    h_cov = ops.product(h, cov)
    s = self._plus_diagonal(ops, h_cov, h, r)
    factor = _inverse_factor(ops, s)
    gain = [_solve_upper(ops, factor, _solve_lower(ops, factor, b)) for b in _transposed(h_cov)]
    mean = [ops.dot(row, residual, plus=x) for row, x in zip(gain, mean, strict=True)]
    minus_gain_s = [[-x for x in row] for row in ops.product(gain, s)]
    new_cov = [ops.dot(minus_gain_s[i], gain[j], plus=cov[i][j]) for i, j in self.places(n)]

    if not self.scores_likelihood:
      return [ops.dot(residual, residual, plus=score), *mean, *new_cov]
    z, inverse_determinant = _solve_lower(ops, factor, residual), factor[0][0]
    for row in factor[1:]:
      inverse_determinant = inverse_determinant * row[-1]
    return [ops.fma(-0.5, ops.dot(z, z), score + ops.log(inverse_determinant)), *mean, *new_cov]


@dataclasses.dataclass(frozen=True)
class Leapfrog:
  """The state is the bodies' positions and then their velocities."""

  uses_symmetry: bool

  def __call__(self, ops: Arithmetic, state: Vector, _: Vector, __: Vector) -> list[Scalar]:
    positions, velocities = _rows(state, len(state) // 2)
    x = _rows(ops.moved(positions, 0.005, velocities), 3)
    v = _rows(velocities, 3)
    pairs = itertools.combinations if self.uses_symmetry else itertools.permutations
    for i, j in pairs(range(len(x)), 2):
      offset = [there - here for here, there in zip(x[i], x[j], strict=True)]
      closeness = ops.rsqrt(ops.dot(offset, offset, plus=0.1))
      pull = (0.01 * closeness) * (closeness * closeness)
      v[i] = ops.moved(v[i], pull, offset)
      if self.uses_symmetry:
        v[j] = ops.moved(v[j], -pull, offset)
    positions, velocities = list(itertools.chain(*x)), list(itertools.chain(*v))
    return [*ops.moved(positions, 0.005, velocities), *velocities]


def _quadrotor_rates(ops: Arithmetic, state: Vector, control: Vector) -> list[Scalar]:
  attitude, velocity, (p, q, r) = state[3:7], state[7:10], state[10:]
  w, x, y, z = attitude
  half_rates = 0.5 * p, 0.5 * q, 0.5 * r
  turning = ops.times([(-x, -y, -z), (w, -z, y), (z, w, -x), (-y, x, w)], half_rates)
  # Thrust is along the third column of the rotation matrix.
  scale = 2.0 * (9.81 + control[0]) / ops.dot(attitude, attitude)
  acceleration = [
    scale * ops.dot((x, w), (z, y)),
    scale * ops.dot((y, -w), (z, x)),
    ops.fma(-scale, ops.dot((x, y), (x, y)), control[0]),
  ]
  # Euler's equations, for the inertia diag(0.02, 0.02, 0.04).
  spin = [ops.fma(-q, r, control[1]), ops.fma(p, r, control[2]), 0.5 * control[3]]
  return [*velocity, *turning, *acceleration, *spin]


def quadrotor(ops: Arithmetic, state: Vector, _: Vector, control: Vector) -> list[Scalar]:
  """The state is the cost so far, and then the quadrotor's."""
  dt, cost, x = 0.02, state[0], state[1:]
  k1 = _quadrotor_rates(ops, x, control)
  k2 = _quadrotor_rates(ops, ops.moved(x, dt / 2, k1), control)
  k3 = _quadrotor_rates(ops, ops.moved(x, dt / 2, k2), control)
  k4 = _quadrotor_rates(ops, ops.moved(x, dt, k3), control)
  for weight, slope in (dt / 6, k1), (dt / 3, k2), (dt / 3, k3), (dt / 6, k4):
    x = ops.moved(x, weight, slope)
  miss = [coordinate - 1.0 for coordinate in x[:3]]
  return [ops.fma(0.01, ops.dot(control, control), ops.dot(miss, miss, plus=cost)), *x]
