"""Calls that share XLA's threads finish, with the bits that a lone thread gives."""

import pytest

from fresh_process import run_python

SETUP = """
  import os
  # Stock JAX has deadlocked when there were more calls than threads.
  os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

  from concurrent.futures import ThreadPoolExecutor
  import jax, numpy as np
  jax.config.update("jax_num_cpu_devices", {devices})
  from op_examples import EXAMPLES, primitive_of
  from serving import lower, run_kernel, served_ops

  # A batch of 7 runs inline. Repeated, it is worth several threads and ends in a partial pack.
  repeat = lambda tree: jax.tree.map(lambda a: np.concatenate([a] * 5001), tree)
  small = {{op: example.args(7, dtype=np.float32) for op, example in EXAMPLES.items()}}
  # The bare primitives, since XLA's own sums round differently in a larger batch.
  call_all = lambda args: {{op: primitive_of(op)(*args[op]) for op in args}}
  args, expected = repeat(small), repeat(run_kernel("lu", call_all, small))

  def check(results):
    assert all(jax.tree.leaves(jax.tree.map(np.array_equal, results, expected)))
"""

MANY_CALLS_IN_ONE_PROGRAM = """
  copies = jax.device_put([args] * 3)
  lowered = lower(lambda copies: [call_all(args) for args in copies], copies)
  assert served_ops(lowered.as_text()) == set(EXAMPLES)
  program = lowered.compile()
  for _ in range(3):
    for results in program(copies):
      check(results)
"""

MANY_PYTHON_THREADS = """
  f, devices = jax.jit(call_all), jax.devices()
  placed = [jax.device_put(args, device) for device in devices[:2]]
  assert served_ops(f.lower(placed[0]).as_text()) == set(EXAMPLES)
  with ThreadPoolExecutor(8) as threads:
    list(threads.map(lambda i: check(f(placed[i % len(placed)])), range(16)))
"""


@pytest.mark.parametrize("devices", [1, 8])  # XLA's pool has at least a thread for each device.
def test_concurrent_calls_finish(devices):
  scripts = SETUP.format(devices=devices), MANY_CALLS_IN_ONE_PROGRAM, MANY_PYTHON_THREADS
  assert run_python(*scripts, "print('finished')", JAX_LINALG_SKIP="region")[0] == "finished\n"
