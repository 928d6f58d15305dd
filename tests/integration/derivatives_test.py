"""The derivatives that we add to JAX agree with finite differences, or are visibly undefined."""

from functools import partial

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
from jax.experimental.jet import jet
from jax.lax import linalg
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import hlo
from accuracy import assert_close
from fresh_process import run_python
from jax_linalg import disabled
from jax_linalg._derivatives.sylvester import solve_root_equation
from op_examples import loss_of
from serving import lower, served_ops

REAL, COMPLEX = np.float64, np.complex128
# Central differences are good to STEP² + ε / STEP, times a condition number.
STEP, TOLERANCE = 1e-6, 1e-6

# Compilation is all that these tests cost.
jit = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


def normal(shape, dtype=REAL, seed=0):
  x, y = np.random.default_rng(seed).standard_normal((2, *shape))
  return (x + 1j * y if np.dtype(dtype).kind == "c" else x).astype(dtype)


def adjoint(a):
  return a.mT.conj()


def first_phases(vectors):
  return vectors[..., :1, :] / abs(vectors[..., :1, :])


def aligned_schur(a):
  t, z = linalg.schur(a)
  phases = first_phases(z)
  return phases.mT * t / phases, z / phases


def aligned_svd(a):
  """The leading vectors, and the projectors on the others, whose basis is free."""
  u, s, vh = linalg.svd(a)
  k, v = s.shape[-1], adjoint(vh)
  phases = first_phases(u[..., :k])
  return s, *(y for x in (u, v) for y in (x[..., :k] / phases, x[..., k:] @ adjoint(x[..., k:])))


def aligned_eigh(a):
  v, w = linalg.eigh(a)
  return v / first_phases(v), w


def shifted_sqrtm(a):
  return jnp.vectorize(jsl.sqrtm, signature="(n,n)->(n,n)")(a + 6 * np.eye(a.shape[-1]))


def assert_near(actual, expected):
  for a, e in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
    size = max(1, np.abs(e).max(initial=0))
    np.testing.assert_allclose(a, e, rtol=0, atol=TOLERANCE * size, equal_nan=False)


def pairing(xs, ys):
  pairs = zip(jax.tree.leaves(xs), jax.tree.leaves(ys), strict=True)
  return sum((np.asarray(x) * np.asarray(y)).real.sum() for x, y in pairs)


def assert_differentiates(f, a, da=None):
  """Forward mode against central differences, and reverse mode against forward mode."""
  da = normal(a.shape, a.dtype, 1) if da is None else da
  forward = jit(lambda a: jax.jvp(f, (a,), (da,)))
  (above, _), (below, _), (_, tangents) = (forward(a + h * da) for h in (STEP, -STEP, 0))
  differences = jax.tree.map(lambda x, y: (np.asarray(x) - np.asarray(y)) / STEP / 2, above, below)
  assert_near(tangents, differences)
  cotangents = jax.tree.map(lambda x: normal(x.shape, x.dtype, 2), tangents)
  gradient = jit(lambda a: jax.vjp(f, a)[1](cotangents))(a)
  assert_near(pairing(gradient, da), pairing(cotangents, tangents))


CASES = {
  "hessenberg": (linalg.hessenberg, (5, 5)),
  "hessenberg with q": (partial(jsl.hessenberg, calc_q=True), (4, 4)),
  "householder_product": (lambda a: linalg.householder_product(a, a[0, 1:]), (5, 3)),
  "lower tridiagonal": (linalg.tridiagonal, (5, 5)),
  "upper tridiagonal": (partial(linalg.tridiagonal, lower=False), (5, 5)),
  "schur": (aligned_schur, (5, 5)),
  "sqrtm": (shifted_sqrtm, (4, 4)),
  "tall svd": (aligned_svd, (4, 2)),
  "wide svd": (aligned_svd, (3, 5)),
  "eigh": (aligned_eigh, (4, 4)),
}


@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
@pytest.mark.parametrize("name", CASES)
def test_against_finite_differences(name, dtype):
  f, shape = CASES[name]
  assert_differentiates(jax.vmap(f), normal((3, *shape), dtype))


@pytest.mark.parametrize("n", [1, 2])
def test_orders_with_nothing_to_reduce(n):
  assert_differentiates(lambda a: (linalg.hessenberg(a), aligned_schur(a)), normal((n, n)))


@pytest.mark.parametrize("name", ["hessenberg", "schur", "sqrtm", "eigh"])
def test_second_derivatives(name):
  f, da = CASES[name][0], normal((3, 3), seed=3)
  assert_differentiates(lambda a: jax.jvp(f, (a,), (da,))[1], normal((3, 3)))


