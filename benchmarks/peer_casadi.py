"""A recurrence on one example in CasADi, as generated C code, which has double precision."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

import casadi
import numpy as np

from benchmarks.peer_formulas import Arithmetic
from benchmarks.peer_problems import Recurrence

# The C compiler fuses the multiply-adds.
_ARITHMETIC = Arithmetic(lambda a, b, c: a * b + c, lambda x: 1 / casadi.sqrt(x), casadi.log)
_FLAGS = ("-O3", "-march=native", "-ffast-math", "-fPIC")


def _whole_loop(recurrence: Recurrence) -> Any:
  arrays = recurrence.start, recurrence.constants, recurrence.inputs
  operands = [casadi.SX.sym(f"operand{i}", x.shape[-1]) for i, x in enumerate(arrays)]
  next_state = recurrence.step(_ARITHMETIC, *map(casadi.vertsplit, operands))
  step = casadi.Function("step", operands, [casadi.vertcat(*next_state)], {"cse": True})

  _, steps, inputs_per_step = recurrence.inputs.shape
  start, constants, _ = step.mx_in()
  inputs = casadi.MX.sym("inputs", inputs_per_step, steps)
  last_state = step.fold(steps)(start, constants, inputs)
  return casadi.Function("loop", [start, constants, inputs], [last_state[: recurrence.results]])


def _compiled(function: Any) -> Any:
  compiler = shutil.which(os.environ.get("CC", "cc"))
  if not compiler:
    raise ImportError("CasADi has no C compiler. Name one in CC.")
  with tempfile.TemporaryDirectory() as directory:
    generator = casadi.CodeGenerator("loop.c")
    generator.add(function)
    generator.generate(f"{directory}/")
    # Linking with -ffast-math would make the whole process take subnormal numbers for zero.
    subprocess.run([compiler, *_FLAGS, "-c", "loop.c"], cwd=directory, check=True)
    subprocess.run([compiler, "-shared", "loop.o", "-o", "loop.so"], cwd=directory, check=True)
    return casadi.external(function.name(), f"{directory}/loop.so")


def prepare(recurrence: Recurrence, threads: int) -> tuple[Callable[[], Any], np.ndarray]:
  """A function that runs the recurrence, and its results. One example has no use for threads."""
  arrays = recurrence.start, recurrence.constants, recurrence.inputs
  operands, results = [x.astype(float).ravel() for x in arrays], np.zeros(recurrence.results)
  # Through a buffer, a call converts nothing.
  buffer, evaluate = _compiled(_whole_loop(recurrence)).buffer()

  def run() -> None:
    for i, operand in enumerate(operands):
      buffer.set_arg(i, memoryview(operand))
    buffer.set_res(0, memoryview(results))
    evaluate()

  run()
  return run, results[None].copy()
