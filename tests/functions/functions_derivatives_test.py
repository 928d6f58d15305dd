"""First and second derivatives of the public functions, above all where JAX's own fail."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg

import jax_linalg
import matrices
from accuracy import assert_close
from differences import check_derivatives
from function_cases import operand
from jax_linalg import hermitian_function
from jax_linalg._functions import divided_differences
from matrices import adjoint, eps, random


def with_values(values, dtype, shape=None):
  """Matrices with these singular values, which are Hermitian if no shape is given."""
  count, k = np.shape(values)
  sides = shape or (k, k)
  u, v = (np.linalg.qr(random((count, n, k), dtype, seed=i))[0] for i, n in enumerate(sides))
  return u * np.array(values)[:, None, :] @ adjoint(v if shape else u)


CLUSTERS = [[2, 2, 2], [3, 3, 1], *([2, 2 + gap, 2 + 3 * gap] for gap in 0.1 ** np.arange(0, 16))]


def clustered(dtype):
  return np.concatenate([with_values(CLUSTERS, dtype), [np.eye(3), np.diag([3, 3, 1])]])


@pytest.mark.parametrize(
  "f",
  [
    lambda a: jax_linalg.solve(a, a[..., :2] ** 2),
    lambda a: jax_linalg.solve(a + adjoint(a), a[0, 0], assume_a="pos"),
    jax_linalg.inv,
    jax_linalg.slogdet,
    jax_linalg.expm,
    jax_linalg.sqrtm,
  ],
  ids=["solve", "solve_pos", "inv", "slogdet", "expm", "sqrtm"],
)
def test_derivatives_at_general_matrices(f):
  check_derivatives(f, operand(3, np.complex128, 4) + random((4, 3, 3), np.complex128) / 5)


@pytest.mark.parametrize("n, dtype", [(2, float), (3, complex), (4, complex), (5, float)])
def test_det_at_every_rank(n, dtype):
  ranks = np.tri(n + 1, n, -1) * np.linspace(1, 2, n)
  exact = [*map(np.diag, ranks), np.eye(n, k=1), np.eye(n)[::-1]]
  check_derivatives(jax_linalg.det, np.concatenate([with_values(ranks, dtype, (n, n)), exact]))


def test_the_third_derivative_of_det_at_repeated_and_zero_singular_values():
  rotation = np.linalg.qr(random((4, 4), float))[0]
  a, e = np.stack([np.eye(4), rotation, rotation * [1, 1, 0, 0]]), random((3, 4, 4), float)
  steps = np.arange(-2, 3)
  polynomial = np.polyfit(steps, [np.linalg.det(a + step * e) for step in steps], 4)

  def along(f):
    return lambda a: (jax.grad(lambda a: f(a).sum())(a) * e).sum((1, 2))

  assert_close(jax.jit(along(along(along(jax_linalg.det))))(a), 6 * polynomial[1], 1e-12)


def test_hessian_of_det_at_rank_two():
  hessian = jax.jit(jax.hessian(jax_linalg.det))(np.diag([2.0, 3, 0, 0]))
  assert_close(hessian[2, 2, 3, 3], 6.0, 8 * eps(float))


def test_gradient_of_det_keeps_the_digits_of_a_graded_matrix():
  a, scales = operand(6, float, 1)[0], np.geomspace(1e15, 1e-15, 6)[:, None]
  gradient = jax.jit(jax.grad(jax_linalg.det))(a * scales)
  assert_close(gradient * scales, np.linalg.det(a) * np.linalg.inv(a).T, 100 * eps(float))


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_expm_along_a_tangent_of_any_size(scale):
  a, e = 2 * random((4, 4), np.float32), np.float32(scale) * random((4, 4), np.float32, seed=1)
  exact = scipy.linalg.expm_frechet(a.astype(float), e.astype(float) / scale)[1] * scale
  bound = 30 * eps(a.dtype) * np.linalg.norm(a, 1)
  assert_close(jax.jvp(jax_linalg.expm, (a,), (e,))[1], exact, bound, same_dtype=False)


def test_sqrtm_at_repeated_eigenvalues():
  jordan = np.eye(3) + np.eye(3, k=1)
  check_derivatives(jax_linalg.sqrtm, np.concatenate([clustered(float), [jordan]]))


def test_sqrtm_at_a_diagonal_matrix():
  jacobian = jax.jit(jax.jacrev(lambda a: jax_linalg.sqrtm(a).real))(np.diag([4.0, 9]))
  assert_close(jacobian, np.diag([1 / 4, 1 / 5, 1 / 5, 1 / 6]).reshape(2, 2, 2, 2), 8 * eps(float))


@pytest.mark.parametrize(
  "shape, side, dtype",
  [((3, 3), "right", float), ((4, 3), "left", complex), ((3, 5), "right", complex)],
)
def test_polar_at_repeated_singular_values(shape, side, dtype):
  exact = [np.eye(*shape), np.eye(shape[0], 3) * [3, 3, 1] @ np.eye(3, shape[1])]
  a = np.concatenate([with_values(CLUSTERS, dtype, shape), exact])
  check_derivatives(functools.partial(jax_linalg.polar, side=side), a)


@pytest.mark.parametrize(
  "f, dtype", [(jnp.log, complex), (lambda w: jnp.exp(1j * w), float)], ids=["log", "phase"]
)
def test_hermitian_function_at_repeated_eigenvalues(f, dtype):
  check_derivatives(lambda a: hermitian_function(a, f), clustered(dtype))


def test_square_root_at_a_multiple_of_the_identity():
  e = operand(3, float, 1)[0]
  root = functools.partial(hermitian_function, f=jnp.sqrt)
  assert_close(
    jax.jit(lambda a: jax.jvp(root, (a,), (e,))[1])(4 * np.eye(3)), e / 4, 8 * eps(float)
  )


def test_hermitian_function_follows_closed_over_parameters():
  # At the power 1, f is a polynomial and its derivative for the power is not.
  def f(x):
    power = 1 + x[0, 1] - x[1, 0]
    return hermitian_function(x, lambda w: w**power)

  a = np.concatenate([clustered(float)[::4], with_values([[0.5, 2, 9]], float)])
  check_derivatives(jax.vmap(f), a)


def test_a_python_number_may_be_the_parameter():
  gradient = jax.grad(lambda t: hermitian_function(2 * np.eye(2), lambda w: t * w).sum())
  assert_close(gradient(0.5), 4.0, 8 * eps(float))


def test_closures_survive_jit_and_scan():
  a = clustered(float)[:2]

  @jax.jit
  def traces(t):
    def step(total, k):
      return total + hermitian_function(t * a, lambda w: t * w**k).trace(0, 1, 2).sum(), None

    return jax.lax.scan(step, 0.0, jnp.arange(1, 3))[0]

  # t² tr(A) + t³ tr(A²)
  exact = 2 * np.sum(CLUSTERS[:2]) + 6 * np.square(CLUSTERS[:2]).sum()
  assert_close(jax.jit(jax.grad(jax.grad(traces)))(1.0), float(exact), 100 * eps(float))


@pytest.mark.parametrize("in_closure", [False, True])
def test_a_third_derivative_of_hermitian_function_is_refused(in_closure):
  def f(s, t):
    return hermitian_function(s * jnp.eye(2), lambda w: jnp.exp(t * w)).sum()

  with pytest.raises(NotImplementedError, match="first and second"):
    jax.eval_shape(jax.grad(jax.grad(jax.grad(f, argnums=int(in_closure)))), 1.0, 1.0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_divided_differences_at_every_gap(scale, dtype):
  gaps = np.geomspace(eps(dtype), 100, 200)[:, None]
  w = matrices.rounded(scale * (1 + gaps * [0, 0.3, 1]), dtype)
  first, second = _differences_of_root(w)
  x, y, z = np.sqrt(w.astype(float)).T
  # The quotient takes over at gaps near 1/10, so each order may lose a factor of 10 or 100.
  assert abs(first[:, 0, 2] * (x + z) - 1).max() < 200 * eps(dtype)
  assert abs(second[:, 0, 2, 1] * (x + y) * (y + z) * (x + z) + 1).max() < 200**2 * eps(dtype)


@jax.jit
def _differences_of_root(w):
  return divided_differences.first(jnp.sqrt, w), divided_differences.second(jnp.sqrt, w)


@pytest.mark.parametrize(
  "f, points, exact",
  [
    (jnp.cos, [-2, 2], 0),
    (jax.nn.relu, [-1, 3], 0.75),
    (lambda x: jnp.tanh(1e4 * x), [-1, 3], 0.5),
    (lambda x: 1 / x, [-1, 1], 1),
    (jnp.sqrt, [0, 4], 0.5),
    (lambda x: jnp.log(1 + x), [1e-17, 3e-17], 1),
  ],
  ids=["equal values", "kink", "step", "pole", "infinite slope", "noisy values"],
)
def test_divided_differences_of_awkward_functions(f, points, exact):
  table = jax.jit(functools.partial(divided_differences.first, f))(np.array(points, float))
  assert abs(table[0, 1] - exact) < 8 * eps(float)