@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
def test_schur_without_vectors(dtype):
  a, da = normal((4, 6, 6), dtype), normal((4, 6, 6), dtype, 1)

  @partial(jit, static_argnums=0)
  def form_and_tangent(vectors):
    return jax.jvp(lambda a: linalg.schur(a, compute_schur_vectors=vectors)[0], (a,), (da,))

  t, dt = form_and_tangent(False)
  assert np.tril(t, -1).any() == (dtype is REAL)  # The real form has blocks.
  assert_near((t, dt), form_and_tangent(True))


def test_full_svd_stays_orthonormal_and_extends_the_thin_one():
  a, da = normal((5, 2), COMPLEX), normal((5, 2), COMPLEX, 1)
  (u, _, _), (du, ds, dvh) = jit(partial(jax.jvp, linalg.svd))((a,), (da,))
  _, thin = jit(partial(jax.jvp, partial(linalg.svd, full_matrices=False)))((a,), (da,))
  assert_near((du[:, :2], ds, dvh), thin)
  assert_near(adjoint(u) @ du, -adjoint(du) @ u)


def test_root_equation_at_a_defective_matrix():
  x, rhs = np.array([[2, 1], [0, 2]], COMPLEX), normal((2, 2), COMPLEX)
  y = jit(solve_root_equation)(x, rhs)
  assert_close(x @ y + y @ x, rhs)
  assert_differentiates(lambda x: solve_root_equation(x, rhs), x)


def test_sqrtm_at_diagonal_matrices():
  for mode in jax.jacfwd, jax.jacrev:
    jacobian = jit(mode(lambda a: jsl.sqrtm(a).real))
    for roots in np.array([[2.0, 3.0], [2.0, 2.0]]):
      expected = np.diag(1 / (roots + roots[:, None]).ravel())
      assert_close(jacobian(np.diag(roots**2)).reshape(4, 4), expected)


def sylvester(a):
  return jsl.solve_sylvester(a, a.T + np.eye(3), normal((3, 3)))


@pytest.mark.parametrize("f", [partial(jsl.funm, func=jnp.exp), sylvester])
def test_callers_of_schur_are_right_or_nan(f):
  da, q = normal((3, 3), seed=1), np.linalg.qr(normal((3, 3))).Q
  forward = jit(lambda a: jax.jvp(f, (a,), (da,)))
  for a in np.diag([1.0, 2.0, 3.0]), np.array([[1, 2, 0], [-1, 1, 0], [0, 0, 3.0]]):
    above, below = (np.asarray(forward(a + h * da)[0]) for h in (STEP, -STEP))
    assert_near(forward(a)[1], (above - below) / STEP / 2)
  repeated = np.diag([2.0, 2.0, 3.0])
  for a in repeated, q @ repeated @ q.T:
    assert np.isnan(forward(a)[1]).all()


def test_normal_schur_block_gives_nan_for_that_matrix_alone():
  a = np.array([[[1.0, 2.0], [-2.0, 1.0]], [[1.0, 2.0], [-1.0, 1.0]]])
  _, (_, dz) = jit(partial(jax.jvp, linalg.schur))((a,), (normal(a.shape),))
  assert np.isnan(dz[0]).all() and np.isfinite(dz[1]).all()


@pytest.mark.parametrize("mode", [jax.jacfwd, jax.jacrev])
def test_repeated_eigenvalue_spoils_only_its_own_vectors(mode):
  a = np.diag([2.0, 2.0, 7.0])
  expected = np.zeros((3, 3, 3))
  expected[[0, 0, 1, 1], [0, 2, 1, 2], [2, 0, 2, 1]] = np.sign(jnp.linalg.eigh(a)[1][2, 2]) / 10
  for transform in jit, lambda f: f:
    assert_close(transform(mode(lambda a: jnp.linalg.eigh(a)[1][:, 2]))(a), expected)
  assert np.isnan(jit(mode(lambda a: jnp.linalg.eigh(a)[1][:, 0]))(a)).any((1, 2)).all()


@pytest.mark.parametrize("mode", [jax.jacfwd, jax.grad])
def test_matrix_function_at_a_repeat_is_never_finite_and_wrong(mode):
  # As log 1 = 0, this sends the same cotangents to `eigh` as a use of the last vector alone.
  def f(a):
    w, v = jnp.linalg.eigh(a)
    return (v * jnp.log(w) @ v.T)[0, 1:].sum()

  assert np.isnan(jit(mode(f))(np.diag([1.0, 1.0, 7.0]))[0, 1])


def test_gradient_of_eigenvectors_transposes_again():
  a, da = normal((3, 3)), normal((3, 3), seed=1)

  @jit
  def both_ways(a):
    v, pullback = jax.vjp(lambda a: linalg.eigh(a)[0], a)
    return jax.linear_transpose(pullback, v)((da,))[0], jax.jvp(linalg.eigh, (a,), (da,))[1][0]

  assert_close(*both_ways(a))


