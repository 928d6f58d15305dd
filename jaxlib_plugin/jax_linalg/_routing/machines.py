"""Describes the machine that a program is lowered for."""

import os

from jax_linalg._plugin.platforms import Platform
from jax_linalg.gpu.vendors import VENDORS
from jax_linalg.ops import Machine


def machine_of(platform: Platform) -> Machine:
  """The machine that routes may depend on. Never starts a backend."""
  if platform.vendor != "cpu":
    return Machine(platform.vendor, "", shared_bytes=VENDORS[platform.vendor].shared_bytes)
  threads = len(os.sched_getaffinity(0))
  return Machine(
    "cpu", platform.instruction_set, platform.vector_bytes, 32 << 10, 512 << 10, threads
  )
