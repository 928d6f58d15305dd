"""The example programs that the peers run too, each restated as a recurrence on scalars."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from benchmarks import peer_formulas as formulas
from examples import everyday, programs, workloads
from examples.programs import Program


@dataclasses.dataclass(frozen=True)
class Recurrence:
  """A step to repeat on every example. The examples lie along each array's first axis.

  Attributes:
    inputs: its other axes are the step and the entry.
    results: how many entries of the last state are wanted, from the first.
  """

  step: formulas.Step
  start: np.ndarray
  constants: np.ndarray
  inputs: np.ndarray
  results: int


@dataclasses.dataclass(frozen=True)
class Problem:
  """One computation, for JAX and for the peers.

  Attributes:
    recurrence: the program's algorithm.
    with_symmetry: the same answer from less arithmetic, if there is such a way.
    as_rows: gives the program's result the form of a recurrence's.
  """

  program: Program
  recurrence: Recurrence
  with_symmetry: Recurrence | None = None
  as_rows: Callable[[Any], np.ndarray] = lambda result: _side_by_side(*jax.tree.leaves(result))


def _side_by_side(*arrays: Any) -> np.ndarray:
  return np.hstack([np.reshape(x, (len(x), -1)) for x in map(np.asarray, arrays)])


def _filters(model: list[Any], ys: Any, scores_likelihood: bool) -> list[Recurrence]:
  """Without symmetry and with it."""
  constants, order, recurrences = _side_by_side(*model), model[0].shape[-1], []
  for uses_symmetry in False, True:
    step = formulas.Kalman(order, scores_likelihood, uses_symmetry)
    identity = [i == j for i, j in step.places(order)]
    start = np.array([[0] * (1 + order) + identity] * len(ys), constants.dtype)
    recurrences.append(Recurrence(step, start, constants, np.asarray(ys), results=1))
  return recurrences


def kalman(shrink: int) -> Problem:
  program = workloads.kalman(max(1, 512 // shrink))
  *model, ys = program[1]
  plain, with_symmetry = _filters(model, ys, scores_likelihood=True)
  return Problem(program, plain, with_symmetry)


def kalman_single(shrink: int) -> Problem:
  program = programs.kalman_single(max(1, 10_000 // shrink))
  f, h, ys = program[1]
  model = [x[None] for x in (f, h, np.full(4, 0.01, f.dtype), np.full(2, 0.1, f.dtype))]
  plain, with_symmetry = _filters(model, ys[None], scores_likelihood=False)
  return Problem(program, plain, with_symmetry, lambda mean: np.full((1, 1), mean * len(ys)))


def quadrotor(shrink: int) -> Problem:
  """The rollouts of `mppi_quadrotor`, with their controls drawn beforehand."""
  count = max(1, 2048 // shrink)
  state, plans = everyday.hovering(), everyday.normal(0, count, 50, 4)
  start = np.tile(np.insert(np.asarray(state), 0, 0), (count, 1))
  recurrence = Recurrence(formulas.quadrotor, start, start[:, :0], np.asarray(plans), results=1)
  return Problem((jax.vmap(everyday.flight_cost, (None, 0)), (state, plans)), recurrence)


def nbody_f64(shrink: int) -> Problem:
  count, steps = max(1, 512 // shrink), 300
  program = everyday.nbody_ensemble_f64(count, steps)
  start, no_inputs = _side_by_side(*program[1]), np.zeros((count, steps, 0))
  plain, with_symmetry = (
    Recurrence(formulas.Leapfrog(uses_symmetry), start, start[:, :0], no_inputs, start.shape[1])
    for uses_symmetry in (False, True)
  )
  return Problem(program, plain, with_symmetry)
