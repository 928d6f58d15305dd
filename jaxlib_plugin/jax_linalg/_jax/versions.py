"""What differs between the versions of JAX. It uses no internals, so any JAX can import it."""

import importlib
import math
from contextlib import AbstractContextManager
from typing import Any

import jax

# Whether XLA can split our calls along the batch. If not, it gathers their operands.
CAN_PARTITION = hasattr(jax.ffi, "register_ffi_target_as_batch_partitionable")
# Older versions, which we serve for the sake of ROCm 6, keep their own derivatives.
CAN_ADD_DERIVATIVES = jax.__version_info__ >= (0, 10)
CAN_DISTRIBUTE = jax.__version_info__ >= (0, 10, 2)
CAN_FORM_REGIONS = jax.__version_info__ >= (0, 10, 2)
# To mark an operation, JAX 0.5 reads its attributes. It cannot read a complex constant's value.
ABORTS_ON_MARKED_CONSTANTS = jax.__version_info__[:2] == (0, 5)
STOCK_SPLITS_FFT_BATCHES = jax.__version_info__ >= (0, 12)
# Whether stock JAX spreads a batch over threads, where it otherwise calls LAPACK in a loop.
LAPACK_SHARES_BATCHES = jax.__version_info__[:2] == (0, 10)
# What XLA's simplifier does.
XLA_CANCELS_INVERSES = jax.__version_info__ < (0, 11, 1)
XLA_JOINS_EXPONENTIALS = jax.__version_info__ < (0, 11, 2)
XLA_INVERTS_BROADCAST_DIVISORS = jax.__version_info__ < (0, 12, 1)
XLA_REGROUPS_QUOTIENTS = jax.__version_info__ < (0, 12, 2)
XLA_TRUSTS_SUBNORMAL_FLOORS = jax.__version_info__ >= (0, 12, 2)
# In bytes. JAX passes a larger constant as an argument, so XLA cannot fold it.
LARGEST_EMBEDDED_CONSTANT = 1024 if jax.__version_info__ >= (0, 12, 1) else math.inf


def open_jaxpr(jaxpr: Any) -> Any:
  """The jaxpr itself, which before JAX 0.12 was wrapped together with its constants."""
  return jaxpr.jaxpr if type(jaxpr).__name__ == "ClosedJaxpr" else jaxpr


def enable_x64(enabled: bool) -> AbstractContextManager[Any]:
  home = jax if hasattr(jax, "enable_x64") else importlib.import_module("jax.experimental")
  context: AbstractContextManager[Any] = home.enable_x64(enabled)
  return context


def keep_replicas_equal(primitive: Any) -> None:
  """The `shard_map` of JAX 0.5 wants to be told that a primitive does so."""
  if not CAN_PARTITION:
    shard_map = importlib.import_module("jax.experimental.shard_map")
    shard_map.register_standard_check(primitive)
    shard_map.register_standard_rewrite(primitive)
