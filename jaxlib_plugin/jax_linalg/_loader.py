"""Activates the plugin. Whatever goes wrong here, JAX carries on as stock."""

import importlib
import threading

from jax_linalg import _failure, _platforms, _switch

_once = threading.Lock()


def initialize() -> None:
  """Registers the kernels with JAX, once, without starting a backend.

  Importing `jax_linalg` calls this, and so does JAX; a program never needs to.
  """
  if not _once.acquire(blocking=False):
    return
  if _switch.off_in_environment():
    _platforms.problems["all"] = "turned off by JAX_LINALG=0"
    return
  if unknown := _switch.unknown_names(_switch.skipped_in_environment()):
    _failure.warn(f"jax-linalg ignores part of JAX_LINALG_SKIP: {unknown}")
  with _failure.contained():
    lowering = importlib.import_module("jax_linalg._lowering")
    for platform in _platforms.PACKAGES:
      _load(platform)
    lowering.install()
    importlib.import_module("jax_linalg._derivatives.rules").install()
  if "all" in _platforms.problems:
    _platforms.loaded.clear()


def _load(platform: str) -> None:
  failures = []
  for package in _platforms.installed_packages(platform):
    try:
      _platforms.loaded[platform] = _register(platform, package)
      return
    except Exception as error:
      if not _platforms.is_merely_absent(platform, error):
        failures.append(f"{package} cannot be loaded ({_failure.describe(error)})")
  if failures:
    _failure.give_up(platform, "; ".join(failures))


def _register(platform: str, package: str) -> _platforms.Platform:
  from jax_linalg import _compat

  # A name cannot be registered twice, so a broken package must fail before it takes any.
  modules = _platforms.import_modules(package)
  targets = {
    name: (handler, module.api_version, module.batch_partitionable)
    for module in modules
    for name, handler in module.registrations().items()
  }
  first = modules[0]
  vendor = getattr(first, "vendor", platform)
  found = _platforms.Platform(
    package, frozenset(targets), vendor, first.instruction_set, first.vector_bytes
  )
  for name, (handler, api_version, batch_partitionable) in targets.items():
    _compat.register_target(name, handler, platform, api_version)
    if batch_partitionable:
      _compat.register_batch_partitionable(name)
  return found
