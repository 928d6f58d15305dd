"""First and second derivatives of the solvers, in both modes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_linalg
from accuracy import assert_close
from differences import check_derivatives
from matrices import eps, random
from solver_cases import CALLS, operands


def check_in_all_operands(f, args):
  ends = np.cumsum([x.size for x in args])[:-1]

  def of_one_vector(vector):
    return f(*(x.reshape(own.shape) for x, own in zip(jnp.split(vector, ends), args, strict=True)))

  check_derivatives(of_one_vector, np.concatenate([x.ravel() for x in args]))


# Complex numbers show a missing conjugate too. Real ones have other code only where tested below.
@pytest.mark.parametrize("name", CALLS)
def test_every_solver(name):
  check_in_all_operands(CALLS[name], operands(name, [], n=2, dtype=np.complex128))


def test_logarithm_at_repeated_and_negative_eigenvalues():
  jordan = 2 * np.eye(3) + np.eye(3, k=1)
  check_derivatives(jax_linalg.logm, np.stack([np.eye(3), jordan, np.diag([-2, 1, 3]) + 0.25]))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_the_derivative_of_the_logarithm_is_on_the_branch_of_its_value(dtype):
  # Each has the eigenvalue -1 twice. In the last, rounding has put one on each side of the cut.
  gate = np.kron(np.array([[1, 1], [1, -1]]) / 2**0.5, [[0, -1j], [1j, 0]])
  unitary = np.linalg.qr(random((4, 4), complex))[0]
  reflection = unitary * [-1, -1, 1, 1] @ unitary.conj().T
  a = np.stack([gate, (reflection + reflection.conj().T) / 2, np.diag([-1 - 1e-20j, -1, 1, 2])])
  a, identity = a.astype(dtype), np.eye(4, dtype=dtype)
  direction = random(a.shape, dtype) * np.array([1, 1, 0], dtype)[:, None, None]
  x, derivative = jax.linearize(jax_linalg.logm, a)
  assert_close(derivative(a), np.stack([identity] * 3))
  _, back = jax.jvp(jax_linalg.expm, (x,), (derivative(direction),))
  assert_close(back, direction)
  assert_close(np.trace(x.imag, axis1=1, axis2=2), np.array([2, 2, 0], x.imag.dtype) * np.pi)


def test_power_of_a_singular_matrix():
  a, t, direction = np.diag([4.0, 1, 0]), 1.5, np.ones((3, 3))
  power = jax_linalg.fractional_matrix_power
  assert_close(jax.jacfwd(power, 1)(a, 0.5).real, np.diag([2 * np.log(4), 0, 0]))
  divided_differences = np.array([[3, 7 / 3, 2], [7 / 3, 1.5, 1], [2, 1, 0]])
  assert_close(jax.grad(lambda a: (power(a, t).real * direction).sum())(a), divided_differences)
  assert np.isnan(jax.jvp(lambda a: power(a, 0.5), (a,), (direction,))[1]).all()


@pytest.mark.extra
def test_power_in_its_exponent_at_a_defective_matrix():
  args = [np.array([[2.0, 1], [0, 2]]), np.array(0.3)]
  check_in_all_operands(jax_linalg.fractional_matrix_power, args)


def test_blocks_that_are_mirrored_or_taken_for_hermitian():
  def solve(dl, d, du, b):
    mirrored = jax_linalg.solve_block_tridiagonal(dl, d, None, b)
    return mirrored, jax_linalg.solve_block_tridiagonal(dl, d, du, b, assume_a="pos")

  dl, d, du, b = operands("solve_block_tridiagonal", [], n=2, dtype=np.complex128)
  check_in_all_operands(solve, [dl, d + 0.25j * dl[0], du / 2, b])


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
  ab, b = operands("solve_banded, general", [])
  gradient = jax.grad(lambda ab, b: CALLS["solve_banded, general"](ab, b).sum(), (0, 1))
  expected = gradient(ab, b)
  ab[0, 0] = ab[2, -1] = ab[3, -2:] = np.nan
  assert_close(gradient(ab, b), expected, 0)
  assert not expected[0][np.isnan(ab)].any()
