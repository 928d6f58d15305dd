"""A X = B, for tridiagonal A."""

import functools
import itertools

import numpy as np
import pytest
from jax import lax

import accuracy
import matrices
import ratios
from jax_features import has, needs
from serving import DTYPES, run_kernel, run_stock

pytestmark = [pytest.mark.usefixtures("forced"), pytest.mark.parametrize("dtype", DTYPES)]

OP = "tridiagonal_solve"
solve = lax.linalg.tridiagonal_solve
solve_perturbed = functools.partial(solve, perturb_singular=True)
perturbs = needs("perturb_singular")


def system(bands, count):
  return *bands.swapaxes(0, 1), matrices.right_hand_sides(bands, (bands.shape[2], count))


def singular_bands(n, dtype):
  """Matrices whose elimination is exact and meets one zero pivot."""
  bands = np.zeros((3, 3, n), dtype)
  bands[0] = [[-1], [2], [-1]]
  bands[0, 1, [0, -1]] = 1  # Its rows sum to zero.
  bands[1, 1] = np.arange(n) - n // 2
  bands[2, 1], bands[2, 2] = np.arange(n), 1
  bands[:, 0, 0] = bands[:, 2, -1] = 0
  return bands


@pytest.mark.parametrize(
  "f", [solve, pytest.param(solve_perturbed, marks=perturbs)], ids=["plain", "perturbed"]
)
def test_residual_is_small(f, dtype):
  cases, counts = [], itertools.cycle((1, 2, 3, 4, 5, 16, 17))
  for n in (*matrices.SIZES, 512, 3001):
    bands, kinds = matrices.mixed(matrices.tridiagonal, (3, n), dtype)
    dl, d, du, b = system(bands, next(counts) if n < 100 else 2)
    ratio = functools.partial(ratios.tridiagonal_solve, dl, d, du, b=b)
    cases.append(accuracy.Case(n, f, [dl, d, du, b], kinds, ratio))
  accuracy.assert_accurate(OP, cases)


def test_the_corners_outside_the_matrix_are_not_read(dtype):
  clean = [system(matrices.ordinary(matrices.tridiagonal, (3, n), dtype), 2) for n in (1, 2, 9)]
  clean.append(system(singular_bands(6, dtype), 2))
  spoiled = [[x.copy() for x in operands] for operands in clean]
  for dl, _, du, _ in spoiled:
    dl[:, 0] = du[:, -1] = np.nan
  solvers = [solve, solve_perturbed] if has("perturb_singular") else [solve]
  both = accuracy.each(lambda operands: [f(*operands) for f in solvers])
  accuracy.assert_same_bits(*run_kernel(OP, accuracy.each(both), [spoiled, clean]))


@perturbs
def test_perturbing_a_singular_matrix_gives_a_null_vector(dtype):
  # One step of inverse iteration, which is what the option is for.
  systems = [system(singular_bands(n, dtype), 3) for n in (2, 5, 40)]
  solutions = run_kernel(OP, accuracy.each(lambda operands: solve_perturbed(*operands)), systems)
  for (dl, d, du, b), x in zip(systems, solutions, strict=True):
    assert (abs(x).max(axis=1) > matrices.eps(dtype) ** -0.5).all()
    assert ratios.tridiagonal_solve(dl, d, du, x, b).max() < ratios.THRESHOLD


@perturbs
def test_perturbed_pivots_are_those_of_stock(dtype):
  operands = system(singular_bands(7, dtype), 2)
  ours, stock = run_kernel(OP, solve_perturbed, *operands), run_stock(solve_perturbed, *operands)
  assert ratios.difference(ours, ratios.widen(stock), 7).max() < ratios.THRESHOLD


@perturbs
def test_perturbation_prevents_overflow(dtype):
  info = np.finfo(dtype)
  d = np.array([[0, 0], [1, 2 * info.tiny], [0, 1], [-2 * info.tiny, 0]], dtype)
  b = np.ones((4, 2, 1), dtype) * np.array([1, 1000, info.max / 8], dtype)
  x = run_kernel(OP, solve_perturbed, np.zeros_like(d), d, np.zeros_like(d), b)
  assert np.isfinite(x).all()
  np.testing.assert_array_equal(x[d == 1], b[d == 1])


def test_any_batch_shape_works(dtype):
  operands = system(matrices.ordinary(matrices.tridiagonal, (3, 9), dtype), 2)
  accuracy.assert_any_batch_shape_works(OP, solve, *operands)
