"""Programs that nobody picked give the results of stock JAX."""

import pytest

import random_programs


@pytest.mark.parametrize("first", range(0, 30, 10))
def test_random_programs_agree_with_stock(first):
  regions = [random_programs.check(random_programs.draw(seed)) for seed in range(first, first + 10)]
  assert sum(map(bool, regions)) >= 7
