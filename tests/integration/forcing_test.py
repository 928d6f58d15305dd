"""`forced()` and JAX_LINALG_FORCE."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.extend.core
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_linalg
from fresh_process import run_python
from jax_linalg import _jax, disabled, forced
from op_examples import loss_of
from serving import lower, served_ops

# The routes leave so large a matrix to stock JAX.
LARGE = jax.ShapeDtypeStruct((1, 500, 500), np.float32)
ALL = {"cholesky", "hessenberg", "eigh"}


def factor(a):
  return jnp.linalg.cholesky(a) + lax.linalg.hessenberg(a)[0] + jnp.linalg.eigh(a)[1]


def served(f):
  return served_ops(lower(f, LARGE).as_text())


def test_takes_the_named_kernels_or_all():
  assert served(factor) == set()
  assert served(forced("cholesky", "eigh")(factor)) == {"cholesky", "eigh"}
  assert served(forced()(factor)) == served(forced("all")(factor)) == ALL
  assert served(forced("second_body")(factor)) == set()


def test_the_variable_adds_to_the_blocks_whenever_a_program_is_lowered(monkeypatch):
  monkeypatch.setenv("JAX_LINALG_FORCE", "cholesky, EIGH")
  assert served(factor) == {"cholesky", "eigh"}
  assert served(forced("hessenberg")(factor)) == ALL
  assert served(disabled("eigh")(factor)) == {"cholesky"}
  monkeypatch.setenv("JAX_LINALG_FORCE", "all")
  assert served(factor) == ALL


def test_disabled_wins_from_inside_and_from_outside():
  assert served(forced()(disabled("hessenberg")(factor))) == ALL - {"hessenberg"}
  assert served(disabled("hessenberg")(forced("hessenberg", "eigh")(factor))) == {"eigh"}
  assert served(disabled()(forced()(factor))) == set()


@pytest.mark.parametrize("wrap", [jax.jit, lambda f: f], ids=["jitted", "eager"])
def test_calls_that_are_already_compiled_switch_both_ways(wrap, monkeypatch):
  # Only what runs can tell which executable a call picked, so the kernel's is made to differ.
  monkeypatch.setattr(_jax, "custom_call", lambda ctx, *args: _jax.zeros(ctx))
  f, a = wrap(lax.linalg.cholesky), np.eye(LARGE.shape[-1], dtype=np.float32)
  try:
    for _ in range(2):
      np.testing.assert_array_equal(f(a), a)
      with forced():
        assert not np.any(f(a))
  finally:
    jax.clear_caches()


TRANSFORMATIONS = {
  "jit": jax.jit,
  "vmap": jax.vmap,
  "scan": lambda f: lambda a: lax.map(f, a),
  "cond": lambda f: lambda a: lax.cond(a.sum() > 0, f, jnp.sin, a),
  "grad": lambda f: jax.grad(loss_of(f)),
  "grad of remat": lambda f: jax.grad(loss_of(jax.checkpoint(f))),
}


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_holds_inside_and_around_transformations(name, without_regions):
  transform, f = TRANSFORMATIONS[name], jnp.linalg.cholesky
  expected = {"cholesky", "triangular_solve"} if "grad" in name else {"cholesky"}
  assert served(transform(f)) == set()
  assert served(transform(forced(*expected)(f))) == expected
  assert served(forced(*expected)(transform(f))) == expected


def test_holds_for_what_was_traced_before():
  jaxpr = jax.make_jaxpr(jax.jit(factor))(LARGE)
  assert served(forced()(jax.extend.core.jaxpr_as_fun(jaxpr))) == ALL


def test_holds_for_its_block_only():
  def f(a):
    before = jnp.linalg.cholesky(a)
    with forced():
      within = jnp.linalg.cholesky(a)
    return before, within, jnp.linalg.cholesky(a)

  assert [call.kernel is not None for call in jax_linalg.explain(f, LARGE)] == [False, True, False]


def test_holds_for_one_thread():
  with ThreadPoolExecutor(1) as other, forced():
    assert other.submit(served, factor).result() == set()
    assert served(factor) == ALL


def test_a_forced_op_joins_a_region_only_if_regions_are_forced_too():
  def is_in_a_region(f):
    return "cholesky" not in served_ops(lower(f, np.ones((1000, 3, 3), np.float32)).as_text())

  def f(a):
    return jnp.exp(jnp.linalg.cholesky(a))

  assert not is_in_a_region(forced()(f))
  assert is_in_a_region(forced("all", "region")(f))
  assert not is_in_a_region(forced("region")(disabled("region")(f)))


def test_mistakes_are_reported_at_once():
  with pytest.raises(ValueError, match=r"no op is called 'fusion'; the ops are .*second_body"):
    forced("fusion")
  with pytest.raises(TypeError, match=r"@jax_linalg.forced\(\) with parentheses"):
    forced(factor)


def test_the_variable_warns_of_a_name_that_it_does_not_know():
  _, stderr = run_python("import jax_linalg", JAX_LINALG_FORCE="lu,region,all,second_body,choleski")
  assert "ignores part of JAX_LINALG_FORCE: no op is called 'choleski';" in stderr
