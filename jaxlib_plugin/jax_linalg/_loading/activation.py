"""Activates the plugin. Whatever goes wrong here, JAX carries on as stock."""

import functools
import importlib
import threading
from types import ModuleType

from jax_linalg._functions import kernel, rank_one
from jax_linalg._loading import cuda_driver
from jax_linalg._plugin import failure, platforms, switches

_running = threading.Lock()


def initialize() -> None:
  """Registers the kernels with JAX, once, without starting a backend.

  Importing `jax_linalg` calls this, and so does JAX; a program never needs to.
  """
  if not _running.acquire(blocking=False):
    return
  try:
    _activate()
  finally:
    _running.release()


# Each step is cached, so that after an interruption the next call does only what is left.
@functools.cache
def _activate() -> None:
  if switches.off_in_environment():
    failure.problems["all"] = "turned off by JAX_LINALG=0"
    return
  switches.warn_of_unknown_names_in_environment()
  # Nothing that uses JAX's internals is imported before this.
  if lowering := failure.contain("all", _importer("jax_linalg._lowering.rules")):
    _load_platforms()
    if platforms.loaded:
      kernel.define_primitives()
      lowering.install()
    if platforms.can_form_regions() and "region" not in switches.skipped_in_environment():
      failure.contain("region", lambda: _importer("jax_linalg._regions.install")().install())
    if rules := failure.contain("derivatives", _importer("jax_linalg._derivatives.rules")):
      rules.install()
      failure.contain("the rules of a rank-one update", rank_one.complete_jaxs_primitive)


def _importer(module: str) -> functools.partial[ModuleType]:
  return functools.partial(importlib.import_module, module)


@functools.cache
def _load_platforms() -> None:
  reasons = {name: reason for name in platforms.PACKAGES if (reason := _load(name))}
  failure.problems.update(reasons)
  if reasons:
    where, why = " and ".join(reasons), "; ".join(reasons.values())
    failure.warn(f"jax-linalg is off on {where}, and JAX runs as usual: {why}")


@functools.cache
def _load(platform: str) -> str:
  """Registers the first of the platform's packages that works, or else says why none does."""
  reasons = []
  for package in platforms.installed_packages(platform):
    try:
      platforms.loaded[platform] = _register(platform, package)
      return ""
    except Exception as error:
      if not failure.is_ours(error):
        raise
      if not platforms.is_merely_absent(platform, error):
        reasons.append(f"{package} cannot be loaded ({failure.describe(error)})")
  return "; ".join(reasons)


def _register(platform: str, package: str) -> platforms.Platform:
  from jax_linalg import _jax

  # A name cannot be registered twice, so a broken package must fail before it takes any.
  cuda_driver.check_can_run(package)
  platforms.load_jaxs_hip(package)
  modules = platforms.import_modules(package)
  targets = {
    name: (handler, module.api_version, module.batch_partitionable)
    for module in modules
    for name, handler in module.registrations().items()
  }
  first = modules[0]
  vendor = getattr(first, "vendor", platform)
  module_of_target = {name: module for module in modules for name in module.registrations()}
  found = platforms.Platform(
    package, frozenset(targets), vendor, first.instruction_set, first.vector_bytes, module_of_target
  )
  if platform != "cpu":
    for name, (handler, api_version, _) in targets.items():
      _jax.check_handler(f"{package}.{name}", handler, api_version)
  for name, (handler, api_version, batch_partitionable) in targets.items():
    _jax.register_target(name, handler, platform, api_version)
    if batch_partitionable:
      _jax.register_batch_partitionable(name)
  return found
