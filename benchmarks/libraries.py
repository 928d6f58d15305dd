"""Times the programs of examples/libraries.py, and for scale MuJoCo's own engine beside MJX."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import mujoco
import numpy as np
from mujoco import rollout

from benchmarks import programs
from examples import libraries
from jax_linalg._tools import timing
from jax_linalg._tools.printing import figure

_MODELS: dict[str, Callable[[], Any]] = {
  "mjx_arm": libraries.arm_model,
  "mjx_humanoid": libraries.humanoid_model,
}


def _engine(name: str, threads: int) -> timing.Contender:
  """The same rollouts in MuJoCo's C engine, which computes in double precision."""
  with jax.enable_x64(False):
    _, (qvel, ctrl) = libraries.PROGRAMS[name]()
  model, batch = _MODELS[name](), len(qvel)
  # A state is the time, the positions and the velocities.
  starts = np.c_[np.zeros(batch), np.tile(model.qpos0, (batch, 1)), qvel]
  controls = np.repeat(np.asarray(ctrl, float)[:, None], libraries.ROLLOUT_STEPS, axis=1)
  workspaces = [mujoco.MjData(model) for _ in range(threads)]
  return lambda: rollout.rollout(model, workspaces, starts, controls, persistent_pool=True)


def run(names: Sequence[str], seconds: float, threads: int) -> None:
  table = programs.table_of_times("C engine ms")
  for name, make in programs.chosen(libraries.PROGRAMS, names).items():
    peers = {"engine": _engine(name, threads)} if name in _MODELS else {}
    times = programs.measure(make, (), name in libraries.DOUBLE_PRECISION, seconds, peers)
    table.row(name, *programs.cells_of(times), figure(times["engine"] * 1e3) if peers else "")
