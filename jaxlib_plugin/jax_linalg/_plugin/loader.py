"""Activates the plugin. Whatever goes wrong here, JAX carries on as stock."""

import importlib
import threading

from jax_linalg._plugin import failure, platforms, switches

_once = threading.Lock()


def initialize() -> None:
  """Registers the kernels with JAX, once, without starting a backend.

  Importing `jax_linalg` calls this, and so does JAX; a program never needs to.
  """
  if not _once.acquire(blocking=False):
    return
  if switches.off_in_environment():
    platforms.problems["all"] = "turned off by JAX_LINALG=0"
    return
  if unknown := switches.unknown_names(switches.skipped_in_environment()):
    failure.warn(f"jax-linalg ignores part of JAX_LINALG_SKIP: {unknown}")
  with failure.contained():
    lowering = importlib.import_module("jax_linalg._plugin.lowering")
    for platform in platforms.PACKAGES:
      _load(platform)
    lowering.install()
    importlib.import_module("jax_linalg._derivatives.rules").install()
  if "all" in platforms.problems:
    platforms.loaded.clear()


def _load(platform: str) -> None:
  failures = []
  for package in platforms.installed_packages(platform):
    try:
      platforms.loaded[platform] = _register(platform, package)
      return
    except Exception as error:
      if not platforms.is_merely_absent(platform, error):
        failures.append(f"{package} cannot be loaded ({failure.describe(error)})")
  if failures:
    failure.give_up(platform, "; ".join(failures))


def _register(platform: str, package: str) -> platforms.Platform:
  from jax_linalg import _jax

  # A name cannot be registered twice, so a broken package must fail before it takes any.
  modules = platforms.import_modules(package)
  targets = {
    name: (handler, module.api_version, module.batch_partitionable)
    for module in modules
    for name, handler in module.registrations().items()
  }
  first = modules[0]
  vendor = getattr(first, "vendor", platform)
  found = platforms.Platform(
    package, frozenset(targets), vendor, first.instruction_set, first.vector_bytes
  )
  for name, (handler, api_version, batch_partitionable) in targets.items():
    _jax.register_target(name, handler, platform, api_version)
    if batch_partitionable:
      _jax.register_batch_partitionable(name)
  return found
