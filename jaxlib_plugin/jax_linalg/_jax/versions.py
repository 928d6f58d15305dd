"""What differs between the versions of JAX."""

import jax

# Whether XLA can split our calls along the batch. If not, it gathers their operands.
CAN_PARTITION = hasattr(jax.ffi, "register_ffi_target_as_batch_partitionable")
STOCK_SPLITS_FFT_BATCHES = jax.__version_info__ >= (0, 12)
# Without CAN_PARTITION, stock JAX splits only these, which are plain HLO on some platform.
_SPLIT_BY_STOCK = ("cholesky", "triangular_solve", "lu_pivots_to_permutation")


def partitioning_obstacle(op: str, partitions: int) -> str | None:
  """Why a kernel would cost more communication than stock JAX, if it would."""
  if not CAN_PARTITION and partitions > 1 and op in _SPLIT_BY_STOCK:
    return "several devices need shard_map or a newer JAX"
  return None
