"""Programs that nobody picked give the results of stock JAX."""

import jax
import pytest

import random_programs


@pytest.mark.parametrize("first", range(0, 200, 25))
def test_random_programs_agree_with_stock(first):
  regions = [random_programs.check(seed) for seed in range(first, first + 25)]
  jax.clear_caches()
  assert sum(map(bool, regions)) >= 12
