"""An H100 that is not there, and what XLA and `ptxas` make of programs for it."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jax.experimental import topologies

H100 = """
gpu_device_info {
  threads_per_block_limit: 1024  threads_per_warp: 32  threads_per_core_limit: 2048
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  memory_bandwidth: 3350000000000  l2_cache_size: 52428800  device_memory_size: 85000000000
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  cuda_compute_capability { major: 9 }
}
platform_name: "CUDA"
dnn_version_info { major: 9 minor: 10 }
device_description_str: "H100"
"""

_STEPS_OF_A_WHILE = 16  # Assumed, where XLA does not know them.
_LAUNCHES = ("fusion", "custom-call", "copy", "sort", "fft")


def devices(count: int = 1, config: str = H100) -> Sequence[Any]:
  topology = topologies.get_topology_desc(
    platform="cuda", target_config=config, topology=f"1x1x{count}"
  )
  return list(topology.devices)


def count_launches(optimised_hlo: str) -> int:
  """Those of one run. A library's call counts as one, and a conditional as its longest branch."""
  bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) .*\{\n((?:  .*\n)*)\}", optimised_hlo, re.M))

  def of_instruction(line: str) -> int:
    found = re.search(r" ([a-z-]+)\((?:%|\)|\d)", line)
    opcode = found[1] if found else ""
    if opcode not in ("while", "conditional", "call"):
      return opcode in _LAUNCHES
    called = [of_body(name) for name in re.findall(r"%([\w.-]+)", line) if name in bodies]
    if opcode != "while":
      return max(called)
    steps = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
    return sum(called) * (int(steps[1]) if steps else _STEPS_OF_A_WHILE)

  def of_body(name: str) -> int:
    return sum(map(of_instruction, bodies[name].splitlines()))

  return of_body(re.findall(r"^ENTRY %(\S+)", optimised_hlo, re.M)[0])


class Resources(NamedTuple):
  registers: int
  spilled_bytes: int


def assemble(ptxas: Path, ptx: bytes, architecture: str) -> Resources:
  """What each thread needs. Raises if `ptxas` refuses the code."""
  with tempfile.TemporaryDirectory() as directory:
    source = Path(directory, "kernel.ptx")
    source.write_bytes(ptx)
    command = [str(ptxas), "-v", "-arch", architecture, str(source), "-o", f"{source}.cubin"]
    done = subprocess.run(command, capture_output=True, text=True, env={}, check=False)
  if done.returncode:
    raise RuntimeError(done.stderr)
  registers, spills = (
    max(map(int, re.findall(pattern, done.stderr)))
    for pattern in (r"Used (\d+) registers", r"(\d+) bytes spill stores")
  )
  return Resources(registers, spills)
