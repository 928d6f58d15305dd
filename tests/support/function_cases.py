"""The catalogue's call of each public function, for the tests that treat them alike."""

import jax
import numpy as np
from jax.sharding import NamedSharding

import hlo
import matrices
from jax_linalg._tools.cases import CASES, FUNCTION_CASES
from jax_linalg._tools.inputs import Inputs
from serving import lower, served_ops


def _of_one_matrix(name):
  case = CASES[name]
  if len(case.operands(Inputs(np.float32, 1, 2))) == 1:
    return case.op, case.call
  return case.op, lambda a: case.call(a, a[..., :2] ** 2)


# For each: its kernel, and a function of positive definite matrices.
CALLS = {function: _of_one_matrix(name) for function, name in FUNCTION_CASES.items()}


def operand(n, dtype, batch=16):
  return matrices.ordinary(matrices.positive_definite, (n, n), dtype, batch)


def with_gradient(f):
  def both(*args):
    results, pull_back = jax.vjp(f, *args)
    return results, pull_back(results)

  return both


def run_sharded(f, axis_type, *operands_and_specs):
  """The results of `f` on eight devices, having checked that these exchange nothing."""
  mesh = jax.make_mesh((8,), ("x",), (axis_type,), devices=jax.devices("cpu"))
  args = [jax.device_put(x, NamedSharding(mesh, spec)) for x, spec in operands_and_specs]
  with jax.set_mesh(mesh):
    compiled = lower(f, *args).compile()
    results = compiled(*args)
  assert not hlo.collectives(compiled.as_text())
  assert all(x.sharding.shard_shape(x.shape)[0] == len(x) // 8 for x in jax.tree.leaves(results))
  return results, served_ops(compiled.as_text())
