"""Compiles for NVIDIA's and AMD's cards what the emulator is about to run."""

import dataclasses
import os
import re
from pathlib import Path

from jax_linalg._regions.emit.gpu.kernel import kernel_text
from jax_linalg._regions.emit.gpu.vendors import Amd, Nvidia
from jax_linalg._regions.emit.llvm.machine_code import object_file

WAVE_OF_64, WAVE_OF_32 = Amd(cpu="gfx942"), Amd(cpu="gfx1100")


def compiled_for(gpu, region):
  coverage = dataclasses.replace(region.coverage, processor=gpu)
  layout = dataclasses.replace(region.layout, coverage=coverage)
  return object_file(kernel_text(region.program, layout, region.bytecode.buffers, gpu), gpu)


def ptx_of(region):
  """It checks that the driver may change no rounding, and that cells have become registers."""
  ptx = compiled_for(Nvidia(), region)
  assert not re.search(rb"\b(add|sub|mul)\.f(32|64)|\.approx|\.full|\.ftz|\.local", ptx)
  return ptx


def assert_vendors_accept(region):
  """It needs `ptxas` and comgr, which `build/run test-vendors` provides."""
  from benchmarks.absent_gpu import assemble

  ptx = ptx_of(region)
  for architecture in "sm_75", "sm_90", "sm_120":
    assemble(Path(os.environ["JL_PTXAS"]), ptx, architecture)
  for gpu in WAVE_OF_64, WAVE_OF_32:
    linked, _ = gpu.loadable(compiled_for(gpu, region))
    is_shared_object = linked[16] == 3
    assert is_shared_object and b"region.kd" in linked
