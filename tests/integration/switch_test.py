"""JAX_LINALG, JAX_LINALG_SKIP and `disabled()`."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_linalg
from fresh_process import run_python
from jax_linalg import _jax, disabled
from op_examples import EXAMPLES, loss_of
from serving import lower, served_ops

pytestmark = pytest.mark.usefixtures("forced")

(A,) = EXAMPLES["cholesky"].args(3)
ALL = {"cholesky", "lu", "qr"}


def factor(a):
  return jnp.linalg.cholesky(a) + jax.lax.linalg.lu(a)[0] + jnp.linalg.qr(a, mode="r")


def served(f, *args):
  return served_ops(lower(f, *(args or [A])).as_text())


def optimised_programs():
  """The compiled text of several programs, without names, source locations or our marks."""

  def filter_step(p, a):
    gain = jnp.linalg.solve(p + a, p)
    return p - p @ gain + a, factor(p)

  programs = [
    factor,
    jax.grad(loss_of(lambda a: jnp.linalg.inv(jnp.linalg.cholesky(a)))),
    lambda a: jax.lax.scan(filter_step, a[0], a),
  ]
  texts = []
  for f in programs:
    text = lower(f, A.astype(np.float32)).compile().as_text()
    text = text[re.search(r"^(%|ENTRY)", text, re.MULTILINE).start() :]
    text = re.sub(r',?jax_linalg_(skip|force)_\w+="true",?', "", text)
    text = re.sub(r", (metadata=\{[^}]*\}|frontend_attributes=\{\})", "", text)
    texts.append(re.sub(r"%[\w.-]+|[\w.-]+(?=: )", "_", text))
  return texts


def test_disabled_compiles_what_jax_compiles_without_the_plugin():
  script = f"""
    import json, runpy, conftest, jax_linalg
    tests = runpy.run_path({__file__!r})
    assert not tests["served"](tests["factor"])
    assert "JAX_LINALG=0" in jax_linalg.explain(tests["factor"], tests["A"])[0].reason
    print(json.dumps(tests["optimised_programs"]()))
  """
  stdout, stderr = run_python(script, JAX_LINALG="0")
  assert "jax-linalg" not in stderr
  with disabled():
    assert optimised_programs() == json.loads(stdout)


def test_skip_turns_off_the_named_ops_and_their_inner_primitives():
  script = """
    import jax, jax_linalg, numpy as np
    from serving import lower, served_ops
    linalg, a = jax.lax.linalg, np.ones((3, 4, 4), np.float32)
    f = lambda a: (linalg.cholesky(a), linalg.lu(a), linalg.qr(a), linalg.qr(a + 1)[1])
    print(*served_ops(lower(f, a).as_text()))
    print(*served_ops(lower(linalg.householder_product, a, a[:, 0]).as_text()))
    print(jax_linalg.explain(linalg.lu, a)[0].reason)
  """
  stdout, stderr = run_python(
    script, JAX_LINALG_SKIP="lu, QR,colesky fusion region", JAX_LINALG_FORCE="all"
  )
  assert stdout.splitlines() == ["cholesky", "householder_product", "turned off by JAX_LINALG_SKIP"]
  assert stderr.count("no op is called 'colesky';") == 1


@pytest.mark.parametrize("op", EXAMPLES)
def test_an_op_that_is_off_takes_its_inner_primitives_along(op):
  f, args = EXAMPLES[op].f, EXAMPLES[op].args(3)
  assert served(f, *args) == {op}
  assert served(disabled(op)(f), *args) == set()


@pytest.mark.parametrize("wrap", [jax.jit, lambda f: f], ids=["jitted", "eager"])
def test_calls_that_are_already_compiled_switch_both_ways(wrap, monkeypatch):
  # Only what runs can tell which executable a call picked, so the kernel's is made to differ.
  def wrong_way(ctx, target, operands, batch_rank, flags):
    return custom_call(ctx, target, operands, batch_rank, {**flags, "lower": True})

  custom_call = _jax.custom_call
  monkeypatch.setattr(_jax, "custom_call", wrong_way)
  f = wrap(lambda a: jax.lax.linalg.triangular_solve(a, a, left_side=True, lower=False))
  a = np.tile(np.array([[1.0, 0], [1, 1]]), (23, 1, 1))
  try:
    for _ in range(2):
      assert np.asarray(f(a))[0, 1, 0] == 0
      with disabled():
        assert np.asarray(f(a))[0, 1, 0] == 1
  finally:
    jax.clear_caches()


def custom_vjp(f):
  g = jax.custom_vjp(f)
  g.defvjp(lambda a: (f(a), a), lambda a, cotangent: (f(a) * cotangent,))
  return jax.value_and_grad(loss_of(g))


TRANSFORMATIONS = {
  "jit": jax.jit,
  "vmap": jax.vmap,
  "scan": lambda f: lambda a: jax.lax.map(f, a),
  "cond": lambda f: lambda a: jax.lax.cond(a.sum() > 0, f, jnp.sin, a),
  "grad": lambda f: jax.grad(loss_of(f)),
  "grad of jit": lambda f: jax.grad(loss_of(jax.jit(f))),
  "grad of remat": lambda f: jax.grad(loss_of(jax.checkpoint(f))),
  "grad of scan": lambda f: jax.grad(loss_of(lambda a: jax.lax.map(f, a))),
  "custom_vjp": custom_vjp,
}


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_holds_inside_and_around_transformations(name):
  def f(a):
    return jnp.linalg.solve(a, jnp.linalg.cholesky(a))

  transform = TRANSFORMATIONS[name]
  products = {"matmul"} if name in ("grad", "grad of jit", "grad of remat") else set()
  assert served(transform(f)) == {"cholesky", "lu", "triangular_solve"} | products
  assert served(transform(disabled()(f))) == set()
  assert served(disabled("lu")(transform(f))) == {"cholesky", "triangular_solve"} | products


def test_holds_for_what_was_traced_before():
  _, linear = jax.linearize(jax.jit(jnp.linalg.cholesky), A)
  assert served(linear) == {"triangular_solve", "matmul"}
  assert served(disabled()(linear)) == set()
  assert {call.kernel for call in jax_linalg.explain(disabled()(linear), A)} == {None}


def test_holds_for_its_block_only():
  def f(a):
    before = jnp.linalg.cholesky(a)
    with disabled():
      within = jnp.linalg.cholesky(a)
    return before, within, jnp.linalg.cholesky(a)

  calls = jax_linalg.explain(f, A)
  assert [call.kernel is not None for call in calls] == [True, False, True]
  text = lower(f, A).as_text()
  assert "@jax_linalg_cholesky" in text and "potrf" in text


def test_nested_blocks_add_up_and_unwind():
  with disabled("lu"):
    with pytest.raises(ZeroDivisionError), disabled("qr"):
      assert served(factor) == {"cholesky"}
      raise ZeroDivisionError
    assert served(factor) == {"cholesky", "qr"}
  assert served(factor) == ALL


def test_holds_for_one_thread():
  with ThreadPoolExecutor(1) as other, disabled():
    assert other.submit(jax_linalg.forced()(served), factor).result() == ALL
    assert served(factor) == set()


def test_decorated_function_can_be_called_again_and_from_itself():
  @disabled("lu")
  def f(a, depth=1):
    return f(a, depth - 1) if depth else factor(a)

  assert served(f) == served(f) == {"cholesky", "qr"}
  assert served(factor) == ALL


def test_mistakes_are_reported_at_once():
  with pytest.raises(ValueError, match=r"no op is called 'inv'; the ops are .*cholesky"):
    disabled("inv")
  with pytest.raises(ValueError, match="no op is called"):
    disabled(["lu"])
  with pytest.raises(TypeError, match="parentheses"):
    disabled(factor)
