"""Which of the CUDA wheels NVIDIA's driver can run."""

import ctypes
import re

from jax_linalg._plugin import failure


def check_can_run(package: str) -> None:
  """Raises if the package's CUDA runtime needs a newer driver, so that every launch would fail."""
  needed = re.search(r"cuda(\d+)", package)
  if needed and (supported := _newest_supported_cuda()) and supported < int(needed[1]):
    raise ImportError(
      f"it needs a driver for CUDA {needed[1]}, and this one is for CUDA {supported}"
    )


def _newest_supported_cuda() -> int | None:
  """The major version, or None with no driver, where programs can still be compiled ahead."""
  try:
    driver = ctypes.CDLL("libcuda.so.1")
  except OSError as error:
    failure.reraise_interruption(error)
    return None
  # This call needs no `cuInit`, so it touches no device and leaves the process free to fork.
  version = ctypes.c_int()
  has_failed = driver.cuDriverGetVersion(ctypes.byref(version))
  return None if has_failed else version.value // 1000
