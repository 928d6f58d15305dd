"""Where regions form, where they end, and that a program behaves around them as it did."""

import functools
import warnings

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify, io_callback
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from accuracy import assert_close, assert_same_bits
from fresh_process import run_python
from hlo import collectives
from jax_linalg import disabled
from jax_linalg._plugin import failure
from regions import (
  count_regions,
  forcing_regions,
  operations_outside,
  run_in_one_region,
  words_of_region,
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


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 16])
def test_everyday_functions_are_one_kernel_each(n, dtype):
  a = definite(300, n, dtype=dtype) / 4
  calls = [
    (jnp.linalg.solve, a[..., ::-1, :], a[..., :3]),
    (jnp.linalg.inv, a[..., ::-1, :]),
    (jnp.linalg.cholesky, a),
    *[(jsl.expm, -a)] * (n < 16),
  ]
  for f, *args in calls:
    lowered = f.lower(*args)  # As an eager call lowers it.
    text = lowered.as_text()
    assert (count_regions(text), operations_outside(text)) == (1, set())
    assert_close(lowered.compile()(*args), run_stock(f, *args), 100 * n * np.finfo(dtype).eps)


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


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 4, 9])
def test_a_symmetrised_cholesky_is_one_kernel_with_the_same_bits(n, dtype):
  a = definite(19, n, dtype=dtype) + np.tri(n, k=-1, dtype=dtype) / 9
  a[5, -1, -1] = -1

  def without_tril(a):
    return lax.linalg.cholesky_p.bind((a.real + a.real.mT) / 2)

  for f in jnp.linalg.cholesky, without_tril:
    with jax_linalg.forced("cholesky"):
      expected = np.asarray(lower(f, a).compile()(a))
    np.testing.assert_array_equal(run_in_one_region(f, a), expected)
    with forcing_regions():
      assert str(list(b"symmetrised_cholesky"))[1:-1] in words_of_region(lower(f, a).as_text())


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


@pytest.mark.parametrize("batch", [2, 4, 15, 16, 17, 1500])
def test_sums_over_the_batch_count_each_example_once(batch):
  f = jax.value_and_grad(filtered, (0, 1))
  with forcing_regions():
    assert "while" not in lower(f, A[0], definite(batch, 4)).as_text()
    assert regions_of(f, A[0], definite(batch, 4)) == 1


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
  assert regions_of(f, A[:7], A[7:18]) == 1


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
  f = jax.grad(functools.partial(filtered, steps=100), 1)
  assert regions_of(f, A[0] / 9, A) == 1
  monkeypatch.setattr(interpreter, "MOST_CELLS", 2000)
  assert regions_of(f, A[0] / 9, A) == 2
  monkeypatch.setattr(interpreter, "MOST_CELLS", 10)
  assert regions_of(f, A[0] / 9, A) == 0


def test_a_long_series_streams_through_little_scratch():
  def f(xs):
    return lax.scan(lambda a, x: (jnp.tanh(whiten(a @ a.T / 9 + x)),) * 2, xs[0], xs)[1]

  xs = definite(9, 10_000, 4)
  assert_close(run_in_one_region(jax.vmap(f), xs), run_stock(jax.vmap(f), xs), 1e-12)


@pytest.mark.parametrize(
  "f, shape",
  [
    (lambda x: jnp.tanh(x @ x.T).sum(0), (64, 64)),
    (lambda x: jax.nn.softmax(x @ x.mT) @ x, (8, 128, 64)),
    (lambda x: lax.scan(lambda c, row: (c * row, c), x[0], jax.jit(jnp.sin)(x)), (9, 50, 3)),
  ],
)
def test_other_programs_lower_exactly_as_without_regions(f, shape, monkeypatch):
  x = jax.ShapeDtypeStruct(shape, np.float32)
  monkeypatch.delattr(finding, "form_regions")  # It is not even looked at.
  assert "jax_linalg" not in lower(f, x).as_text()


def test_a_lone_kernel_stays_as_it_is():
  assert served_ops(lower(lax.linalg.lu, A).as_text()) == {"lu"}


