"""Riccati and Lyapunov equations that rounding makes hard, against their exact solutions."""

import collections
import itertools

import jax
import numpy as np
import pytest
import scipy.linalg

import equation_checks
import equation_stress
import exact_equations
import jax_linalg
import plants
import riccati_benchmarks
from equation_checks import Verdict
from matrices import eps, generator

each_kind = pytest.mark.parametrize("kind", ["continuous", "discrete"])
each_precision = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def with_unit_costs(a, b, dtype=np.float32):
  b = np.reshape(b, (len(a), -1))
  return [np.array(x, dtype) for x in (a, b, np.eye(len(a)), np.eye(b.shape[1]))]


def stacked(problems, dtype):
  return [np.array(x, dtype) for x in zip(*problems, strict=True)]


def verdicts(equation, kind, operands):
  return [verdict for _, verdict in equation_stress.judged(equation, kind, operands)]


def test_discrete_plants_of_small_integers():
  large = with_unit_costs([[-3, 0, 1], [2, -2, 3], [3, -2, -3]], [0, -1, 1])
  plain = with_unit_costs([[3, 2, 1], [-2, 3, 3], [3, 2, 2]], [1, 0, -1])
  x = equation_stress.solve("riccati", "discrete", *stacked([large, plain], np.float32))
  np.testing.assert_allclose(x[:, 0, 0], [5.4405e6, 1973.05], rtol=1e-5)
  a = [[0, -3, -1, 0], [0, 1, 3, 1], [0, 0, -2, -1], [1, -2, -1, 2]]
  assert np.isnan(jax_linalg.solve_discrete_are(*with_unit_costs(a, [-1, 0, 0, 1]))).all()


def test_stiff_plants():
  motor = [[-0.1 / 0.01, 0.01 / 0.01], [-0.01 / 1e-6, -4 / 1e-6]], [[0, 0], [1e6, 0]]
  problems = [(np.diag([-1, -fast]), np.eye(2)) for fast in (1e6, 1e12, 1e20)] + [motor]
  operands = stacked([with_unit_costs(*problem) for problem in problems], np.float32)
  x = equation_stress.solve("riccati", "continuous", *operands)
  np.testing.assert_allclose(x[:3, 0, 0], 2**0.5 - 1, rtol=eps(np.float32))
  assert set(verdicts("riccati", "continuous", operands)) == {Verdict.RIGHT}


def test_the_variance_of_a_model_with_a_triple_root():
  a, q = np.float32(scipy.linalg.companion(np.poly([0.99] * 3))), np.diag(np.float32([1, 0, 0]))
  x = equation_stress.solve("lyapunov", "discrete", a, q)
  np.testing.assert_allclose(x, exact_equations.lyapunov("discrete", a, q), rtol=eps(np.float32))


@each_kind
@each_precision
def test_a_position_that_costs_nothing_gives_the_limit_in_any_coordinates(kind, dtype):
  """Rotating and rounding give the free mode a tiny cost, and X a root of it."""
  a, b = np.array([[0, 0.1], [0, 0]]) + (kind == "discrete") * np.eye(2), np.array([[0.005], [0.1]])
  limit = np.diag([0, 10 if kind == "continuous" else (1 + 401**0.5) / 2])
  angles = np.arange(24)[:, None, None]
  turns = np.cos(angles) * np.eye(2) + np.sin(angles) * np.array([[0, -1], [1, 0]])
  operands = turns @ a @ turns.mT, turns @ b, turns * [0, 1] @ turns.mT, np.ones_like(angles)
  x = equation_stress.solve("riccati", kind, *(x.astype(dtype) for x in operands))
  np.testing.assert_allclose(x[0], limit, rtol=4 * eps(dtype))
  np.testing.assert_allclose(x, turns @ limit @ turns.mT, atol=30 * eps(dtype) ** 0.5)


def test_the_derivative_of_a_limit():
  a, b = np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]])

  def total(weight):
    return jax_linalg.solve_discrete_are(a, b, weight * np.diag([0, 1]), 1.0).sum()

  # The velocity's entry is (w + √(w² + 400 w)) / 2.
  np.testing.assert_allclose(jax.grad(total)(1.0), (1 + 201 / 401**0.5) / 2, rtol=1e-7)


@each_kind
@each_precision
def test_the_published_benchmarks(kind, dtype):
  """Small plants are padded with stable states and idle inputs, so that they share one program."""
  by_shape = collections.defaultdict(dict)
  for name, plant in riccati_benchmarks.plants(kind).items():
    n, m = plant[1].shape
    if n <= 4 and len(plant) == 4:
      blocks = [-np.eye(4 - n) / 2, np.zeros((4 - n, 4 - m)), np.zeros((4 - n,) * 2), np.eye(4 - m)]
      plant = list(map(scipy.linalg.block_diag, plant, blocks))
    elif dtype == np.float64 or n > 21:  # `build/run stress riccati` has them all.
      continue
    by_shape[plant[1].shape][name] = plant
  for problems in by_shape.values():
    found = zip(problems, verdicts("riccati", kind, stacked(problems.values(), dtype)), strict=True)
    assert [name for name, verdict in found if verdict not in equation_checks.FINE] == []


@each_kind
@pytest.mark.parametrize("equation", equation_stress.EQUATIONS)
@pytest.mark.parametrize("dtype, shape, each", [("float32", (12, 1), 12), ("float64", (4, 1), 100)])
def test_random_plants(dtype, shape, each, equation, kind):
  drawn = [
    equation_stress.drawn(equation, kind, draw, generator(name), each, shape, dtype)
    for name, (draw, _) in plants.KINDS.items()
  ]
  found = collections.Counter(
    verdicts(equation, kind, list(map(np.vstack, zip(*drawn, strict=True))))
  )
  assert set(found) <= equation_checks.FINE and found[Verdict.RIGHT] > found.total() / 2


@each_kind
def test_random_plants_with_free_modes(kind):
  """Near a boundary, SciPy has all digits or half of them by luck, so its error is no measure."""
  operands = equation_stress.drawn(
    "riccati", kind, plants.partly_free, generator(0), 400, (4, 1), float
  )
  judged = equation_stress.judged("riccati", kind, operands, allowance=1e-5)
  found = collections.Counter(verdict for _, verdict in itertools.islice(judged, 40))
  assert set(found) <= equation_checks.FINE and found[Verdict.RIGHT] >= 10


def test_the_checks_tell_wrong_answers_and_needless_nans():
  plant = with_unit_costs([[1, 1], [0, 1]], [0, 1])
  x = np.float32(scipy.linalg.solve_discrete_are(*plant))
  found = [equation_checks.riccati("discrete", y, *plant) for y in (x, x * 1.000001, x * np.nan)]
  assert found == [Verdict.RIGHT, Verdict.WRONG, Verdict.NEEDLESSLY_NAN]
  plant[1] *= 0
  found = [equation_checks.riccati("discrete", y, *plant) for y in (x, x * np.nan)]
  assert found == [Verdict.WRONG, Verdict.RIGHTLY_NAN]
