"""First and second derivatives of the solvers, in both modes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_linalg
from differences import check_derivatives
from accuracy import assert_close
from matrices import eps, random
from solver_cases import SOLVERS, operands


def check_in_all_operands(f, args):
  ends = np.cumsum([x.size for x in args])[:-1]

  def of_one_vector(vector):
    return f(*(x.reshape(own.shape) for x, own in zip(jnp.split(vector, ends), args, strict=True)))

  check_derivatives(of_one_vector, np.concatenate([x.ravel() for x in args]))


# Complex numbers show a missing conjugate too. Real ones have other code only where tested below.
@pytest.mark.parametrize("name", SOLVERS)
def test_every_solver(name):
  check_in_all_operands(SOLVERS[name][0], operands(name, [], n=2, dtype=np.complex128))


def test_logarithm_at_repeated_and_negative_eigenvalues():
  jordan = 2 * np.eye(3) + np.eye(3, k=1)
  check_derivatives(jax_linalg.logm, np.stack([np.eye(3), jordan, np.diag([-2, 1, 3]) + 0.25]))


def test_power_in_its_exponent_at_a_defective_matrix():
  args = [np.array([[2.0, 1], [0, 2]]), np.array(0.3)]
  check_in_all_operands(jax_linalg.fractional_matrix_power, args)


def test_rotation_for_points_in_a_plane():
  a = random((3, 3), float) * [1, 1, 0]
  check_derivatives(lambda a: jax_linalg.polar(a, proper=True), a)


def test_jaxs_own_update():
  check_in_all_operands(lax.linalg.cholesky_update, operands("cholesky_update", []))


def test_riccati_at_singular_dynamics():
  # With A = 0 the solution is Q, and A enters only to second order.
  zero, one = np.zeros((2, 2)), np.eye(2)
  trace = jax.grad(lambda a, q: jax_linalg.solve_discrete_are(a, one, q, one).trace(), (0, 1))
  assert_close(np.stack(trace(zero, one)), np.stack([zero, one]), 10 * eps(float))


def test_the_corners_of_a_band_reach_no_gradient():
  ab, b = operands("solve_banded", [])
  gradient = jax.grad(lambda ab, b: SOLVERS["solve_banded"][0](ab, b).sum(), (0, 1))
  expected = gradient(ab, b)
  ab[0, 0] = ab[2, -1] = ab[3, -2:] = np.nan
  assert_close(gradient(ab, b), expected, 0)
  assert not expected[0][np.isnan(ab)].any()
