"""Where each platform's extension modules live, and what was found there."""

import contextlib
import dataclasses
import importlib
import importlib.util
import os
from collections.abc import Mapping
from types import ModuleType

from jax_linalg._jax import versions
from jax_linalg._version import __version__

# JAX's name for a platform, and the packages that may hold its modules, by preference.
PACKAGES = {
  "cpu": ("jax_linalg.cpu",),
  "cuda": ("jax_linalg_cuda13_plugin", "jax_linalg_cuda12_plugin"),
  "rocm": ("jax_linalg_rocm7_plugin", "jax_linalg_rocm60_plugin"),
}
_JAX_PLUGINS_WITH_THE_SAME_HIP = {  # In JAX's order of preference.
  "jax_linalg_rocm7_plugin": ("jax_rocm10_plugin", "jax_rocm7_plugin"),
  "jax_linalg_rocm60_plugin": ("jax_rocm60_plugin",),
}
_MODULES = ("_linalg", "_solver", "_fft")


@dataclasses.dataclass(frozen=True)
class Platform:
  """A platform whose kernels are registered with XLA."""

  package: str
  targets: frozenset[str]
  vendor: str  # Whose tables apply: the platform's name, except in the tests' GPU emulator.
  instruction_set: str  # For a GPU, its architectures with spaces between.
  vector_bytes: int
  modules: Mapping[str, ModuleType]  # By target.


loaded: dict[str, Platform] = {}  # Filled in by the loader.


def can_form_regions() -> bool:
  return versions.CAN_FORM_REGIONS and bool(loaded)


def installed_packages(platform: str) -> list[str]:
  """By preference. The one for the same CUDA or ROCm as JAX's own plugin comes first."""
  installed = [name for name in PACKAGES[platform] if importlib.util.find_spec(name)]
  return sorted(installed, key=_matches_jax, reverse=True)


def _matches_jax(package: str) -> bool:
  plugins = _JAX_PLUGINS_WITH_THE_SAME_HIP.get(package, [package.replace("jax_linalg", "jax")])
  return package.endswith("_plugin") and any(map(importlib.util.find_spec, plugins))


def is_merely_absent(platform: str, error: Exception) -> bool:
  """Whether a package failed to load only because this machine has neither its GPU nor runtime."""
  # CUDA's runtime is linked in, so its modules load anywhere.
  return platform == "rocm" and "libamdhip64" in str(error) and not os.path.exists("/dev/kfd")


def load_jaxs_hip(package: str) -> None:
  """Has JAX's own plugin find the HIP runtime, which a ROCm package of ours then shares.

  That plugin searches many places, and JAX starts its plugins in no fixed order.
  """
  for plugin in _JAX_PLUGINS_WITH_THE_SAME_HIP.get(package, ()):
    with contextlib.suppress(ImportError):
      importlib.import_module(f"{plugin}.rocm_plugin_extension")
      return


def import_modules(package: str) -> list[ModuleType]:
  modules = [importlib.import_module(f"{package}.{name}") for name in _MODULES]
  for module in modules:
    if module.version != __version__:
      raise ImportError(f"it is version {module.version}, but jax-linalg is {__version__}")
  return modules
