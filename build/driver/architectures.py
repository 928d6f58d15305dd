"""The GPUs that a wheel gets machine code for."""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from driver.process import output

# A CUDA card runs the code for an earlier one of its major version, so sm_80 serves sm_86 and 89.
_CUDA = ("sm_75", "sm_80", "sm_90", "sm_100", "sm_120")
# Those of JAX's own ROCm plugins, apart from gfx1250, for which Clang 21 is not ready.
_INSTINCT = ("gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950")
_RADEON = (
  1010,
  1011,
  1012,
  *range(1030, 1037),
  *range(1100, 1104),
  1150,
  1151,
  1152,
  1153,
  1200,
  1201,
)
DEFAULTS = {
  "cuda12": _CUDA,
  "cuda13": _CUDA,
  "rocm60": ("gfx90a", "gfx942", "gfx1100"),
  "rocm7": (*_INSTINCT, *(f"gfx{number}" for number in _RADEON)),
}

# Before sm_75 a block may have too little shared memory, and CUDA 13 has no such card.
_PATTERNS = {"cuda": r"sm_(75|([89]|1\d)\d)", "rocm": r"gfx(9|1[0-2])\d[0-9a-f]"}

_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")


def _of_vendor(vendor: str, names: Iterable[str]) -> list[str]:
  """In ascending order."""
  known = {name for name in names if re.fullmatch(_PATTERNS[vendor], name)}
  return sorted(known, key=lambda name: (len(name), name))


def variables(platforms: Iterable[str], chosen: Iterable[str] = ()) -> dict[str, str]:
  """Names the chosen architectures for Bazel. A vendor with none chosen gets its defaults."""
  chosen = set(chosen)
  if unknown := chosen.difference(*(_of_vendor(vendor, chosen) for vendor in _PATTERNS)):
    sys.exit(f"{min(unknown)!r} is neither sm_75 or later nor an AMD GPU from gfx900 to gfx12xx.")
  defaults = [name for platform in platforms for name in DEFAULTS.get(platform, ())]
  return {
    f"JL_{vendor.upper()}_ARCHITECTURES": " ".join(
      _of_vendor(vendor, chosen) or _of_vendor(vendor, defaults)
    )
    for vendor in _PATTERNS
  }


def local() -> list[str]:
  """Those of this machine's GPUs that we can compile for."""
  return _of_vendor("cuda", _nvidia_cards()) + _of_vendor("rocm", _amd_cards())


def _nvidia_cards() -> list[str]:
  try:
    capabilities = output("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
  except (OSError, subprocess.CalledProcessError):
    return []
  return [f"sm_{capability.replace('.', '')}" for capability in capabilities.split()]


def _amd_cards() -> list[str]:
  cards = []
  for file in _AMD_NODES.glob("*/properties"):
    try:
      # Two decimal digits for each of the last two hexadecimal ones: 90010 is gfx90a.
      version = re.search(r"gfx_target_version (\d+)(\d\d)(\d\d)", file.read_text())
    except OSError:  # A container also lists cards that it may not use.
      continue
    if version:
      cards.append(f"gfx{version[1]}{int(version[2]):x}{int(version[3]):x}")
  return cards
