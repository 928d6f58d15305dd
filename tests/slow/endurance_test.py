"""A process that calls the kernels a million times does not grow."""

import os
from pathlib import Path

import jax
import numpy as np
import pytest
from jax import lax

from op_examples import EXAMPLES, primitive_of
from serving import lower, served_ops

pytestmark = pytest.mark.usefixtures("forced")


def resident_bytes():
  return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def repeated(ops, batch):
  """A function that calls each op so many times, and counts the calls whose result is finite."""
  primitives = {op: primitive_of(op) for op in ops}
  operands = {op: EXAMPLES[op].args(batch, dtype=np.float32) for op in ops}

  def loop(times, operands):
    def step(_, count):
      for op, args in operands.items():
        # An operand that depends on the count keeps XLA from moving the call out of the loop.
        first, *others = args
        results = primitives[op](first + (count < 0).astype(first.dtype), *others)
        count += abs(jax.tree.leaves(results)[0].ravel()[0]) < np.inf
      return count

    return lax.fori_loop(0, times, step, 0)

  lowered = lower(loop, 0, operands)
  assert served_ops(lowered.as_text()) == set(ops)
  program = lowered.compile()
  return lambda times: int(program(times, operands))


@pytest.mark.parametrize(
  "ops, batch, calls",
  [(list(EXAMPLES), 3, 1_000_000), (["eig"], 1000, 10_000)],
  ids=["on the calling thread", "on XLA's threads"],
)
def test_memory_stays_level(ops, batch, calls):
  run, times = repeated(ops, batch), calls // len(ops)
  run(times // 20)
  before = resident_bytes()
  assert run(times) == times * len(ops)
  # Far less than a leak of the smallest allocation in every call, or of a job in the second case.
  assert resident_bytes() - before < 2**20
