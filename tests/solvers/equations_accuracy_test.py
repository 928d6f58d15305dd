"""Matrix equations and functions are within ten times SciPy's residual or error."""

import jax
import numpy as np
import pytest
import scipy.linalg

import jax_linalg
from extended import widen
from matrices import adjoint, eps, generator, normal, random

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy", "ignore:logm result")

EACH = 8
each_kind = pytest.mark.parametrize(
  "dtype, n", [(np.float32, 4), (np.float64, 7), (np.complex128, 5)]
)


def families(dtype, n, least=1e-4):
  """By name, a few matrices of each kind. Their eigenvalues lie within the unit circle."""
  rng = generator(n)
  plain = normal(rng, (EACH, n, n), dtype) / (3 * n**0.5)
  units = 10 ** rng.uniform(-3, 3, (EACH, n, 1))
  q = np.linalg.qr(plain)[0]
  jordan = (np.eye(n) + np.eye(n, k=1)) * rng.uniform(0.3, 0.7, (EACH, 1, 1))
  kinds = {
    "plain": plain,
    "mixed units": plain * units / units.mT,
    "Jordan block": jordan,
    "defective": q @ jordan @ adjoint(q),
    "nearly singular": q * np.geomspace(0.9, least, n) @ adjoint(q),
  }
  return list(kinds), np.concatenate(list(kinds.values())).astype(dtype)


def norm(a):
  return np.sqrt((abs(a) ** 2).sum((-2, -1)))


def looped(f, *args):
  return np.array([f(*problem) for problem in zip(*args, strict=True)])


def assert_near_scipy(names, ours, scipys, dtype):
  """The worst of each family, with a floor of one rounding."""
  for name, *errors in zip(
    names, *(x.reshape(len(names), -1) for x in (ours, scipys)), strict=True
  ):
    assert errors[0].max() <= 10 * max(errors[1].max(), eps(dtype)), name


@each_kind
@pytest.mark.parametrize("kind", ["continuous", "discrete"])
def test_lyapunov(kind, dtype, n):
  names, a = families(dtype, n)
  q = random(a.shape, dtype)

  def residual(x):
    wide, x = widen(a), widen(np.asarray(x, dtype))
    terms = (
      [wide @ x, x @ adjoint(wide)] if kind == "continuous" else [x, -wide @ x @ adjoint(wide)]
    )
    return norm(sum(terms) - q) / sum(map(norm, terms))

  name = f"solve_{kind}_lyapunov"
  theirs = looped(getattr(scipy.linalg, name), a, q)
  assert_near_scipy(names, residual(getattr(jax_linalg, name)(a, q)), residual(theirs), dtype)


def test_a_singular_lyapunov_equation_gives_nan():
  a = np.stack([np.diag([1.0, -1]), np.diag([0.5, 0.25])])
  for solve in jax_linalg.solve_continuous_lyapunov, jax_linalg.solve_discrete_lyapunov:
    failed = np.isnan(solve(a, np.ones((2, 2))))
    assert failed[0].all() and not failed[1].any()


def test_a_lyapunov_equation_that_rounding_makes_barely_regular_gives_nan():
  a = np.array([[0, 2, -2], [2, 0, 1], [2, 0, 1]], "float32")  # Zero is a defective eigenvalue.
  q = np.outer([1, 1, -1], [1, 1, -1]).astype("float32")
  assert np.isnan(jax_linalg.solve_continuous_lyapunov(np.tile(a, (1500, 1, 1)), q)).all()


def riccati_residual(kind, x, a, b, q, r, e, s):
  x, a, b, q, r, e, s = map(widen, (np.asarray(x), a, b, q, r, e, s))
  if kind == "continuous":
    coupling, terms = adjoint(b) @ x @ e + adjoint(s), [adjoint(a) @ x @ e, adjoint(e) @ x @ a]
  else:
    coupling, terms = adjoint(b) @ x @ a + adjoint(s), [adjoint(a) @ x @ a, -adjoint(e) @ x @ e]
    r = r + adjoint(b) @ x @ b
  gain = np.linalg.solve(r.astype(complex), coupling.astype(complex))
  gain = gain + np.linalg.solve(r.astype(complex), (coupling - r @ gain).astype(complex))
  poles = np.linalg.eigvals(np.linalg.solve(e.astype(complex), (a - b @ gain).astype(complex)))
  assert (poles.real < 0).all() if kind == "continuous" else (abs(poles) < 1).all()
  terms += [-adjoint(coupling) @ gain, q]
  return norm(sum(terms)) / sum(map(norm, terms))


