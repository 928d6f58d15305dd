"""Judges a solution of a Riccati or Lyapunov equation, against SciPy's and the exact one."""

import contextlib
import enum
import functools
import warnings

import numpy as np
import scipy.linalg

import exact_equations


class Verdict(enum.Enum):
  RIGHT = "right"
  RIGHTLY_NAN = "rightly NaN"  # There is no solution, or SciPy has no digit of it either.
  NEEDLESSLY_NAN = "needlessly NaN"
  WRONG = "wrong"


FINE = {Verdict.RIGHT, Verdict.RIGHTLY_NAN}


def _doubled(x):
  return x.astype(np.promote_types(x.dtype, float))


def _norm(x):
  return np.sqrt((abs(x.astype(np.clongdouble)) ** 2).sum())


def _attempt(f, *args, **options):
  """`f(*args)`, or None if it finds no solution."""
  refusals = np.linalg.LinAlgError, ValueError, exact_equations.NoSolution
  with warnings.catch_warnings(action="ignore"), contextlib.suppress(*refusals):
    x = f(*args, **options)
    return x if np.isfinite(x).all() else None
  return None


def _verdict(ours, guess, scipys, newton_step, exact, may_be_zero=False, allowance=0):
  """A finite solution must be within ten times SciPy's error and one rounding, and have two digits.

  Of the three functions, each is slower than the one before, and is called only if needed. A Newton
  step tells the error of a guess in double precision, which may then stand for the exact solution.
  """
  rounding, is_finite = np.finfo(ours.dtype).eps, np.isfinite(ours).all()
  scipys = functools.cache(functools.partial(_attempt, scipys))
  if not is_finite and scipys() is None:
    return Verdict.RIGHTLY_NAN
  is_single = is_finite and rounding > 1e-9
  if is_single and scipys() is not None and _norm(ours - scipys()) <= rounding * _norm(ours):
    return Verdict.RIGHT
  guess = _doubled(ours) if guess is None else guess
  if is_finite and (step := _attempt(newton_step, guess)) is not None:
    excess = _norm(ours - guess) + 2 * _norm(step) - rounding * _norm(guess)
    if excess <= 0:
      return Verdict.RIGHT
    is_close = excess <= 1e-9 * _norm(guess) and scipys() is not None
    if is_close and excess <= 10 * (_norm(scipys() - guess) - 2 * _norm(step)):
      return Verdict.RIGHT
  theirs = scipys()
  x = _attempt(exact)
  if x is None:
    return Verdict.WRONG if is_finite else Verdict.RIGHTLY_NAN
  size = 1 if not x.any() or (may_be_zero and _norm(x) < 1e-5) else _norm(x)
  their_error = np.inf if theirs is None else _norm(theirs - x) / size
  if not is_finite:
    return Verdict.NEEDLESSLY_NAN if their_error < 0.1 else Verdict.RIGHTLY_NAN
  is_right = _norm(ours - x) / size <= min(10 * their_error, 1e-2) + rounding + allowance
  return Verdict.RIGHT if is_right else Verdict.WRONG


def riccati(kind, ours, a, b, q, r, e=None, s=None, *, guess=None, allowance=0):
  """`guess` may be a solution in double precision. `allowance` is more relative error to accept."""
  ours = np.asarray(ours)
  given = {name: _doubled(x) for name, x in {"e": e, "s": s}.items() if x is not None}
  a, b, q, r = map(_doubled, (a, b, q, r))
  e, s = given.get("e", np.eye(len(a))), given.get("s", np.zeros_like(b))

  def newton_step(x):
    """Only for a solution that stabilises with a margin."""
    inverse = np.linalg.inv(e)
    if kind == "continuous":
      gain = np.linalg.solve(r, b.T.conj() @ x @ e + s.T.conj())
    else:
      gain = np.linalg.solve(r + b.T.conj() @ x @ b, b.T.conj() @ x @ a + s.T.conj())
    loop = (a - b @ gain) @ inverse
    poles = np.linalg.eigvals(loop)
    margins = -poles.real / abs(poles).max() if kind == "continuous" else 1 - abs(poles)
    if not (margins > 1e-10).all():
      raise exact_equations.NoSolution
    residual = exact_equations.riccati_residual(kind, x, a, b, q, r, e, s).astype(loop.dtype)
    solve = getattr(scipy.linalg, f"solve_{kind}_lyapunov")
    return solve(loop.T.conj(), inverse.T.conj() @ residual @ inverse)

  def exact():
    x = _attempt(exact_equations.riccati, kind, a, b, q, r, e, s)
    if x is None and np.isfinite(ours).all():  # NaN would do too, as nothing stabilises.
      return exact_equations.riccati_undiscounted(kind, a, b, q, r, e, s)
    return np.nan if x is None else x

  return _verdict(
    ours,
    guess,
    lambda: getattr(scipy.linalg, f"solve_{kind}_are")(a, b, q, r, **given),
    newton_step,
    exact,
    may_be_zero=not q.any(),
    allowance=allowance,
  )


def lyapunov(kind, ours, a, q, *, guess=None, allowance=0):
  ours, a, q = np.asarray(ours), _doubled(a), _doubled(q)
  solve = getattr(scipy.linalg, f"solve_{kind}_lyapunov")

  def residual(x):
    return exact_equations.lyapunov_residual(kind, x, a, q).astype(np.result_type(a, q))

  def exact():
    x = _attempt(exact_equations.lyapunov, kind, a, q)
    if x is None and np.isfinite(ours).all() and _norm(residual(ours)) <= 1e-4 * _norm(q):
      return ours  # It is one of a singular equation's many solutions.
    return np.nan if x is None else x

  return _verdict(
    ours, guess, lambda: solve(a, q), lambda x: solve(a, residual(x)), exact, allowance=allowance
  )
