"""Solutions of Riccati and Lyapunov equations in decimal arithmetic of a hundred digits.

Matrices are NumPy arrays of `Decimal`. A complex one is taken as a real one of twice the order.
"""

import decimal
import functools

import numpy as np

_CONTEXT = decimal.Context(prec=100, Emax=10**9, Emin=-(10**9))
# Added to the costs. It makes R invertible, and gives the limit where a mode costs nothing.
_NUDGE = decimal.Decimal("1e-48")


def _in_decimal(f):
  """Lets `f` take and give arrays of floating-point numbers, real or complex."""

  @functools.wraps(f)
  def converted(kind, *arrays):
    is_complex = any(map(np.iscomplexobj, arrays))
    if is_complex:
      arrays = [np.block([[x.real, -x.imag], [x.imag, x.real]]) for x in arrays]
    with decimal.localcontext(_CONTEXT):
      x = f(kind, *(np.frompyfunc(decimal.Decimal, 1, 1)(x.astype(float)) for x in arrays))
      # Two doubles fill a long one.
      high = x.astype(float)
      low = (x - np.frompyfunc(decimal.Decimal, 1, 1)(high)).astype(float)
    x, n = high.astype(np.longdouble) + low, len(x) // 2
    return x[:n, :n] + 1j * x[n:, :n] if is_complex else x

  return converted


class NoSolution(ArithmeticError):
  pass


def _solve(a, b):
  rows = np.hstack([a, b])
  for k in range(len(a)):
    pivot = k + abs(rows[k:, k]).argmax()
    if abs(rows[pivot, k]) <= abs(a).max().scaleb(-90):
      raise NoSolution
    rows[[k, pivot]] = rows[[pivot, k]]
    rows[k, k:] /= rows[k, k]
    others = np.flatnonzero((rows[:, k] != 0) & (np.arange(len(a)) != k))
    rows[others, k:] -= rows[others, k : k + 1] * rows[k, k:]
  return rows[:, len(a) :]


def _identity(a):
  return np.eye(len(a), dtype=int).astype(object) * decimal.Decimal(1)


@_in_decimal
def riccati(kind, *plant):
  """The stabilising solution, or its limit as every state's cost falls to what Q gives it."""
  return _by_doubling(kind, *plant, nudge=_NUDGE, discount=0)


@_in_decimal
def riccati_undiscounted(kind, *plant):
  """The limit as a discount vanishes. It also exists if no input reaches a free boundary mode."""
  x = _by_doubling(kind, *plant, nudge=0, discount=decimal.Decimal("1e-24"))
  if abs(x).max() > 1e16:
    raise NoSolution
  return x


def _by_doubling(kind, a, b, q, r, e, s, nudge, discount):
  identity, inverse = _identity(a), _solve(e, _identity(a))
  a, q, s = a @ inverse, inverse.T @ q @ inverse, inverse.T @ s
  a = a - discount * (a if kind == "discrete" else identity)
  if kind == "discrete":
    r = r + _NUDGE.sqrt() * _identity(r) * (abs(np.linalg.det(r.astype(float))) == 0)
  gain = _solve(r, s.T)
  a, g, h = a - b @ gain, b @ _solve(r, b.T), q - s @ gain + nudge * identity
  if kind == "continuous":  # The Cayley transform, with a shift that is no eigenvalue.
    shift = (abs(a).max() + 1) / decimal.Decimal(7).sqrt()
    shifted = a - shift * identity
    w = _solve(np.block([[shifted, -g], [-h, -shifted.T]]), _identity(np.vstack([a, a])))
    n = len(a)
    a, g, h = identity + 2 * shift * w[:n, :n], -2 * shift * w[:n, n:], -2 * shift * w[n:, :n]
  for _ in range(150):
    closed, damped = np.hsplit(_solve(identity + g @ h, np.hstack([a, g])), 2)
    a, g, h = a @ closed, g + a @ damped @ a.T, h + a.T @ h @ closed
    if max(abs(a).max(), abs(h).max()) > 1e200:
      break
    if abs(a).max() < 1e-20 and abs(h).max() < 1e45:  # Or else rounding has stabilised it.
      return h
  raise NoSolution


@_in_decimal
def riccati_residual(kind, x, a, b, q, r, e, s):
  if kind == "continuous":
    xe = x @ e
    free, coupling, weight = a.T @ xe + xe.T @ a, b.T @ xe + s.T, r
  else:
    xa = x @ a
    free, coupling, weight = a.T @ xa - e.T @ x @ e, b.T @ xa + s.T, r + b.T @ x @ b
  return free - coupling.T @ _solve(weight, coupling) + q


@_in_decimal
def lyapunov(kind, a, q):
  """By elimination on all entries at once. The real form of a complex one may be singular."""
  identity = _identity(a)
  if kind == "continuous":
    system = np.kron(a, identity) + np.kron(identity, a)
  else:
    system = np.kron(identity, identity) - np.kron(a, a)
  return _solve(system, q.reshape(-1, 1)).reshape(q.shape)


@_in_decimal
def lyapunov_residual(kind, x, a, q):
  return q - (a @ x + x @ a.T if kind == "continuous" else x - a @ x @ a.T)
