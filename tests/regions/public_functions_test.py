"""JAX's public functions give stock's results, beside and inside a batched solve."""

import pytest

from random_programs import check, functions

# Samplers of every kind of method, and what once crashed or ended a region.
HELD = [
  "random.normal",
  "random.uniform",
  "random.randint",
  "random.gamma",
  "random.categorical",
  "random.key",
  "random.multivariate_normal",
  "jsp.sparse.linalg.cg",
  "jsp.stats.norm.cdf",
  "jnp.interp",
]


@pytest.mark.parametrize("name", HELD)
def test_common_functions_end_no_region(name):
  program = functions.program_for(name)
  assert check(program) and not functions.endings_of(program)


@pytest.mark.extra
def test_a_sample_of_the_others():
  programs = filter(None, map(functions.program_for, functions.sample(10, seed=0)))
  assert sum(bool(check(program)) for program in programs) >= 7
