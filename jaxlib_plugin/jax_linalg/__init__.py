"""Fast batched linear algebra for unchanged JAX programs.

Installing the package is enough: JAX finds it through the `jax_plugins` entry point.
"""

import importlib as _importlib
import typing as _typing

from jax_linalg._explain.compare import compare
from jax_linalg._explain.explain import explain
from jax_linalg._functions import (
  cholesky_update,
  det,
  expm,
  fractional_matrix_power,
  hermitian_function,
  inv,
  logm,
  polar,
  slogdet,
  solve,
  solve_banded,
  solve_block_tridiagonal,
  solve_continuous_are,
  solve_continuous_lyapunov,
  solve_discrete_are,
  solve_discrete_lyapunov,
  solveh_banded,
  sqrtm,
)
from jax_linalg._functions.cudnn_fusion import fusion
from jax_linalg._loading.activation import initialize
from jax_linalg._plugin.switches import disabled, forced
from jax_linalg._version import __version__

__all__ = [
  "__version__",
  "cholesky_update",
  "compare",
  "det",
  "disabled",
  "explain",
  "expm",
  "forced",
  "fractional_matrix_power",
  "fusion",
  "hermitian_function",
  "initialize",
  "inv",
  "logm",
  "polar",
  "slogdet",
  "solve",
  "solve_banded",
  "solve_block_tridiagonal",
  "solve_continuous_are",
  "solve_continuous_lyapunov",
  "solve_discrete_are",
  "solve_discrete_lyapunov",
  "solveh_banded",
  "sqrtm",
]

if _typing.TYPE_CHECKING:
  from jax_linalg import distributed as distributed
else:

  def __getattr__(name):
    # On first use, since it needs a newer JAX than the rest.
    if name == "distributed":
      return _importlib.import_module("jax_linalg.distributed")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# JAX calls this when a backend starts, which is too late for a program that traces first.
initialize()
