"""Links an object for AMD's cards. llvmlite has no linker, but HIP comes with one, in comgr."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

# Each version of the library, with its number for the action LINK_RELOCATABLE_TO_EXECUTABLE.
_LINK_ACTIONS = {"libamd_comgr.so.3": 7, "libamd_comgr.so.2": 9}
_RELOCATABLE, _EXECUTABLE = 7, 8  # Kinds of data.


@functools.cache
def _library() -> tuple[ctypes.CDLL, int] | None:
  """HIP has loaded it by now, so its name is enough to find it."""
  for name, link_action in _LINK_ACTIONS.items():
    with contextlib.suppress(OSError):
      return ctypes.CDLL(name), link_action
  return None


def is_available() -> bool:
  return _library() is not None


def link(relocatable: bytes, architecture: str) -> bytes:
  found = _library()
  assert found
  library, link_action = found

  def call(name: str, *arguments: Any) -> None:
    if status := getattr(library, f"amd_comgr_{name}")(*arguments):
      raise RuntimeError(f"amd_comgr_{name} failed with status {status}")

  @contextlib.contextmanager
  def handle(make: str, free: str, *arguments: Any) -> Iterator[ctypes.c_uint64]:
    made = ctypes.c_uint64()
    call(make, *arguments, ctypes.byref(made))
    try:
      yield made
    finally:
      call(free, made)

  with (
    handle("create_data", "release_data", _RELOCATABLE) as source,
    handle("create_data_set", "destroy_data_set") as inputs,
    handle("create_data_set", "destroy_data_set") as outputs,
    handle("create_action_info", "destroy_action_info") as action,
  ):
    call("set_data", source, ctypes.c_size_t(len(relocatable)), relocatable)
    call("set_data_name", source, b"region.o")
    call("data_set_add", inputs, source)
    call("action_info_set_isa_name", action, f"amdgcn-amd-amdhsa--{architecture}".encode())
    call("do_action", link_action, action, inputs, outputs)
    first = ctypes.c_size_t(0)
    with handle("action_data_get_data", "release_data", outputs, _EXECUTABLE, first) as linked:
      size = ctypes.c_size_t()
      call("get_data", linked, ctypes.byref(size), None)
      contents = ctypes.create_string_buffer(size.value)
      call("get_data", linked, ctypes.byref(size), contents)
      return contents.raw
