"""The usual ways to describe a problem to the measured tables."""

import dataclasses
import math

from jax_linalg.ops.machine import Machine
from jax_linalg.ops.problem import Problem, Workload

# From these on, LAPACK fills its SIMD vectors from one matrix, so the tables have separate rows.
_TALL = 4  # Rows for each column.
_MANY_SIDES = 3  # Right-hand sides.


def of_matrix(problem: Problem, machine: Machine, name: str = "") -> Workload:
  """For an op on its first operand, whose size is the order of a square with the same arithmetic.

  Its row is named after the kernel, unless `name` is given.
  """
  name = name or problem.op
  m, n = problem.shapes[0]
  if machine.is_gpu:
    return Workload({name: max(m, n)}, problem.batch, _longest_side(problem))
  rows = {name: _order(m * n * min(m, n))}
  if m >= _TALL * n:
    rows[f"{name}, tall"] = m / n
  return Workload(rows, problem.batch, _longest_side(problem))


def of_either_way(problem: Problem, machine: Machine, name: str = "") -> Workload:
  """For an op that treats a wide matrix as it does its transpose."""
  (shape,) = problem.shapes
  return of_matrix(dataclasses.replace(problem, shapes=[(max(shape), min(shape))]), machine, name)


def of_system(problem: Problem, machine: Machine) -> Workload:
  """For an op that applies its first operand to right-hand sides, of the shape of its result."""
  n = problem.shapes[0][0]
  sides = math.prod(problem.results[0]) // n
  rows: dict[str, float] = {problem.op: n}
  if sides >= _MANY_SIDES:
    rows[f"{problem.op}, many sides"] = n if machine.is_gpu else _order(n * n * sides)
  return Workload(rows, problem.batch, _longest_side(problem))


def of_recurrence(problem: Problem, machine: Machine) -> Workload:
  """For an op that goes through the entries of its result one after another."""
  size = problem.shapes[0][0] if machine.is_gpu else math.prod(problem.results[0])
  return Workload({problem.op: size}, problem.batch, widest_team=1)


def of_band(problem: Problem, machine: Machine) -> Workload:
  """For a system whose first operand is a band. Its size is that of the band and the sides."""
  size = math.prod(problem.shapes[0]) + math.prod(problem.results[0])
  return Workload({problem.op: size}, problem.batch, widest_team=1)


def of_stacked_blocks(problem: Problem, machine: Machine) -> Workload:
  """For a system of square blocks that lie one above another. Its size is their order."""
  return Workload({problem.op: problem.shapes[0][1]}, problem.batch, widest_team=1)


def of_last_matrix(problem: Problem, machine: Machine) -> Workload:
  return of_matrix(dataclasses.replace(problem, shapes=problem.shapes[-1:]), machine)


def _longest_side(problem: Problem) -> int:
  return max(max(shape) for shape in problem.shapes)


def _order(volume: int) -> float:
  return round(math.cbrt(volume), 3)  # A whole order must not come out a little above itself.
