"""Whether a region pays on a GPU, and how to launch it.

A region saves launches and trips through memory, and pays by interpreting. `tune` measures where
that wins for a filter of each order, and any other stretch is taken for the filter that does as
much for each launch that it saves.
"""

import math
from collections.abc import Iterator, Sequence

from jax_linalg import _jax
from jax_linalg._jax.graphs import LOOPS, Node
from jax_linalg._plugin import platforms
from jax_linalg._regions.cost import STEPS_OF_A_WHILE, numbers_of
from jax_linalg._regions.encoding import Program
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.translation import Stretch
from jax_linalg._routing import launch_shapes, machines, speed, tables_in_use
from jax_linalg.gpu import launch as gpu_launch
from jax_linalg.ops import Machine, Needs, Unsupported, Workload

ROW = "region"  # In the tables.
_FEWEST_LAUNCHES = 4  # Below this, copying in and out costs a region what it saves.
_ARRAYS_IN_A_LAUNCH = 2  # How many the filter computes for each, with the arithmetic between.
_WIDEST_TEAM = 32

# Scratch stays on chip if a multiprocessor then has this many examples to take turns with, or if
# the batch is so small that none would have a second one.
_FEWEST_RESIDENT, _SMALL_BATCH = 8, 64
_MOST_WORKSPACE_BYTES = 256 << 20
_THREADS_THAT_FILL_A_GPU = 1 << 17
_WORKSPACE_BLOCK_THREADS = 64


def has_regions(platform: str, is_forced: bool) -> bool:
  """Whether they are forced or have been measured, and the kernels run on the devices."""
  loaded = platforms.loaded[platform]
  tables = tables_in_use.tables_for(machines.machine_of(loaded))
  if not is_forced and not any(ROW in table.crossovers for table in tables):
    return False
  try:
    gpu_launch.check_architectures(_jax.gpu_architectures(loaded.vendor), loaded)
  except Unsupported:
    return False
  return True


def saving(stretch: Stretch) -> float:
  """The launches that a region saves, or a negative number if it would be slower."""
  launches = sum(passes for node, passes in _passes(stretch.nodes) if _is_launch(stretch, node))
  if launches < _FEWEST_LAUNCHES:
    return -1
  numbers = sum(
    passes * numbers_of(node, stretch.batch.size_of)
    for node, passes in _passes(stretch.nodes)
    if stretch.batch.axes.rules[node].kind not in (Kind.RENAMES, Kind.CONTROLS)
  )
  order = max(_largest_order(stretch), math.sqrt(numbers / launches / _ARRAYS_IN_A_LAUNCH))
  machine = _machine_of(stretch)
  tables = tables_in_use.tables_for(machine)
  crossover = speed.crossover_at(ROW, _dtype_of(stretch), order, machine, tables)
  count = stretch.batch.count
  wins = crossover is not None and count >= crossover.first_pack + (count - 1) * crossover.next_pack
  return launches if wins else -1


def launch(stretch: Stretch, program: Program) -> tuple[dict[str, int], int]:
  """The integer attributes of kernels/regions/gpu/handler.h, and the bytes of the workspace."""
  machine, count, scratch = _machine_of(stretch), stretch.batch.count, program.gpu_scratch_bytes
  resident = machine.shared_bytes // scratch
  if resident < (1 if count <= _SMALL_BATCH else _FEWEST_RESIDENT):
    # A whole warp for each example, whose loads from the workspace then coalesce.
    teams_in_block = _WORKSPACE_BLOCK_THREADS // _WIDEST_TEAM
    teams = min(count, _THREADS_THAT_FILL_A_GPU // _WIDEST_TEAM, _MOST_WORKSPACE_BYTES // scratch)
    attributes = {"team_threads": _WIDEST_TEAM, "block_threads": _WORKSPACE_BLOCK_THREADS}
    blocks = math.ceil(teams / teams_in_block)
    return attributes | {"shared_bytes": 0}, blocks * teams_in_block * scratch

  order, tables = _largest_order(stretch), tables_in_use.tables_for(machine)
  shape = launch_shapes.launch_for(ROW, _dtype_of(stretch), order, tables)
  workload = Workload({ROW: order}, count, _WIDEST_TEAM)
  needs = Needs(scratch, work=0, in_registers=False, takes_workspace=False)
  team = gpu_launch.team_threads(workload, needs, shape.thread_bytes)
  attributes = {"team_threads": team, "block_threads": shape.block_threads}
  return attributes | {"shared_bytes": machine.shared_bytes}, 0


def _machine_of(stretch: Stretch) -> Machine:
  return machines.machine_of(platforms.loaded[stretch.platform])


def _passes(nodes: Sequence[Node], outer: int = 1) -> Iterator[tuple[Node, int]]:
  """Each node, also within bodies, and how often it runs."""
  for node in nodes:
    yield node, outer
    own = node.params.get("length", STEPS_OF_A_WHILE) if node.name in LOOPS else 1
    for body in node.bodies:
      yield from _passes(body.nodes, outer * own)


def _is_launch(stretch: Stretch, node: Node) -> bool:
  """XLA fuses the other nodes with their neighbours."""
  return stretch.batch.axes.rules[node].kind in (Kind.CALLS_KERNEL, Kind.MULTIPLIES)


def _launched(stretch: Stretch) -> list[Node]:
  return [node for node, _ in _passes(stretch.nodes) if _is_launch(stretch, node)]


def _largest_order(stretch: Stretch) -> float:
  """That of a square matrix with as many entries as an example's largest."""
  values = (value for node in _launched(stretch) for value in (*node.inputs, *node.outputs))
  return math.sqrt(max(map(stretch.batch.size_of, values), default=1))


def _dtype_of(stretch: Stretch) -> str:
  dtypes = (node.inputs[0].dtype for node in _launched(stretch))
  widest = max(dtypes, key=lambda dtype: dtype.itemsize, default=None)
  return "float32" if widest is None else str(widest.name)
