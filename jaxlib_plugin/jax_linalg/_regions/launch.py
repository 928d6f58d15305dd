"""The shape of the launch in which a GPU interprets a region."""

import math

from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.costs.gpu import largest_order, widest_dtype
from jax_linalg._regions.emit.gpu.layout import MOST_WORKSPACE_BYTES, THREADS_THAT_FILL_A_GPU
from jax_linalg._regions.targets import TABLE_ROW
from jax_linalg._routing import launch_shapes, tables_in_use
from jax_linalg.gpu import launch as gpu_launch
from jax_linalg.ops import Needs, Workload

_WIDEST_TEAM = 32

# Scratch stays on chip if a multiprocessor then has this many examples to take turns with, or if
# the batch is so small that none would have a second one.
_FEWEST_RESIDENT, _SMALL_BATCH = 8, 64
_WORKSPACE_BLOCK_THREADS = 64


def launch_of(stretch: Stretch, scratch_bytes: int) -> tuple[dict[str, int], int]:
  """The integer attributes of kernels/regions/gpu/handler.h, and the bytes of the workspace."""
  machine, count = stretch.batch.axes.target.machine, stretch.batch.count
  resident = machine.shared_bytes // scratch_bytes
  if resident < (1 if count <= _SMALL_BATCH else _FEWEST_RESIDENT):
    # A whole warp for each example, whose loads from the workspace then coalesce.
    teams_in_block = _WORKSPACE_BLOCK_THREADS // _WIDEST_TEAM
    teams = min(
      count, THREADS_THAT_FILL_A_GPU // _WIDEST_TEAM, MOST_WORKSPACE_BYTES // scratch_bytes
    )
    attributes = {"team_threads": _WIDEST_TEAM, "block_threads": _WORKSPACE_BLOCK_THREADS}
    blocks = math.ceil(teams / teams_in_block)
    return attributes | {"shared_bytes": 0}, blocks * teams_in_block * scratch_bytes

  order, tables = largest_order(stretch), tables_in_use.tables_for(machine)
  shape = launch_shapes.launch_for(TABLE_ROW, widest_dtype(stretch), order, tables)
  workload = Workload({TABLE_ROW: order}, count, _WIDEST_TEAM)
  needs = Needs(scratch_bytes, work=0, in_registers=False, takes_workspace=False)
  team = gpu_launch.team_threads(workload, needs, shape.thread_bytes)
  attributes = {"team_threads": team, "block_threads": shape.block_threads}
  return attributes | {"shared_bytes": machine.shared_bytes}, 0
