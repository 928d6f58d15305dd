"""Compiling a call for every way to shard its operands, with the plugin and without."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from hlo import collectives
from op_examples import EXAMPLES, primitive_of
from serving import served_ops

# So that every collective is counted by itself.
_COMBINERS = "cpu-all-reduce-combiner,all-reduce-combiner,all-gather-combiner"
_OPTIONS = {"xla_backend_optimization_level": 0, "xla_disable_hlo_passes": _COMBINERS}


def _transform(kind, rank, *shape):
  f = functools.partial(getattr(jnp.fft, f"{kind}n"), axes=range(-rank, 0))
  return f, [np.zeros(shape, np.float32 if kind == "rfft" else np.complex128)]


def _triangular_solve(**sides):
  return functools.partial(jax.lax.linalg.triangular_solve, **sides), [np.zeros((8, 8))] * 2


_A = np.zeros((4, 4, 4))

# Each function and its operands, of which only the types matter.
CALLS = {
  **{op: (primitive_of(op), example.args(4)) for op, example in EXAMPLES.items() if op != "fft"},
  **{name: (getattr(jax_linalg, name), [_A]) for name in ("det", "expm", "sqrtm", "polar")},
  "solve": (jax_linalg.solve, [_A, _A]),
  "triangular_solve on the right": _triangular_solve(left_side=False),
  "triangular_solve, transposed": _triangular_solve(left_side=True, transpose_a=True),
  "fft": _transform("fft", 2, 4, 8, 6),
  "fft, inverse": _transform("ifft", 2, 4, 16, 512),
  "fft, inverse in one step": _transform("ifft", 2, 64, 4, 8),
  "rfft": _transform("rfft", 3, 2, 4, 8, 16),
  "irfft": _transform("irfft", 2, 4, 16, 26),
}


def _layouts(operands):
  """Each axis alone, one axis of every operand alike or at odds, and two axes of one operand."""
  places = [(i, axis) for i, x in enumerate(operands) for axis in range(x.ndim)]
  choices = [{place: "x"} for place in places]
  if len(operands) > 1:
    choices += [{p: "x" for p in places if p[1] == axis} for axis in range(operands[0].ndim)]
    choices += [{(0, 0): "x", (1, 0): "y"}]
  choices += [{p: "x", q: "y"} for p, q in itertools.pairwise(places) if p[0] == q[0]]
  for choice in choices:
    yield [P(*(choice.get((i, axis)) for axis in range(x.ndim))) for i, x in enumerate(operands)]


def assert_communicates_like_stock(f, operands, mesh):
  """Returns the ops that kernels served. The mesh has the axes "x" and "y", each of size 2."""

  def compile_each(calls):
    return jax.jit(lambda calls: [f(*args) for args in calls]).lower(calls).compile(_OPTIONS)

  def shaped(x, spec):
    return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=NamedSharding(mesh, spec))

  layouts = list(_layouts(operands))
  calls = [list(map(shaped, operands, specs)) for specs in layouts]
  ours = compile_each(calls)
  with jax_linalg.disabled():
    stock = compile_each(calls)
  for specs, *results in zip(layouts, ours.out_info, stock.out_info, strict=True):
    for x, y in zip(*map(jax.tree.leaves, results), strict=True):
      assert x.sharding.is_equivalent_to(y.sharding, x.ndim), (specs, x.sharding, y.sharding)
  assert collectives(ours.as_text()).total() <= collectives(stock.as_text()).total()
  return served_ops(ours.as_text())
