"""The kernels that keep a matrix in registers do so, as does the lean interpreter.

Their compilers' own reports say so.
"""

import re
from pathlib import Path

import pytest

# Where each compiler's reports are, what starts a function's entry, and its counts of bytes.
PTXAS = (r"Function properties for (\S+)", r"(\d+) bytes (?:stack frame|spill|cumulative stack)")
CLANG = (r"Function Name: (\S+)", r"ScratchSize \[bytes/lane\]: (\d+)")
REPORTS = {
  "cuda12": ("kernels/cuda/cuda12_objects", *PTXAS),
  "cuda13": ("kernels/cuda/cuda13_objects", *PTXAS),
  "rocm": ("kernels/rocm/objects", *CLANG),
}


@pytest.mark.parametrize("compiler", REPORTS)
def test_register_kernels_use_no_local_memory(compiler):
  directory, heading, count = REPORTS[compiler]
  local_bytes = {}
  for report in sorted(Path(directory).glob("*.txt")):
    _, *parts = re.split(heading, report.read_text())
    for name, entry in zip(parts[::2], parts[1::2], strict=True):
      if "InRegisters" in name or "InterpretNarrow" in name:
        local_bytes[f"{report.stem} {name}"] = max(map(int, re.findall(count, entry)))
  assert local_bytes
  spills = [f"{size} bytes: {kernel}" for kernel, size in local_bytes.items() if size]
  assert not spills, "\n".join(spills)
