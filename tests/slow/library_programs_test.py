"""Small cases of examples/libraries.py run in regions, and agree with stock JAX."""

import re

import jax
import numpy as np
import pytest

import jax_linalg
from examples import libraries
from regions import count_regions
from serving import lower

QUICK_SIZES = {
  "mjx_arm": (19, 3),
  "diffrax_3": (19,),
  "optimistix_lm": (19,),
  "dynamax_ekf_fit": (19, 10),
  "dynamax_ekf": (100,),
  "dynamax_lgssm_fit": (40, 20),
  "numpyro_nuts": (16, 6, 3),
}
# XLA keeps Diffrax's first step, and a loop over the scalars that all of the filters share.
XLA_KEEPS_A_LOOP = ("diffrax_3", "dynamax_ekf_fit")


def moved_by_one_rounding(args, seed):
  rng = np.random.default_rng(seed)

  def move(x):
    if x.dtype.kind != "f":
      return x
    return np.nextafter(x, rng.choice([-np.inf, np.inf], x.shape).astype(x.dtype))

  return jax.tree.map(move, args)


@pytest.mark.parametrize("name", QUICK_SIZES)
def test_regions_agree_with_stock_as_stock_does_with_itself(name):
  with jax.enable_x64(name in libraries.DOUBLE_PRECISION):
    f, args = libraries.PROGRAMS[name](*QUICK_SIZES[name])
    lowered = lower(f, *args)
    with jax_linalg.disabled():
      stock = lower(f, *args).compile()
    nearby = [stock(*moved_by_one_rounding(args, seed)) for seed in range(4)]
    results = jax.tree.map(np.asarray, [lowered.compile()(*args), stock(*args), *nearby])
  text = lowered.as_text()
  assert 1 <= count_regions(text) <= 3
  assert not re.search("@lapack_|@jax_linalg_(?!region)", text)
  assert name in XLA_KEEPS_A_LOOP or "stablehlo.while" not in text
  for ours, expected, *others in zip(*map(jax.tree.leaves, results), strict=True):
    spread = max(abs(other - expected).max(initial=0) for other in others)
    is_count = expected.dtype.kind == "i"
    floor = 0 if is_count else 30 * np.finfo(expected.dtype).eps * abs(expected).max(initial=0)
    assert abs(ours - expected).max(initial=0) <= 4 * spread + floor