@pytest.mark.parametrize("kind", ["continuous", "discrete"])
@pytest.mark.parametrize("dtype, is_general", [(np.float64, False), (np.complex128, True)])
def test_riccati(kind, dtype, is_general):
  names, a = families(dtype, n := 5, least=1e-2)
  a = np.concatenate([3 * a, 3 * a, 3 * a])
  b, c = random((len(a), n, 2), dtype), random(a.shape, dtype, seed=1)
  q, r = c @ adjoint(c) + np.eye(n), np.tile(np.eye(2, dtype=dtype), (len(a), 1, 1))
  e, s = np.eye(n) + is_general * a.conj() / 8, is_general * b / 8
  _, cheap, free = np.split(np.arange(len(a)), 3)
  r[cheap] *= 1e-9 if kind == "continuous" else 0
  s[cheap] = s[free] = 0
  q[free] *= 1e-12  # Unstable modes are hardly seen.
  q = (q + adjoint(q)) / 2
  names = [f"{name}, {cost}" for cost in ("usual", "cheap input", "free state") for name in names]

  name, args = f"solve_{kind}_are", (a, b, q, r, e, s)
  given = args if is_general else args[:4]

  def scipys(a, b, q, r, e, s):
    """Given a complex E, SciPy refuses most of these. Eᴴ X E solves an equation without one."""
    inverse = np.linalg.inv(e)
    x = getattr(scipy.linalg, name)(inverse @ a, inverse @ b, q, r, s=s if is_general else None)
    return adjoint(inverse) @ x @ inverse

  ours, theirs = getattr(jax_linalg, name)(*given), looped(scipys, *args)
  np.testing.assert_array_equal(ours, adjoint(ours))
  assert_near_scipy(names, *(riccati_residual(kind, x, *args) for x in (ours, theirs)), dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_riccati_equations_with_known_solutions_or_none(dtype):
  # Scalar (a, b, q, r, x). The third has no cost, and needs only to be stabilised.
  continuous = [(1, 1, 3, 1, 3), (-1, 1, 0, 1, 0), (1, 1, 0, 1, 2), (-1, 0, 2, 1, 1)]
  continuous += [(-2, 1, 3, -1, 1)]  # The input is an adversary.
  continuous += [(*plant, np.nan) for plant in [(1, 0, 1, 1), (0, 0, 1, 1), (-1, 1, 3, -1)]]
  continuous += [(0, 1, 0, 1, 0)]  # The pole stays on the boundary.
  continuous += [(1, 1, 1, 0, np.nan)]
  discrete = [
    (0, 1, 5, 1, 5),
    (0.5, 1, 0, 1, 0),
    (2, 1, 0, 1, 3),
    (2, 1, 5, 0, 5),
    (0.5, 0, 3, 1, 4),
  ]
  discrete += [(*plant, np.nan) for plant in [(2, 0, 1, 1), (2, 0, 0, 1), (1, 0, 1, 1)]]
  discrete += [(1, 1, 0, 1, 0)]
  for kind, table in ("continuous", continuous), ("discrete", discrete):
    *plant, x = np.array(table, dtype).T[..., None, None]
    for balanced in True, False:
      ours = getattr(jax_linalg, f"solve_{kind}_are")(*plant, balanced=balanced)
      np.testing.assert_allclose(ours, x, rtol=8 * eps(dtype), err_msg=kind)


@pytest.mark.parametrize("kind", ["continuous", "discrete"])
def test_a_riccati_solution_that_is_zero_but_for_rounding(kind):
  """With the cost ‖C x + D u‖², the input -D⁻¹ C x is free. Here it also stabilises."""
  b, c, d = (random((EACH, 3, 3), np.float64, seed=seed) for seed in range(3))
  d = d / 4 + np.eye(3)
  a = b @ np.linalg.solve(d, c) - np.eye(3) / 2
  x = getattr(jax_linalg, f"solve_{kind}_are")(a, b, c.mT @ c, d.mT @ d, s=c.mT @ d)
  assert (norm(x) < 100 * eps(np.float64) * norm(c) ** 2).all()


def test_a_chain_of_delays_in_single_precision():
  n = 6
  a, b = np.eye(n, k=1, dtype=np.float32), np.eye(n, dtype=np.float32)[:, -1:]
  x = jax_linalg.solve_discrete_are(a, b, np.eye(n, dtype=np.float32), b.T @ b)
  np.testing.assert_allclose(x, np.diag(np.arange(1, n + 1)), atol=8 * eps(np.float32))


@pytest.mark.parametrize("dtype, n", [(np.float32, 4), (np.complex64, 7)])
@pytest.mark.parametrize("t", [None, 0.3, -0.7, 2.5])
def test_logarithm_and_powers_in_single_precision(t, dtype, n):
  names, a = families(dtype, n)
  name, args = ("logm", ()) if t is None else ("fractional_matrix_power", (t,))

  def scipys(a):
    return looped(lambda a: getattr(scipy.linalg, name)(a, *args) + 0j, a)

  exact = scipys(a.astype(np.promote_types(dtype, float)))
  results = np.asarray(getattr(jax_linalg, name)(a, *args)), scipys(a).astype(np.complex64)
  assert_near_scipy(names, *(norm(x - exact) / norm(exact) for x in results), dtype)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_logarithm_in_double_precision(dtype):
  names, a = families(dtype, 9, least=1e-12)
  results = np.asarray(jax_linalg.logm(a)), looped(lambda a: scipy.linalg.logm(a) + 0j, a)
  errors = (norm(looped(scipy.linalg.expm, x) - a) / norm(a) for x in results)
  assert_near_scipy(names, *errors, dtype)


def test_known_logarithms():
  pairs = [
    ([[-1, 0], [0, 1e-30]], [[np.pi * 1j, 0], [0, np.log(1e-30)]]),
    ([[-2, 1], [0, -2]], [[np.log(2) + np.pi * 1j, -0.5], [0, np.log(2) + np.pi * 1j]]),
    ([[1, 1e20], [0, 1]], [[0, 1e20], [0, 0]]),
    ([[0, -1], [1, 0]], [[0, -np.pi / 2], [np.pi / 2, 0]]),
    ([[0, 1], [0, 1]], np.full((2, 2), np.nan)),
  ]
  a, expected = zip(*pairs, strict=True)
  ours = jax_linalg.logm(np.float32(a))
  np.testing.assert_allclose(ours, expected, rtol=8 * eps(np.float32), atol=4 * eps(np.float32))


def test_a_negative_whole_power_of_a_singular_matrix_is_nan():
  x = jax_linalg.fractional_matrix_power(np.stack([np.ones((2, 2)), np.eye(2)]), -1)
  np.testing.assert_array_equal(x, [np.full((2, 2), np.nan), np.eye(2)])


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_proper_polar_factor_is_the_nearest_rotation(side):
  a = random((40, 3, 3), np.float32)
  a[:8, 2] = 0
  u, p = jax.tree.map(np.asarray, jax_linalg.polar(a, side, proper=True))
  tolerance = 30 * eps(np.float32)
  np.testing.assert_allclose(u @ u.mT, np.broadcast_to(np.eye(3), u.shape), atol=tolerance)
  np.testing.assert_allclose(np.linalg.det(u), 1, atol=tolerance)
  np.testing.assert_allclose(u @ p if side == "right" else p @ u, a, atol=tolerance * abs(a).max())
  values = np.linalg.svd(a.astype(float), compute_uv=False)
  best = values[:, :2].sum(1) + np.sign(np.linalg.det(a)) * values[:, 2]
  np.testing.assert_allclose((u * a).sum((1, 2)), best, rtol=tolerance)


def test_powers_of_singular_matrices():
  jordan, change = (
    np.diag([0.0, 0, 4]) + np.diag([1, 0], 1),
    np.array([[1, 1, 0], [1, 2, 1], [2, 3, 2]]),
  )
  projector, rank_two = np.outer([1, 2, -1], [2, 0, 1]), np.diag([2.0, 0, -1])

  def dense(a):
    return change @ a @ np.linalg.inv(change).round()

  def of_jordan(t):
    if t in (0, 1):
      return np.linalg.matrix_power(jordan, int(t))
    return np.diag([0, 0, 4**t]) if t > 1 else np.full((3, 3), np.nan)

  for t in 0, 0.05, 0.5, 1, 1.5, 2, 2.75, -0.5, -1:
    of_rank_two = np.diag([2**t, 0, (-1 + 0j) ** t])
    pairs = [(0 * jordan, 0 * jordan), (projector, projector), (np.ones((3, 3)), 3 ** (t - 1))]
    pairs += [(rank_two, of_rank_two), (dense(rank_two), dense(of_rank_two))]
    pairs += [(jordan, of_jordan(t)), (dense(jordan), dense(of_jordan(t)))]
    a, expected = (np.stack(np.broadcast_arrays(*x)) for x in zip(*pairs, strict=True))
    if t <= 0:
      expected = expected * 0 + np.eye(3) if t == 0 else expected * np.nan
    x = jax_linalg.fractional_matrix_power(np.float32(a), np.full(len(a), t))
    np.testing.assert_allclose(x, expected, rtol=4 * eps(np.float32), atol=1e-7, err_msg=str(t))


def test_a_tiny_eigenvalue_that_is_exact_does_not_count_as_zero():
  a = np.array([[1e-40, 1], [0, 1]])
  expected = [[1e-4, 1 - 1e-4], [0, 1]]
  np.testing.assert_allclose(jax_linalg.fractional_matrix_power(a, 0.1), expected, rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_negative_eigenvalues_lie_above_the_cut_and_zero_ones_give_nan(dtype):
  rng = generator(4)
  lower, upper = (np.eye(4) + np.triu(rng.integers(-1, 2, (EACH, 4, 4)), 1) for _ in range(2))
  change = lower.mT @ upper
  if np.dtype(dtype).kind == "c":
    change = change * [1, 1j, 1, -1j] @ upper.mT

  def dense(a):
    return change @ a @ np.linalg.inv(change).round()

  nilpotent, values = np.diag([1.0, 0, 0], 1), np.array([-1, -1, -1, 2 + 0j])
  for coupling in 0, 1:
    x = jax_linalg.logm(dense(np.diag(values.real) + coupling * nilpotent).astype(dtype))
    expected = dense(np.diag(np.log(values)) - coupling * nilpotent)
    assert (norm(x - expected) <= max(1e-11, eps(dtype)) * norm(expected)).all()
    singular = dense(np.diag([0, coupling - 1, 1, 2]) + nilpotent).astype(dtype)
    assert np.isnan(jax_linalg.logm(singular)).all()
