"""Describes the machine that a program is lowered for. Nothing here starts a backend."""

import dataclasses
import functools
import importlib
import os
import re
import sys
from pathlib import Path
from types import ModuleType

from jax_linalg import _jax
from jax_linalg._plugin import failure
from jax_linalg._plugin.platforms import Platform
from jax_linalg._routing import table_files
from jax_linalg.ops import Machine

_THREADS_IN_A_JOB = 16  # A guess, since the processes cannot ask one another.


def machine_of(platform: Platform) -> Machine:
  """The machine that routes may depend on.

  The processes of a job would hang if they lowered different programs. So they all take the machine
  of the shipped table, whatever their own, with the shared memory that every GPU has.
  """
  if not _jax.is_one_of_several_processes():
    return local_machine(platform)
  return dataclasses.replace(
    table_files.shipped(platform.vendor).machine,
    threads=_THREADS_IN_A_JOB,
    shared_bytes=0 if platform.vendor == "cpu" else _module_of(platform).shared_bytes,
  )


def local_machine(platform: Platform) -> Machine:
  """This processor, or the GPU that the program being lowered is for, or else the local one."""
  module = _module_of(platform)
  if platform.vendor != "cpu":
    gpus = _jax.target_gpus(platform.vendor)
    # The GPU may be unknown, and ROCm may not tell. The module gives what every GPU has.
    shared = (getattr(gpu, "shared_memory_per_block_optin", 0) for gpu in gpus)
    return Machine(
      platform.vendor,
      model=", ".join(sorted({gpu.device_kind for gpu in gpus})),
      architecture=", ".join(sorted({gpu.compute_capability for gpu in gpus})),
      largest_radix=module.largest_radix,
      shared_bytes=max(min(shared, default=0), module.shared_bytes),
    )
  return Machine(
    "cpu",
    model=_processor_model(),
    architecture=platform.instruction_set,
    largest_radix=module.largest_radix,
    vector_bytes=platform.vector_bytes,
    l1_bytes=module.l1_bytes,
    l2_bytes=module.l2_bytes,
    threads=_pool_threads(),
  )


def _module_of(platform: Platform) -> ModuleType:
  return importlib.import_module(f"{platform.package}._fft")  # Only this one has `largest_radix`.


@functools.cache
def _processor_model() -> str:
  try:
    with Path("/proc/cpuinfo").open(errors="replace") as file:
      name = re.search(r"model name\s*: (.*)", file.read(4096))
  except OSError as error:
    failure.reraise_interruption(error)
    name = None
  return name[1].strip() if name else os.uname().machine


def usable_cores() -> list[int]:
  if sys.platform == "linux":
    return sorted(os.sched_getaffinity(0))
  return list(range(os.cpu_count() or 1))


@functools.cache
def _pool_threads() -> int:
  """How many threads XLA starts for its pool."""
  asked = os.environ.get("PJRT_NPROC") or os.environ.get("NPROC") or ""
  return max(int(asked), 1) if asked.isdecimal() else len(usable_cores())
