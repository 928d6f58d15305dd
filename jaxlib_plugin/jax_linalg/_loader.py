"""Activates the plugin. Whatever goes wrong here, JAX carries on as stock."""

import contextlib
import importlib
import threading
import warnings

import jax

from jax_linalg import _platforms, _switch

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
    _warn(f"jax-linalg ignores part of JAX_LINALG_SKIP: {unknown}")
  try:
    lowering = importlib.import_module("jax_linalg._lowering")
    for platform in _platforms.PACKAGES:
      _load(platform)
    lowering.install()
  except Exception as error:
    _platforms.loaded.clear()  # Any rule that was installed now hands everything to stock.
    _give_up("all", f"it does not work with jax {jax.__version__} ({_describe(error)})")


def _load(platform: str) -> None:
  failures = []
  for package in _platforms.installed_packages(platform):
    try:
      _platforms.loaded[platform] = _register(platform, package)
      return
    except Exception as error:
      failures.append(f"{package} cannot be loaded ({_describe(error)})")
  if failures:
    _give_up(platform, "; ".join(failures))


def _register(platform: str, package: str) -> _platforms.Platform:
  from jax_linalg import _compat

  modules = _platforms.import_modules(package)
  targets = set()
  for module in modules:
    for name, handler in module.registrations().items():
      _compat.register_target(name, handler, platform, module.api_version)
      if module.batch_partitionable:
        _compat.register_batch_partitionable(name)
      targets.add(name)
  first = modules[0]
  return _platforms.Platform(package, frozenset(targets), first.instruction_set, first.vector_bytes)


def _describe(error: Exception) -> str:
  return f"{type(error).__name__}: {error}"


def _give_up(scope: str, reason: str) -> None:
  _platforms.problems[scope] = reason
  where = "" if scope == "all" else f" on {scope}"
  _warn(f"jax-linalg is off{where}, and JAX runs as usual: {reason}")


def _warn(message: str) -> None:
  # Under `-W error` the warning would abort the import, and JAX's start with it.
  try:
    warnings.warn(message, RuntimeWarning, stacklevel=3)
  except RuntimeWarning as warning:
    with contextlib.suppress(Exception):
      warnings.showwarning(warning, RuntimeWarning, __file__, 0)
