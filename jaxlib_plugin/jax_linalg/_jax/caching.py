"""Keeps things of our own beside the executables in JAX's compilation cache."""

import collections
import contextlib
import threading
import zlib
from collections.abc import Callable
from typing import Any

from jax._src import compilation_cache, config, distributed, xla_bridge

_MOST_BYTES_IN_PROCESS = 4 << 20

_recent: collections.OrderedDict[str, bytes] = collections.OrderedDict()
_lock = threading.Lock()


def cached(key: str, make: Callable[[], bytes]) -> bytes:
  """What `make` gives, or gave for this key lately, or in a process that shares JAX's cache."""
  with _lock:
    data = _recent.pop(key, None)
  if data is None and (data := _read(key)) is None:
    _write(key, data := make())
  with _lock:
    _recent[key] = data
    while sum(map(len, _recent.values())) > _MOST_BYTES_IN_PROCESS:
      _recent.popitem(last=False)
  return data


def _jaxs_cache() -> Any:
  if not config.enable_compilation_cache.value or not xla_bridge._backends:
    return None
  return compilation_cache._get_cache(next(iter(xla_bridge._backends.values())))


def _read(key: str) -> bytes | None:
  """An entry that cannot be read or is damaged counts as absent, as JAX's own do."""
  with contextlib.suppress(OSError, RuntimeError, zlib.error):
    if (cache := _jaxs_cache()) is not None and (packed := cache.get(key)):
      return zlib.decompress(packed)
  return None


def _write(key: str, data: bytes) -> None:
  """As in JAX, only the first process of a job writes."""
  with contextlib.suppress(OSError, RuntimeError):
    if (cache := _jaxs_cache()) is not None and distributed.global_state.process_id == 0:
      cache.put(key, zlib.compress(data, 1))
