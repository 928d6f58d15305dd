"""Fast batched linear algebra for unchanged JAX programs.

Installing the package is enough: JAX finds it through the `jax_plugins` entry point.
"""

from jax_linalg._explain import explain
from jax_linalg._loader import initialize
from jax_linalg._switch import disabled
from jax_linalg._version import __version__

__all__ = ["__version__", "disabled", "explain", "initialize"]

# JAX calls this when a backend starts, which is too late for a program that traces first.
initialize()