def every_rule(a):
  return [
    linalg.hessenberg(a),
    linalg.householder_product(a, a[..., 0, :2]),
    linalg.tridiagonal(a, lower=False),
    linalg.schur(a),
    # JAX's `sqrtm` itself cannot be traced on explicit or manual axes.
    solve_root_equation(jax.lax.complex(a @ a.mT, a), jax.lax.complex(a, a)),
    linalg.svd(a[..., :2]),
    linalg.eigh(a),
    jax.vmap(lambda a: (linalg.eigh(a), linalg.svd(a[:2])))(a),
  ]


@pytest.fixture(scope="module")
def batch_and_gradient():
  a = normal((4, 3, 3))
  return a, jit(jax.grad(loss_of(every_rule)))(a)


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("axes", ["Auto", "Explicit", "Manual"])
def test_sharded_batch_needs_no_collective(axes, batch_and_gradient):
  a, expected = batch_and_gradient
  mesh = jax.make_mesh((2,), ("x",), (AxisType.Auto if axes == "Auto" else AxisType.Explicit,))
  f, sharding = jax.grad(loss_of(every_rule)), NamedSharding(mesh, P("x"))
  if axes == "Manual":
    f = jax.shard_map(f, mesh=mesh, in_specs=P("x"), out_specs=P("x"))
  with jax.set_mesh(mesh):
    a = jax.device_put(a, sharding)
    compiled = jit(f).lower(a).compile()
    gradient = compiled(a)
  assert not hlo.collectives(compiled.as_text())
  assert gradient.sharding.is_equivalent_to(sharding, 3)
  assert_near(gradient, expected)


def test_rules_hold_on_stock_kernels_in_single_precision_and_strict_modes():
  def f(a):
    return jax.jvp(every_rule, (a,), (a,))

  with disabled(), jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
    lowered = lower(f, normal((2, 3, 3), np.float32))
  assert not served_ops(lowered.as_text())
  results, tangents = map(jax.tree.leaves, lowered.out_info)
  assert [(x.shape, x.dtype) for x in tangents] == [(x.shape, x.dtype) for x in results]


def test_sqrtm_that_was_traced_before_activation_is_refused():
  stdout, _ = run_python("""
    import jax, numpy as np
    a, da = np.diag(np.float32([4, 9])), np.float32([[0, 1], [0, 0]])
    from jax.extend.core import jaxpr_as_fun
    traced = jax.make_jaxpr(jax.scipy.linalg.sqrtm)(a)
    early = jax.jit(lambda a: jaxpr_as_fun(traced)(a)[0])
    import jax_linalg
    def _sqrtm(a):
      return 3 * a
    def _sqrtm_triu(a):
      return 4 * a
    mapped = jax.jit(lambda a: jax.vmap(early)(a[None])[0])
    for f in early, mapped, jax.scipy.linalg.sqrtm, jax.jit(_sqrtm), jax.jit(_sqrtm_triu):
      try:
        print(f"{jax.jvp(f, (a,), (da,))[1][0, 1].real:.3f}")
      except NotImplementedError as error:
        print(error)
    print(jax.grad(jax.jit(_sqrtm_triu))(1.0))
  """)
  lines = stdout.splitlines()
  assert all("import jax_linalg first" in line for line in lines[:2])
  assert lines[2:] == ["0.200", "3.000", "4.000", "4.0"]


def test_otherwise_jit_is_left_alone_and_the_recurrence_may_have_any_name():
  stdout, _ = run_python("""
    import jax, numpy as np
    from jax._src.scipy import linalg
    from jax.interpreters import ad
    rules = dict(ad.primitive_jvps)
    recurrence = vars(linalg).pop("_sqrtm_triu")
    import jax_linalg
    linalg._sqrtm_triu = recurrence
    print(*sorted(p.name for p, rule in rules.items() if ad.primitive_jvps[p] is not rule))
    a, da = np.diag(np.float32([4, 9])), np.float32([[0, 1], [0, 0]])
    print(f"{jax.jvp(linalg.sqrtm, (a,), (da,))[1][0, 1].real:.3f}")
  """)
  assert stdout.splitlines() == ["eigh svd", "0.200"]


@pytest.mark.parametrize("f", [jnp.linalg.eigvalsh, lambda a: jnp.linalg.eigh(a)[1]])
def test_jet_of_a_derivative_of_eigh(f):
  a, *directions = (normal((3, 3), seed=seed) for seed in range(4))
  result, linear = jax.linearize(f, a)
  pullback = jax.vjp(f, a)[1]
  for g, xs in (linear, directions), (lambda y: pullback(y)[0], [result, 2 * result, -result]):
    first, rest = jet(g, xs[:1], [xs[1:]])
    assert_near([first, *rest], [g(x) for x in xs])  # A linear map acts on each term alone.
