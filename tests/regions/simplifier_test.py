"""Regions give the NaNs, infinities and signs of jitted stock JAX, whatever XLA rewrites."""

import itertools

import jax
import numpy as np
import pytest

import jax_linalg
from regions import count_regions
from simplifier_cases import NEAR_MISSES, REWRITTEN

CASES = REWRITTEN | NEAR_MISSES
# Older versions of XLA also regroup constants, which moves an overflow. Regions do not.
REGROUPED = [name for name in CASES if name.startswith("old_constant") or "exp2" in name]
NAMES = [x for x in CASES if jax.__version_info__ >= (0, 12, 2) or x not in REGROUPED]
GROUP = 40


def operands_for(name):
  """Vectors of special numbers. Half of them repeat one number, so that sums keep its sign."""
  limits = np.finfo(np.float32)
  numbers = [np.nan, np.inf, -np.inf, 0, 1, -1, 2.5, -100, 100, 2 * limits.tiny]
  if not any(word in name for word in ("sum", "dot")):  # The order of a sum decides its overflow.
    numbers += [limits.max / 1.25, -limits.max / 1.25]
  if "subnormal" not in name:  # XLA's logarithm of a subnormal floor is finite, except at -0.
    numbers += [-0.0]
  rng = np.random.default_rng(0)
  repeated = rng.choice(np.array(list(itertools.product(numbers, repeat=3))), 800)
  mixed = rng.choice(numbers, (3, 800, 3))
  return list(np.where(rng.random((800, 1)) < 0.5, repeated.T[..., None], mixed).astype("f"))


def over_examples(name, operands):
  f = CASES[name]
  if name.startswith("unbatched_"):
    return jax.tree.leaves(jax.lax.map(lambda vectors: f(*vectors), operands))
  return jax.tree.leaves(jax.vmap(f)(*operands))


def as_reals(x):
  x = np.asarray(x)
  return x[..., None].view("f") if x.dtype.kind == "c" else x.astype("f")


@pytest.mark.parametrize("first", range(0, len(NAMES), GROUP))
def test_special_values_are_those_of_jitted_stock(first):
  operands = {name: operands_for(name) for name in NAMES[first : first + GROUP]}

  def lower():
    return jax.jit(lambda x: {name: over_examples(name, x[name]) for name in x}).lower(operands)

  with jax.enable_x64(False):
    with jax_linalg.forced("region"), jax_linalg.disabled("machine_code"):
      lowered = lower()
      ours = lowered.compile()(operands)
    with jax_linalg.disabled():
      stock = lower().compile()(operands)
  assert count_regions(lowered.as_text())
  for name in operands:
    got, expected = as_reals(ours[name][0]), as_reals(stock[name][0])
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-36, err_msg=name)
    if "complex" not in name:  # There the sign of a zero also depends on which products are fused.
      is_zero = expected == 0
      np.testing.assert_array_equal(np.signbit(got[is_zero]), np.signbit(expected[is_zero]), name)
