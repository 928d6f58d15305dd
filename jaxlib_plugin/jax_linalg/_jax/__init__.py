"""Every use of JAX's internals, and every difference between its versions.

The package offers the names of `internals`, whose import fails if those have moved; the loader then
leaves JAX as it is. That import waits for their first use, so that `versions` works on any JAX.
"""

import importlib.util
import typing

if typing.TYPE_CHECKING:
  from jax_linalg._jax.internals import *  # noqa: F403
else:

  def __getattr__(name):
    if name.startswith("__") or importlib.util.find_spec(f"{__name__}.{name}"):
      raise AttributeError(name)  # For a submodule, Python then imports it.
    globals()[name] = getattr(importlib.import_module(f"{__name__}.internals"), name)
    return globals()[name]
