"""What is installed, what was loaded, and what is switched off."""

import contextlib
import importlib.metadata
import importlib.util
import os
import platform

import jax
import jaxlib
import numpy as np

from jax_linalg import __version__
from jax_linalg._explain import availability
from jax_linalg._jax import versions
from jax_linalg._plugin import failure, platforms
from jax_linalg.ops import OPS

_NAME_WIDTH = 12

# JAX's GPU plugins, for each of which we have an extra, and the wheel which that extra installs.
_WHEEL_FOR = {
  "cuda13": "cuda13",
  "cuda12": "cuda12",
  "rocm10": "rocm7",  # ROCm 10 kept the name of ROCm 7's runtime.
  "rocm7": "rocm7",
  "rocm60": "rocm60",
}


def run() -> int:
  switches = [f"{k}={v}" for k, v in sorted(os.environ.items()) if k.startswith("JAX_LINALG")]
  rows = {
    "jax-linalg": __version__,
    "jax": jax.__version__,
    "jaxlib": jaxlib.__version__,
    "numpy": np.__version__,
    "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
    "status": "; ".join(problems()) or "on",
    **{name: _describe(name) for name in platforms.PACKAGES},
    "gpu wheel": _suitable_wheels(),
    "ops": ", ".join(OPS),
    "switches": " ".join(switches) or "none",
  }
  if platforms.loaded:
    from jax_linalg._routing import equations

    rows |= {f"{name} tables": _tables(name) for name in platforms.loaded}
    rows["regions"] = "\n".join(f"{name}: {_regions(name)}" for name in platforms.loaded)
    limitations = equations.ops_that_jax_lacks()
    if not versions.CAN_PARTITION:
      limitations.append("sharded batches outside shard_map")
    if limitations:
      rows["limits"] = f"a newer JAX is needed for {' and '.join(limitations)}"
  for name, value in rows.items():
    print(name.ljust(_NAME_WIDTH) + value.replace("\n", "\n" + " " * _NAME_WIDTH))
  return 0


def problems() -> list[str]:
  """Every reason why an unchanged JAX program would not get the installed kernels."""
  places = {"all": "", **{name: f" on {name}" for name in platforms.PACKAGES}}
  found = [
    f"off{places.get(part, f' for {part}')}: {why}" for part, why in failure.problems.items()
  ]
  if not found and not platforms.loaded:
    found.append("off: no kernels are installed")
  if not importlib.metadata.entry_points(group="jax_plugins", name="jax_linalg"):
    found.append("unknown to JAX: its entry point is missing, so install it with pip")
  return found


def _describe(name: str) -> str:
  if loaded := platforms.loaded.get(name):
    return f"{loaded.package}, instruction set {loaded.instruction_set}"
  packages = ", ".join(platforms.installed_packages(name))
  return failure.problems.get(name, f"{packages}, not loaded" if packages else "not installed")


def _suitable_wheels() -> str:
  advice = []
  for theirs, ours in _WHEEL_FOR.items():
    if importlib.util.find_spec(f"jax_{theirs}_plugin"):
      is_there = importlib.util.find_spec(f"jax_linalg_{ours}_plugin")
      state = "is installed" if is_there else f'is missing: pip install "jax-linalg[{theirs}]"'
      advice.append(f"jax-linalg-{ours} suits jax-{theirs}-plugin, and {state}")
  return "; ".join(advice) or "none, since this JAX has no CUDA or ROCm plugin"


def _regions(name: str) -> str:
  if reason := availability.why_no_regions(name):
    would_gain = "; loops over batches of small arrays would gain most from them"
    return f"none form, because {reason}" + would_gain * (reason == availability.NOT_TUNED)
  if reason := availability.why_interpreted(name):
    remedy = availability.remedy_for(reason)
    return f"interpreted, because {reason}" + (f"; {remedy}" if remedy else "")
  return f"compiled to machine code with llvmlite {availability.installed_llvmlite()}"


def _tables(name: str) -> str:
  """Which tables the platform's routes are decided by."""
  from jax_linalg._routing import machines, table_files, tables_in_use

  path = table_files.tuned_path()
  if name != "cpu" and os.path.exists(path):
    with contextlib.suppress(RuntimeError):  # Only a started backend tells which GPU is there.
      jax.devices(name)
  machine = machines.machine_of(platforms.loaded[name])
  shipped = table_files.shipped_for(machine)
  if tuned := tables_in_use.tuned_for(machine):
    rows = len({*tuned.crossovers, *tuned.launches})
    return f"tuned, from {path}, in {rows} rows ({tuned.source}); otherwise shipped"
  complaint = tables_in_use.complaints.get(path)
  why = f", since {path} {complaint}" if complaint else ""
  return f"shipped, for {shipped.machine} ({shipped.source}){why}"
