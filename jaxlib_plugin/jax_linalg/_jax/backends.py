"""XLA's backends: registering targets with them, and finding where a program will run."""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from typing import Any

import jax
from jax._src import core, distributed, lib, mesh, xla_bridge
from jax._src.interpreters import pxla

from jax_linalg._jax.versions import CAN_PARTITION

# What JAX has renamed since 0.5.0, the last version with a ROCm 6 runtime.
_jaxlib = vars(lib).get("_jax") or vars(lib)["xla_extension"]

_target = contextvars.ContextVar[tuple[Any, Sequence[Any]] | None]("target", default=None)


def register_target(name: str, handler: Any, platform: str, api_version: int) -> None:
  if platform == "cpu":
    # `jax.ffi` defers this until the backend starts, where a refusal would stop JAX altogether.
    _jaxlib.register_custom_call_target(name, handler, platform, api_version)
  else:
    # GPU plugins collect the targets of "CUDA" and "ROCM", and no other spelling.
    jax.ffi.register_ffi_target(name, handler, platform.upper(), api_version)


def register_target_with_state(name: str, handlers: Any, state_type: Any, platform: str) -> None:
  """For a target whose first handler makes a state, which lives as long as the executable."""
  if platform == "cpu":
    _jaxlib.register_custom_type(name, state_type)
  else:
    jax.ffi.register_ffi_type(name, state_type, platform.upper())
  register_target(name, handlers, platform, api_version=1)


def check_handler(alias: str, handler: Any, api_version: int) -> None:
  """Raises if XLA refuses a GPU's handler, as it does one whose FFI version is too old.

  A GPU's targets wait in a queue, where a refusal would stop JAX's own GPU plugin from starting.
  The CPU's registry applies the same checks at once. No program calls the alias.
  """
  register_target(alias, handler, "cpu", api_version)


def register_batch_partitionable(name: str) -> None:
  if CAN_PARTITION:
    jax.ffi.register_ffi_target_as_batch_partitionable(name)


def platform_for(arrays: Sequence[Any]) -> str:
  """The platform on which a function of these arrays would run."""
  # An array that is not committed goes wherever the others are.
  placed = (a for a in arrays if not isinstance(a, core.Tracer) and getattr(a, "committed", True))
  shardings = [s for a in placed if (s := getattr(a, "sharding", None)) is not None]
  concrete = (s for s in shardings if not isinstance(getattr(s, "mesh", None), mesh.AbstractMesh))
  devices = (device for s in concrete for device in s.device_set)
  return platform_of(next(devices, None) or pxla.get_default_device())


def platform_of(device: Any) -> str:
  """The name under which lowerings are registered: "cuda" or "rocm" where a device says "gpu"."""
  return xla_bridge.canonicalize_platform(device.platform)


@contextlib.contextmanager
def compiling_for(backend: Any, avals: Sequence[Any]) -> Iterator[None]:
  """Makes `target_gpus` answer for a program that is lowered for this backend and these types."""
  token = _target.set((backend, avals))
  try:
    yield
  finally:
    _target.reset(token)


def target_gpus(platform: str) -> list[Any]:
  """The "cuda" or "rocm" devices that a program is for, as far as they are known.

  Ahead of time they need not be this machine's. Outside `compiling_for` they are the local ones,
  if their backend has started.
  """
  backend, avals = _target.get() or (xla_bridge._backends.get(platform), ())
  if backend is None or platform not in xla_bridge.expand_platform_alias(backend.platform):
    return []
  # For an abstract mesh JAX passes the default backend, though the mesh may name another card.
  named = set(filter(None, map(_device_kind_in, avals)))
  return [gpu for gpu in backend.devices() if named <= {gpu.device_kind}]


def _device_kind_in(aval: Any) -> str | None:
  grid = getattr(getattr(aval, "sharding", None), "mesh", None)
  device = getattr(grid, "abstract_device", None)
  return device.device_kind if device else None


def is_one_of_several_processes() -> bool:
  """Whether other processes run the same programs. Never starts a backend."""
  if (distributed.global_state.num_processes or 1) > 1:
    return True
  backends = list(xla_bridge._backends.values())  # Some find their peers by themselves.
  return any(backend.device_count() > backend.local_device_count() for backend in backends)


def gpu_architectures(platform: str) -> set[str]:
  """What the `target_gpus` are, such as "9.0" or "gfx942". Never starts a backend."""
  return {gpu.compute_capability for gpu in target_gpus(platform)}
