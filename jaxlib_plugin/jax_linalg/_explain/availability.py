"""Whether regions can form on a platform, and be machine code. `explain` and `info` both tell."""

import importlib
import importlib.util
import platform as host

import jax

from jax_linalg._jax import versions
from jax_linalg._plugin import failure, platforms, switches

NOT_TUNED = "they are off on a GPU until `python -m jax_linalg tune region` has timed them on it"
CODE_NOT_TUNED = "generated kernels are off until `python -m jax_linalg tune region` has timed them"
NO_LLVMLITE = "llvmlite is not installed"
OLD_LLVMLITE = "the installed llvmlite is too old"


def why_no_region_pass(platform: str) -> str | None:
  """If there is such a reason, `_regions` may not even be fit to import."""
  if platform not in platforms.loaded:
    reason = failure.reason_failed(platform)
    return f"jax-linalg is off: {reason}" if reason else f"jax-linalg has no kernels for {platform}"
  if not versions.CAN_FORM_REGIONS:
    return f"they need a newer JAX than {jax.__version__}"
  if reason := failure.reason_failed("region"):
    return f"the region pass is off: {reason}"
  return None


def why_no_regions(platform: str, *, is_forced: bool = False) -> str | None:
  """Why none forms in any program. A block of `disabled` is not looked at."""
  if reason := why_no_region_pass(platform):
    return reason
  if reason := switches.reason_switched_off("region", {}):
    return f"they are {reason}"
  from jax_linalg._regions.targets import target_of

  target = target_of(platform)
  if not (is_forced or switches.is_forced("region", {}) or target.is_measured()):
    return NOT_TUNED
  return None if target.can_run() else "the installed wheel was not built for this GPU"


def why_interpreted(platform: str, *, is_forced: bool = False) -> str | None:
  """Why no region is machine code, on a platform where regions can form."""
  from jax_linalg._regions.emit.llvm.processors import llvmlite_version
  from jax_linalg._regions.targets import target_of

  target = target_of(platform)
  if reason := switches.reason_switched_off("machine_code", {}):
    return f"machine code is {reason}"
  if not llvmlite_version():
    return OLD_LLVMLITE if importlib.util.find_spec("llvmlite") else NO_LLVMLITE
  if not target.processor:
    device = "this GPU" if target.machine.is_gpu else host.machine()
    return f"no machine code is made for {device}"
  is_on = is_forced or switches.is_forced("region", {}) or target.has_measured_machine_code()
  return None if is_on else CODE_NOT_TUNED


def installed_llvmlite() -> str:
  """Its version. Importing the package alone does not load LLVM."""
  return str(importlib.import_module("llvmlite").__version__)


def remedy_for(why_interpreted: str) -> str | None:
  is_about_llvmlite = why_interpreted in (NO_LLVMLITE, OLD_LLVMLITE)
  return (
    "`pip install --upgrade llvmlite` makes them faster, and lets more of them form"
    if is_about_llvmlite
    else None
  )
