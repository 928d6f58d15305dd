"""What a platform's regions can hold, and their limits. Nothing else asks whether it is a GPU."""

import dataclasses
from collections.abc import Mapping
from types import ModuleType

import numpy as np

from jax_linalg import _jax
from jax_linalg._plugin import platforms
from jax_linalg._regions import format
from jax_linalg._regions.emit.gpu.vendors import gpu_for
from jax_linalg._regions.emit.llvm.processors import Processor, processor_for
from jax_linalg._regions.ir.program import TooLarge
from jax_linalg._routing import machines, table_files, tables_in_use
from jax_linalg.gpu import launch as gpu_launch
from jax_linalg.ops import Machine, Unsupported

# The rows of a GPU's table of routes: for interpreted regions, for generated kernels, and for those
# generated kernels that have few products and factorisations.
TABLE_ROW, GENERATED_ROW, ELEMENTWISE_ROW = "region", "generated region", "elementwise region"


@dataclasses.dataclass(frozen=True)
class Target:
  """A platform, as the region compiler sees it.

  Attributes:
    platform: JAX's name for it.
    module: the extension module that holds its interpreter.
    processor: what machine code is made for, or None if none can be made.
    kernels: the ops that its interpreter can call, or None if that is all.
    most_cells: how many cells of scratch a program may have.
    smallest_group: a row of sums over the batch serves a multiple of this many examples.
    most_groups: how many such rows there may be, or None if each example has its own.
    most_bytes_of_sums: the most that the rows of one sum may take.
    maps_go_in_order: whether a map gives its results one after another, and so may read them.
    runs_lone_kernels: whether a program that is one kernel can run that on XLA's buffers.
    sums_scatters: whether examples can add into one large array that they share.
    has_teams: whether several threads share an example, in a launch whose shape must be chosen.
  """

  platform: str
  machine: Machine
  module: ModuleType
  processor: Processor | None
  kernels: frozenset[str] | None
  most_cells: int
  smallest_group: int
  most_groups: int | None
  most_bytes_of_sums: int
  maps_go_in_order: bool
  runs_lone_kernels: bool
  sums_scatters: bool
  has_teams: bool

  def lanes(self, is_wide: bool) -> int:
    """How many examples the interpreter takes through a program together."""
    return self.machine.lanes(8 if is_wide else 4)

  @property
  def prices(self) -> Mapping[str, float]:
    """What `costs` needs, as measured here if the user has had that done."""
    tables = reversed(tables_in_use.tables_for(self.machine))
    return {kind: price for table in tables for kind, price in table.prices.items()}

  @property
  def shipped_prices(self) -> Mapping[str, float]:
    """For what goes into a program, which must be alike on all machines that share a cache."""
    return table_files.shipped_for(self.machine).prices

  def is_measured(self) -> bool:
    """Whether anything is known of where its regions win."""
    return self._has_measured(TABLE_ROW) or self.has_measured_machine_code()

  def has_measured_machine_code(self) -> bool:
    return self._has_measured(GENERATED_ROW)

  def _has_measured(self, row: str) -> bool:
    tables = tables_in_use.tables_for(self.machine)
    return any(table.prices or row in table.crossovers for table in tables)

  def can_run(self) -> bool:
    """Whether its interpreter was built for the devices at hand."""
    loaded = platforms.loaded[self.platform]
    try:
      if self.machine.is_gpu:
        gpu_launch.check_architectures(_jax.gpu_architectures(loaded.vendor), loaded)
    except Unsupported:
      return False
    return True

  def scratch_bytes(self, words: np.ndarray) -> int:
    """What one team or pack needs for a program. Raises `TooLarge` if the handler refuses it."""
    try:
      return int(self.module.scratch_bytes(words.tolist()))
    except self.module.Refusal as refusal:
      raise TooLarge from refusal


def target_of(platform: str) -> Target:
  loaded = platforms.loaded[platform]
  machine, module = machines.machine_of(loaded), format.module_of(platform)
  if machine.is_gpu:
    return Target(
      platform,
      machine,
      module,
      processor=gpu_for(platform, _jax.gpu_architectures(loaded.vendor)),
      kernels=frozenset(module.kernels),
      most_cells=1 << 16,
      smallest_group=1,
      most_groups=None,
      most_bytes_of_sums=256 << 20,
      maps_go_in_order=False,
      runs_lone_kernels=False,
      sums_scatters=False,
      has_teams=True,
    )
  return Target(
    platform,
    machine,
    module,
    processor=processor_for(machine.architecture, has_avx2=module.has_avx2),
    kernels=None,
    most_cells=1 << 20,
    smallest_group=16,  # A whole number of packs on every instruction set.
    most_groups=64,
    most_bytes_of_sums=12 << 20,
    maps_go_in_order=True,
    runs_lone_kernels=True,
    sums_scatters=True,
    has_teams=False,
  )
