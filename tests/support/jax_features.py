"""What the oldest JAX that we support lacks, so that tests can leave out exactly that."""

import inspect

import jax
import pytest
from jax.lax import linalg


def _takes(f, parameter):
  return parameter in inspect.signature(f).parameters


_HAS = {
  "ormqr": hasattr(linalg, "ormqr"),
  "perturb_singular": _takes(linalg.tridiagonal_solve, "perturb_singular"),
  "enable_eigvec_derivs": _takes(linalg.eig, "enable_eigvec_derivs"),
  "EigImplementation": hasattr(linalg, "EigImplementation"),
  "EighImplementation": hasattr(linalg, "EighImplementation"),
  "choice of SVD algorithm on CPU": jax.__version_info__ >= (0, 5, 1),
  "added derivatives": jax.__version_info__ >= (0, 10),
  "jax_linalg.distributed": jax.__version_info__ >= (0, 10, 2),
  "batch partitioning": hasattr(jax.ffi, "register_ffi_target_as_batch_partitionable"),
}
# So that a renaming in JAX cannot skip tests unnoticed.
assert all(_HAS.values()) or jax.__version_info__ < (0, 10, 2), _HAS


def has(feature):
  return _HAS[feature]


def needs(feature):
  return pytest.mark.skipif(not has(feature), reason=f"jax {jax.__version__} has no {feature}")
