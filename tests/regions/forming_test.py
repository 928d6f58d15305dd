"""Where regions form, where they end, and that a program behaves around them as it did."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify, io_callback
from jax.extend.core import Primitive
from jax.interpreters import mlir

import jax_linalg
from accuracy import assert_close, assert_same_bits
from fresh_process import run_python
from jax_linalg import disabled
from jax_linalg._regions import install, rewrite, targets
from jax_linalg._regions.ir import instructions as ir
from regions import (
  compiled_programs,
  count_regions,
  forcing_regions,
  operations_outside,
  run_in_one_region,
)
from serving import DTYPES, lower, run_stock, served_ops


def definite(*shape, dtype=np.float64):
  x = np.random.default_rng(0).standard_normal((2, *shape, shape[-1]))
  x = x[0] + 1j * x[1] if np.dtype(dtype).kind == "c" else x[0]
  return (x @ x.conj().mT / shape[-1] + np.eye(shape[-1])).astype(dtype)


A = definite(200, 4)


def whiten(a):
  return jnp.tanh(jnp.linalg.cholesky(a)) @ a


def regions_of(f, *args, tolerance=1e-12):
  """How many regions the program has, having checked its results against stock JAX."""
  lowered = lower(f, *args)
  assert_close(lowered.compile()(*args), run_stock(f, *args), tolerance)
  return count_regions(lowered.as_text())


def kernels_of(f, *args):
  (program,) = compiled_programs(f, *args)
  return [x.call.name for x in ir.walk(program.instructions) if isinstance(x, ir.Kernel)]


@pytest.mark.parametrize(
  "n, dtype", [(3, "float32"), (3, "complex128"), (16, "float64"), (16, "complex64")]
)
def test_everyday_functions_are_one_kernel_each(n, dtype):
  a = definite(300, n, dtype=dtype) / 4
  calls = [
    ("solve", jnp.linalg.solve, a[..., ::-1, :], a[..., :3]),
    ("solve", jnp.linalg.inv, a[..., ::-1, :]),
    ("symmetrised_cholesky", jnp.linalg.cholesky, a),
    *[(None, jsl.expm, -a)] * (n < 16),
  ]
  for kernel, f, *args in calls:
    assert_close(run_in_one_region(f, *args), run_stock(f, *args), 100 * n * np.finfo(dtype).eps)
    assert kernel is None or kernels_of(f, *args) == [kernel]


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_op_gives_the_bits_of_its_kernel(dtype):
  linalg = lax.linalg
  a = definite(19, 5, dtype=dtype) + np.triu(np.ones((5, 5), dtype), 1)

  def ops(a):
    v, taus = linalg.hessenberg(a)
    return [
      linalg.cholesky(a, symmetrize_input=False),
      [linalg.triangular_solve(a, a[:, :2], lower=lower) for lower in (False, True)],
      linalg.lu(a[:, :3]),
      linalg.qr(a[..., :3], pivoting=True),
      linalg.qr(a)[1],
      linalg.householder_product(v, taus),
      linalg.ormqr(v, taus, a),
      linalg.tridiagonal_solve(a[:, 0], a[:, 1], a[:, 2], a),
      linalg.tridiagonal(a),
      linalg.eigh(a, lower=False, symmetrize_input=False),
      linalg.eigh(a[:, :3, :3], symmetrize_input=False)[1],
      linalg.svd(a[:, :4]),
      linalg.schur(a),
      linalg.eig(a),
      jnp.fft.fft2(a),
      jnp.fft.irfft(jnp.fft.rfft(a.real.reshape(19, 25))),
      jax_linalg.inv(a),
      jax_linalg.slogdet(a),
      jax_linalg.expm(a),
      jax_linalg.sqrtm(a),
      jax_linalg.polar(a),
    ]

  with jax_linalg.forced("all"):
    alone = lower(ops, a)
  assert "region" not in served_ops(alone.as_text())
  assert_same_bits(run_in_one_region(ops, a), jax.tree.map(np.asarray, alone.compile()(a)))


@pytest.mark.parametrize(
  "n, dtype", [(2, "float32"), (2, "complex128"), (4, "complex64"), (9, "float64")]
)
def test_a_symmetrised_cholesky_is_one_kernel_with_the_same_bits(n, dtype):
  a = definite(19, n, dtype=dtype) + np.tri(n, k=-1, dtype=dtype) / 9
  a[5, -1, -1] = -1

  def without_tril(a):
    return lax.linalg.cholesky_p.bind((a.real + a.real.mT) / 2)

  for f in jnp.linalg.cholesky, without_tril:
    with jax_linalg.forced("cholesky"):
      expected = np.asarray(lower(f, a).compile()(a))
    np.testing.assert_array_equal(run_in_one_region(f, a), expected)
  assert kernels_of(jnp.linalg.cholesky, a) == ["symmetrised_cholesky"]


@pytest.mark.parametrize(
  "f",
  [lambda a: (a + a.mT) / 3, lambda a: (a + (2 * a).mT) / 2, lambda a: (a + a[:, ::-1]) / 2],
)
def test_other_means_are_not_taken_for_the_hermitian_part(f):
  a = A[:4] + np.tri(4, k=-1) / 9 + 9 * np.eye(4)
  with forcing_regions():
    assert regions_of(
      lambda a: jnp.nan_to_num(lax.linalg.cholesky(f(a), symmetrize_input=False)), a
    )


def filtered(p, a, steps=5):
  def step(a, _):
    a = jnp.tanh(a @ p @ a.mT) / 9 + jnp.eye(4)
    return a, jnp.log(jnp.linalg.cholesky(a).diagonal(0, -2, -1)).sum()

  return lax.scan(step, a, length=steps)[1].sum()


@pytest.mark.parametrize("batch", [2, 4, 17, 1500])
def test_sums_over_the_batch_count_each_example_once(batch):
  f = jax.value_and_grad(filtered, (0, 1))
  with forcing_regions():
    assert "while" not in lower(f, A[0], definite(batch, 4)).as_text()
    assert regions_of(f, A[0], definite(batch, 4))


def test_sums_do_not_depend_on_the_threads():
  script = f"""
    import runpy, conftest, jax
    tests = runpy.run_path({__file__!r})
    f, args = jax.grad(tests["filtered"]), (tests["A"][0], tests["definite"](5000, 4))
    assert tests["count_regions"](tests["lower"](f, *args).as_text())
    print(jax.jit(f)(*args).tobytes().hex())
  """
  assert run_python(script, PJRT_NPROC="1")[0] == run_python(script, PJRT_NPROC="8")[0]


def test_no_bit_depends_on_the_other_examples():
  def f(a):
    return lax.while_loop(lambda a: a.sum() > 1, lambda a: jnp.sin(whiten(a @ a.T)) / 3, a)

  order = np.random.default_rng(0).permutation(len(A))
  others = np.where(np.arange(len(A))[:, None, None] % 2, A, np.nan)
  first, shuffled, beside_nan = (run_in_one_region(jax.vmap(f), a) for a in (A, A[order], others))
  assert_same_bits(shuffled, first[order])
  assert_same_bits(beside_nan[1::2], first[1::2])


def test_lanes_span_nested_batches_whose_operands_have_one_axis_each():
  f = jax.vmap(jax.vmap(lambda a, b: (whiten(a + b), jnp.exp(a)), (None, 0)), (0, None))
  with forcing_regions():
    assert regions_of(f, A[:7], A[7:18]) == 1
  (program,) = compiled_programs(lambda *x: f(*x)[0], A[:7], A[7:18])
  assert program.batch_shape == (7, 11)


def test_a_batch_that_shares_a_loop_but_nothing_else_joins_it():
  def f(a, count):
    return lax.fori_loop(0, 3, lambda _, s: (whiten(s[0] @ s[0].T + A[0]), s[1] * 2), (a, count))

  run_in_one_region(jax.vmap(f), A, A[:, 0])


MIXES = {
  "mean": lambda x: x - x.mean(0),
  "largest": lambda x: x - x.max(0),
  "shift": lambda x: jnp.roll(x, 1, 0),
  "transposition": lambda x: x.swapaxes(0, 1),
  "running sum": lambda x: jnp.cumsum(x, 0),
  "product": lambda x: jnp.einsum("ab,bij->aij", x[:, 0], x),
  "scan": lambda x: lax.scan(lambda total, row: (total + row, total), x[0], x)[1],
  "gather": lambda x: x[x[:, 0, 0].argsort()],
  "merged axes": lambda x: x.reshape(16, 4)[::-1].reshape(4, 4, 4),
}


@pytest.mark.parametrize("name", MIXES)
def test_mixing_the_examples_ends_a_region_even_if_all_sizes_are_equal(name):
  def f(a):
    x = MIXES[name](whiten(a))
    return whiten(x @ x.mT + jnp.eye(4))

  with forcing_regions():
    count = regions_of(f, A[:4])
    assert count > (0 if operations_outside(lower(f, A[:4]).as_text()) else 1)


def test_a_primitive_that_only_has_a_known_name_is_not_taken_for_it():
  impostor = Primitive("neg")
  impostor.def_abstract_eval(lambda x: x)
  mlir.register_lowering(impostor, mlir.lower_fun(lambda x: 2 * x, multiple_results=False))
  assert regions_of(lambda a: impostor.bind(whiten(a)), A) == 1


def test_a_region_that_needs_too_much_scratch_is_split(monkeypatch):
  def regions_with(most_cells):
    target = dataclasses.replace(targets.target_of("cpu"), most_cells=most_cells)
    monkeypatch.setattr(rewrite, "target_of", lambda platform: target)
    return regions_of(jax.grad(functools.partial(filtered, steps=100), 1), A[0] / 9, A)

  assert regions_with(10**6) == 1
  assert regions_with(2000) > 1
  assert regions_with(1) == 0


def test_a_long_series_streams_through_little_scratch():
  def f(xs):
    return lax.scan(lambda a, x: (jnp.tanh(whiten(a @ a.T / 9 + x)),) * 2, xs[0], xs)[1]

  xs = definite(9, 10_000, 4)
  assert_close(run_in_one_region(jax.vmap(f), xs), run_stock(jax.vmap(f), xs), 1e-12)


@pytest.mark.parametrize(
  "f, shape",
  [
    (lambda x: jnp.tanh(x @ x.T).sum(0), (256, 256)),
    (lambda x: jax.nn.softmax(x @ x.mT) @ x, (64, 128, 64)),
    (lambda x: jnp.sin(x) + 1, (9, 3)),
  ],
)
def test_large_dense_work_and_tiny_programs_are_not_even_read(f, shape, monkeypatch):
  x = jax.ShapeDtypeStruct(shape, np.float32)
  monkeypatch.delattr(install, "rewritten_jaxprs")
  assert "jax_linalg" not in lower(f, x).as_text()


def test_a_function_that_xla_takes_entry_by_entry_starts_a_region_on_longer_axes():
  x = np.random.default_rng(0).random((256, 80))
  assert regions_of(jax.vmap(lambda x: jnp.arctan2(jnp.sin(x), x).sum()), x) == 1


def test_a_lone_kernel_stays_as_it_is():
  assert served_ops(lower(lax.linalg.lu, A).as_text()) == {"lu"}


def test_explain_lists_each_call_and_says_what_ends_a_region():
  def f(a):
    return lax.igamma(2.0, whiten(a))

  explained = jax_linalg.explain(f, A)
  assert [(call.op, call.kernel) for call in explained] == [
    ("cholesky", "jax_linalg_region"),
    ("matmul", "jax_linalg_region"),
  ]
  *_, summary, ending = str(explained).splitlines()
  assert "equations for each of 200 examples" in summary
  assert "ends at igamma: regions do not support it" in ending
  assert ending.endswith(f"forming_test.py:{f.__code__.co_firstlineno + 1}")


def test_arrays_that_a_program_closes_over_reach_the_right_place():
  small, shared, own = jnp.arange(4.0), jnp.asarray(A[3]), jnp.asarray(A[::-1])
  large = jnp.asarray(np.tile(A, (2, 1, 1)))
  inner = jax.jit(lambda a: whiten(a + shared) * small)

  def f(a):
    return (
      lax.fori_loop(0, 2, lambda _, x: x + inner(own), inner(a)) + jax.jit(lambda: large)()[:200]
    )

  assert regions_of(f, A)


@pytest.mark.parametrize("shape", [(len(A), 1, 1), (5000, 1, 1, 1)])
def test_a_derivative_rule_may_bring_an_array_into_a_loop(shape):
  weights = np.random.default_rng(0).random(shape)
  custom = jax.custom_jvp(jnp.sin)
  custom.defjvps(
    lambda tangent, _, x: tangent * (x[:1, :1, :1] * weights).reshape(-1, 200, 1, 1)[0]
  )

  def f(a):
    return lax.fori_loop(0, 3, lambda _, a: a + custom(whiten(a)) / 99, a)

  with forcing_regions():
    assert regions_of(lambda a: jax.jvp(f, (a,), (a,)), A)


def test_a_wide_array_that_is_never_touched_does_no_harm():
  def f(a, unread):
    x = whiten(a)
    return jnp.concatenate([x[0], unread.astype(x.dtype)])[:3], x[:0].astype(np.float64)

  with forcing_regions():
    assert regions_of(jax.vmap(f), np.float32(A), A[:, 0], tolerance=1e-5)


def test_a_sum_over_the_batch_that_is_divided_by_zero_is_infinite():
  def f(a, mask, zero):
    return lax.map(lambda x: (whiten(a * x) * mask).sum() / zero, jnp.arange(1.0, 4))

  mask = np.arange(len(A)).reshape(-1, 1, 1) % 2
  with forcing_regions():
    lowered = lower(f, A, mask, 0.0)
  assert count_regions(lowered.as_text())
  assert np.isposinf(lowered.compile()(A, mask, 0.0)).all()


def test_a_scatter_that_must_combine_many_updates_one_by_one_is_left_to_xla():
  f = jax.vmap(lambda a, x: (x * whiten(a)[0, 0]).at[jnp.int32(x * 300)].max(x))
  x = np.random.default_rng(0).random((len(A), 300))
  with forcing_regions():
    assert "scatter" in operations_outside(lower(f, A, x).as_text())


def test_switches():
  assert served_ops(lower(whiten, A).as_text()) == {"region"}
  assert served_ops(lower(disabled("region")(whiten), A).as_text()) == {"cholesky", "matmul"}
  assert served_ops(lower(disabled()(whiten), A).as_text()) == set()
  assert "potrf" in lower(disabled("cholesky")(whiten), A).as_text()
  assert "dot_general" in lower(disabled("matmul")(whiten), A).as_text()
  traced_before = jax.linearize(jax.jit(whiten), A)[1]
  assert "region" not in served_ops(lower(disabled("region")(traced_before), A).as_text())

  script = """
    import jax, numpy as np
    from serving import lower, served_ops
    print(*served_ops(lower(jax.numpy.linalg.cholesky, np.ones((99, 4, 4), "f")).as_text()))
  """
  assert run_python(script, JAX_LINALG_SKIP="region")[0].split() == ["cholesky"]


def test_effects_keep_their_order():
  seen = []

  def f(a):
    x = whiten(a)
    io_callback(lambda x: seen.append("late value"), None, x, ordered=True)
    io_callback(lambda a: seen.append("early value"), None, a, ordered=True)
    state = jax.new_ref(a)
    state[...] += x
    y = whiten(a + 1) + state[...]
    state[...] = a
    return y + state[...]

  assert regions_of(f, A) >= 1
  assert seen == ["late value", "early value"] * 2


def test_a_loop_with_an_effect_holds_regions():
  seen = []

  def step(i, a):
    jax.debug.callback(seen.append, i, ordered=True)
    return whiten(a @ a.mT + A[0])

  assert regions_of(lambda a: lax.fori_loop(0, 3, step, a), A, tolerance=1e-10) == 1
  assert seen == [0, 1, 2] * 2


def test_donation_checkify_and_debug_nans():
  expected = run_stock(whiten, A)
  donated = jnp.array(A)
  assert_close(jax.jit(whiten, donate_argnums=0)(donated), expected, 1e-12)
  assert donated.is_deleted()

  checked = checkify.checkify(whiten, checkify.float_checks)
  with forcing_regions():
    assert count_regions(lower(checked, A).as_text())
    assert jax.jit(checked)(A)[0].get() is None
    assert "nan" in jax.jit(checked)(-A)[0].get()
  with jax.debug_nans(True), pytest.raises(FloatingPointError):
    jax.jit(whiten)(-A)


def test_an_exported_program_has_no_region():
  exported = jax.export.export(jax.jit(whiten))(A)
  assert not served_ops(exported.mlir_module())
  assert_close(exported.call(A), run_stock(whiten, A), 1e-12)


def test_a_compiled_region_is_found_in_the_cache_by_another_process(tmp_path):
  script = f"""
    import jax, numpy as np
    jax.config.update("jax_compilation_cache_dir", {str(tmp_path)!r})
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.monitoring.register_event_listener(lambda name: "cache_hits" in name and print("hit"))
    a = np.tile(np.eye(3, dtype="f") * 4, (99, 1, 1))
    f = jax.jit(lambda a: jax.numpy.linalg.cholesky(a) @ a)
    assert "jax_linalg_region" in f.lower(a).as_text()
    assert (np.asarray(f(a)) == 2 * a).all()
  """
  assert run_python(script, JAX_LINALG_FORCE="region")[0].split() == []
  assert run_python(script, JAX_LINALG_FORCE="region")[0].split() == ["hit"]


@pytest.mark.parametrize(
  "summary",
  [
    lambda c: c.sum(0),
    lambda c: c.var(0),
    lambda c: c.mean(),
    lambda c: c.max(0),
    lambda c: c[:, 0] @ c,
    lambda c: jax.ops.segment_sum(c, np.arange(len(c)) % 2, 2)[0],
  ],
)
def test_a_summary_of_a_constant_batch_is_that_of_all_its_examples(summary):
  constant = jnp.asarray(A[:35, 0])

  def f(a):
    def step(_, x):
      return jnp.tanh(jnp.einsum("bij,bj->bi", a, x) / 9 + shift)

    shift = summary(constant) / 35
    return lax.fori_loop(0, 5, step, constant)

  with forcing_regions():
    assert regions_of(f, A[:35])


def test_a_view_that_xla_keeps_may_lie_between_regions_of_two_batches():
  def f(a, x):
    def step(_, x):
      rows = jnp.broadcast_to(a.at[::2].multiply(-2), (6, 4))
      for shape in (4, 4), (4, 6), (6, 6):
        rows = jnp.resize(rows, shape)
      return 0.5 * x + 0.4 * jnp.tanh(rows)

    return lax.fori_loop(0, 3, step, x)

  with forcing_regions():
    assert regions_of(f, A[0, 0], definite(6)) > 2
