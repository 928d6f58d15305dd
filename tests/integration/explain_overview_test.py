"""`explain` says how much of a program the plugin runs, and why not more."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jax_linalg import disabled, explain, forced
from jax_linalg.__main__ import main
from jax_linalg._explain import wording
from jax_linalg._plugin import failure
from jax_linalg._regions import install, targets
from jax_linalg._regions.emit.llvm import processors
from jax_linalg._regions.planning import memory
from regions import count_regions
from serving import lower


def shaped(*shape):
  return jax.ShapeDtypeStruct(shape, np.float32)


A = shaped(1000, 3, 3)


def whiten(a):
  return jnp.linalg.cholesky(a @ a.mT + jnp.eye(a.shape[-1], dtype=a.dtype)) @ a


def looping(step):
  return lambda a: lax.scan(lambda a, _: (step(whiten(a)), None), a, length=50)[0]


def unsupported(a):
  return lax.igamma(a, a)


def printing(a):
  jax.debug.print("{}", a[0, 0, 0])
  return a


def mixing(a):
  return a / a.max()


def needing_a_sum(a):
  return a / a.sum()


def in_half_precision(a):
  return jnp.sin(a.astype(jnp.bfloat16)).astype(a.dtype)


def first_line_of(function):
  return f"explain_overview_test.py:{inspect.getsourcelines(function)[1] + 1}"


def words_of(explanation):
  return " ".join(str(explanation).split())


def test_a_program_that_is_one_region():
  explanation = explain(looping(jnp.tanh), A)
  assert explanation.share == pytest.approx(1, abs=0.01) and not explanation.loops
  answer = str(explanation).splitlines()[:3]
  assert answer[0].endswith("of this program's estimated work, in 1 region.")
  assert answer[1:] == [
    "No loop stays with XLA.",
    "Nothing that is left to XLA holds the program back much.",
  ]


@pytest.mark.parametrize(
  "step, culprit, reason, advice",
  [
    (unsupported, "igamma", "do not support it", "out of the loop"),
    (printing, "debug_", "an effect", "Remove the printing"),
    (mixing, "reduce_max", "mixes the examples", "keep a value for each example"),
    (needing_a_sum, "div", "sum over the whole batch", "keep a value for each example"),
    (in_half_precision, "convert_element_type", "bfloat16", "in float32"),
  ],
)
def test_names_the_step_that_keeps_a_loop_with_xla(step, culprit, reason, advice):
  explanation = explain(looping(step), A)
  (loop,), worst = explanation.loops, explanation.obstacles[0]
  assert loop.name == "a scan of length 50" and reason in loop.reason
  assert loop.regions == tuple(region.number for region in explanation.regions) != ()
  assert culprit in worst.step and worst.source.endswith(first_line_of(step))
  assert reason in worst.reason and advice in worst.advice
  answer = " ".join(str(explanation).split("\n\n")[0].split())
  assert "1 loop stays with XLA" in answer and worst.source in answer and worst.advice in answer


def test_a_loop_whose_shared_part_stays_with_xla_is_not_blamed_whole():
  def f(a, scale):
    def step(state, _):
      scale = unsupported(state[1])
      return (whiten(state[0]) * scale, scale), None

    return lax.scan(step, (a, scale), length=50)[0]

  explanation = explain(f, A, shaped())
  assert [loop.reason for loop in explanation.loops] == [wording.PART_OF_A_LOOP]
  assert explanation.share > 0.9


@pytest.mark.parametrize(
  "f, x, reason",
  [
    (lambda x: jnp.tanh(x @ x), shaped(500, 500), wording.LARGE_MATRICES),
    (looping(jnp.tanh), shaped(500, 500), wording.LARGE_MATRICES),
    (lambda x: jnp.exp(x) + x, shaped(1_000_000), wording.LONG_ARRAYS),
    (jnp.sin, shaped(3), wording.LITTLE_WORK),
    (disabled()(looping(jnp.tanh)), A, "turned off by jax_linalg.disabled()"),
  ],
)
def test_says_why_a_program_gains_nothing(f, x, reason):
  explanation = explain(f, x)
  assert explanation.share == 0 and reason in explanation.obstacles[0].reason
  assert str(explanation).startswith("jax-linalg runs none of this program")
  assert reason in words_of(explanation)


def test_counts_kernels_outside_regions():
  explanation = explain(disabled("region")(whiten), A)
  assert explanation.share > 0.3 and not explanation.regions
  assert "kernel call" in str(explanation).splitlines()[0]


def test_says_who_is_faster():
  text = words_of(explain(jnp.linalg.cholesky, shaped(500, 500)))
  assert "Stock JAX runs it because it is faster than our kernel at this size" in text


@pytest.mark.parametrize(
  "between, reason",
  [
    (lambda a: a + unsupported(a), "must wait for `igamma`, which XLA runs in between"),
    (needing_a_sum, "must wait for a sum over the batch"),
  ],
)
def test_says_why_a_region_is_split(between, reason):
  first, _ = explain(forced("region")(lambda a: whiten(between(whiten(a)))), A).regions
  assert any(reason in ending for ending in first.endings), first.endings


def test_says_that_memory_splits_a_region(monkeypatch):
  def has_two_factorisations(stretch, *_):
    return sum(node.name == "cholesky" for node in stretch.nodes) > 1

  monkeypatch.setattr(memory, "takes_too_much", has_two_factorisations)
  first, _ = explain(forced("region")(lambda a: whiten(whiten(a))), A).regions
  assert first.endings and all("too much memory" in ending for ending in first.endings)


def test_advises_shard_map_where_the_sharding_is_not_settled():
  mesh = Mesh(np.array(jax.devices()).reshape(2, 4), ("x", "y"))
  a = jax.ShapeDtypeStruct(A.shape, A.dtype, sharding=NamedSharding(mesh, P("x")))
  f = jax.jit(looping(jnp.tanh), out_shardings=NamedSharding(mesh, P("y")))
  explanation = explain(f, a)
  assert not explanation.regions and "`jax.shard_map`" in explanation.obstacles[0].advice
  assert explain(
    jax.shard_map(looping(jnp.tanh), mesh=mesh, in_specs=P("x"), out_specs=P("x")), a
  ).regions


def test_a_region_has_its_ir_and_says_how_it_runs():
  pytest.importorskip("llvmlite")
  f = forced("region")(looping(jnp.tanh))
  (region,) = explain(f, A).regions
  assert "machine code" in region.runs_as and region.why_interpreted is None
  assert "loop" in region.ir and "tanh" in region.ir
  explanation = explain(disabled("machine_code")(f), A)
  assert [region.runs_as for region in explanation.regions] == ["interpreted"]
  assert "is interpreted because machine code is turned off" in words_of(explanation)


def test_says_that_llvmlite_would_help(monkeypatch):
  monkeypatch.setattr(processors, "llvmlite_version", lambda: None)
  explanation = explain(forced("region")(looping(jnp.tanh)), A)
  assert [region.runs_as for region in explanation.regions] == ["interpreted"]
  assert "pip install --upgrade llvmlite" in words_of(explanation)


def test_says_that_an_unmeasured_platform_needs_tuning(monkeypatch, capsys):
  monkeypatch.setattr(targets.Target, "is_measured", lambda self: False)  # As a GPU's is at first.
  explanation = explain(looping(jnp.tanh), A)
  assert not explanation.regions and len(explanation.loops) == 1
  assert "python -m jax_linalg tune region" in words_of(explanation)
  assert main(["info"]) == 0 and "tune region" in capsys.readouterr().out


def test_says_that_compiling_the_regions_failed(monkeypatch):
  monkeypatch.setattr(install, "rewritten_jaxprs", lambda *args: 1 / 0)
  monkeypatch.setattr(failure, "warn_once", lambda *args: None)
  assert "the plugin failed to compile them" in words_of(explain(looping(jnp.tanh), A))


def test_a_large_model_fits_on_a_screen():
  def f(arrays):
    return [looping(unsupported)(a) for a in arrays]

  explanation = explain(f, [shaped(100 + i, 3, 3) for i in range(10)])
  short, full = str(explanation), explanation.in_full()
  assert len(short.splitlines()) <= 40 < len(full.splitlines())
  assert "10 loops stay with XLA" in short and "in_full()" in short
  assert full.count("Region ") == len(explanation.regions) >= 10


def test_explaining_changes_no_decision():
  f = looping(unsupported)
  before = lower(f, A).as_text()
  assert len(explain(f, A).regions) == count_regions(before) > 0
  assert lower(f, A).as_text() == before


@pytest.mark.parametrize(
  "reason, clause",
  [
    ("faster at this size and batch", "stock JAX is faster than our kernel at this size and batch"),
    ("no kernel for float16", "jax-linalg has no kernel for float16"),
    ("too large for shared memory", "the call is too large for shared memory"),
    ("MAGMA was asked for", "MAGMA was asked for"),
  ],
)
def test_the_reasons_of_routing_become_clauses(reason, clause):
  assert wording.clause_for(reason) == clause