def test_explain_lists_each_call_and_says_what_ends_a_region():
  def f(a):
    return lax.lgamma(whiten(a))

  explained = jax_linalg.explain(f, A)
  assert [(call.op, call.kernel) for call in explained] == [
    ("cholesky", "jax_linalg_region"),
    ("matmul", "jax_linalg_region"),
  ]
  *_, summary, ending = str(explained).splitlines()
  assert "equations for each of 200 examples" in summary
  assert "ends at lgamma: it is not supported in regions" in ending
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


def test_a_scatter_that_would_copy_a_long_array_for_each_update_is_left_to_xla():
  f = jax.vmap(lambda a, x: (x * whiten(a)[0, 0]).at[jnp.int32(x * 200)].max(x))
  x = np.random.default_rng(0).random((len(A), 200))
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


def test_a_failure_of_the_pass_gives_the_original_program_and_one_warning(monkeypatch):
  def broken(*args):
    raise KeyError("it has moved")

  monkeypatch.setattr(failure, "problems", {})
  monkeypatch.setattr(finding, "encode", broken)
  with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    texts = [lower(whiten, a).as_text() for a in (A, A[1:])]
  assert ["it has moved" in str(warning.message) for warning in caught] == [True]
  assert [served_ops(text) for text in texts] == [{"cholesky", "matmul"}] * 2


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
  assert run_python(script)[0].split() == []
  assert run_python(script)[0].split() == ["hit"]


@pytest.mark.parametrize("kind", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_on_several_devices_regions_form_only_within_shard_map(kind):
  mesh = jax.make_mesh((8,), ("x",), axis_types=(kind,))
  a = jax.device_put(A, NamedSharding(mesh, P("x")))

  @jax.shard_map(mesh=mesh, in_specs=(P(), P("x")), out_specs=(P(), P("x")))
  def mapped(p, a):
    return lax.psum(filtered(lax.pcast(p, "x", to="varying"), a), "x"), whiten(a)

  lowered = lower(mapped, A[0], a)
  assert count_regions(lowered.as_text()) and "while" not in lowered.as_text()
  assert collectives(lowered.compile().as_text()) == {"all-reduce": 1}
  assert_close(
    lowered.compile()(A[0], a), run_stock(lambda a: (filtered(A[0], a), whiten(a)), A), 1e-12
  )
  assert not count_regions(lower(whiten, a).as_text())


def call_region(words, x):
  call = jax.ffi.ffi_call("jax_linalg_region", jax.ShapeDtypeStruct(x.shape, x.dtype))
  return np.asarray(jax.jit(lambda x: call(x, program=np.array(words, np.int32)))(x))


# Stored executables hold programs like this one, of version 1: sqrt(x + 1) for 5 examples of 2.
STORED = [1, 0, 5, 0, 0, 1, 5, 1, 2, 4, 10, 0, 2, 4, 10, 0, 2, 0, 1, 0x3F800000, 0x3F800000]
STORED += [5, 0, 0, 16, 1, 0, 2]  # Load.
STORED += [0, 12, 2, 48, 16, 0, 32, 0]  # Add.
STORED += [1, 174, 2, 16, 48, 16]  # Take the roots.
STORED += [6, 1, 0, 1, 0, 2, 16, 32]  # Store.


def test_version_one_keeps_its_meaning():
  x = np.arange(10, dtype=np.float32).reshape(5, 2)
  np.testing.assert_array_equal(call_region(STORED, x), np.sqrt(x + 1))


@pytest.mark.parametrize(
  "words, shape, problem",
  [
    ([2, *STORED[1:]], (5, 2), "version 2"),
    (STORED[:-1], (5, 2), "ends too early"),
    ([*STORED, 99], (5, 2), "instruction is unknown"),
    ([*STORED[:-1], 80], (5, 2), "cell is out of range"),
    (STORED, (4, 2), "wrong size"),
  ],
)
def test_a_malformed_program_is_an_error(words, shape, problem):
  with pytest.raises(jax.errors.JaxRuntimeError, match=problem):
    call_region(words, np.ones(shape, np.float32))
