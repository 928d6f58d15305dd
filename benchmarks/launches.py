"""Compiles the example programs for an H100 that is not there, and counts what they would launch.

Nothing is run or timed. Regions form wherever they would if `tune` had found that they win.
"""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

import jax_linalg
from benchmarks import absent_gpu, catalogue
from examples import everyday_libraries
from jax_linalg._regions import rewrite
from jax_linalg._regions.compile import Compiled
from jax_linalg._regions.costs.gpu import hopeful_table
from jax_linalg._regions.emit.gpu.kernel import kernel_text
from jax_linalg._regions.emit.gpu.vendors import Nvidia
from jax_linalg._regions.emit.llvm.machine_code import cached_object_file
from jax_linalg._regions.targets import target_of
from jax_linalg._routing import tables_in_use
from jax_linalg._tools.printing import LiveTable

_COLUMNS = ("stock", "plugin", "generated", "interpreted", "registers", "spilled B")


def run(names: Sequence[str]) -> None:
  if "JL_CUDA13" not in os.environ:
    sys.exit("Run this as `build/run bench launches`, which provides the CUDA wheel and `ptxas`.")
  print("Launches in one run; regions; and the most that a thread of a generated one needs.")
  table = LiveTable(("program", "<36"), *((title, ">11") for title in _COLUMNS))
  for name in catalogue.select(names):
    example = catalogue.EXAMPLES[name]
    needs_a_library = example.group == "libraries" or example.name in everyday_libraries.PROGRAMS
    if example.devices == 1 and not needs_a_library:
      with jax.enable_x64(example.in_double):
        table.row(name, *_cells(*example.make()))


def _cells(f: Any, args: Sequence[Any]) -> list[str]:
  stock = "unknown"  # Stock JAX cannot lower some ops, such as `eig`, without a card.
  with jax_linalg.disabled(), contextlib.suppress(SystemError):
    stock = f"{_launches(f, args):,}"
  table = hopeful_table(target_of("cuda").machine)
  with tables_in_use.on_trial(table), rewrite.recording() as rewrites:
    ours = _launches(f, args)
  regions = [region.compiled for made in rewrites for region in made.regions]
  needs = [_resources(region) for region in regions if region.layout]
  most = [str(max(column)) for column in zip(*needs, strict=True)] or ["", ""]
  return [stock, f"{ours:,}", str(len(needs)), str(len(regions) - len(needs)), *most]


def _launches(f: Any, args: Sequence[Any]) -> int:
  sharding = jax.sharding.SingleDeviceSharding(absent_gpu.devices()[0])
  types = jax.tree.map(
    lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
    jax.eval_shape(lambda: list(args)),
  )
  text = jax.jit(lambda *args: f(*args)).lower(*types).compile().as_text()
  return absent_gpu.count_launches(text or "")


def _resources(region: Compiled) -> absent_gpu.Resources:
  assert region.layout
  module = kernel_text(region.program, region.layout, region.bytecode.buffers, Nvidia())
  ptxas = Path(os.environ["JL_CUDA13"], "bin/ptxas")
  return absent_gpu.assemble(ptxas, cached_object_file(module, Nvidia()), "sm_90")
