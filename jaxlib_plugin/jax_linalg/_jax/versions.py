"""What differs between the versions of JAX."""

import jax

# Whether XLA can split our calls along the batch. If not, it gathers their operands.
CAN_PARTITION = hasattr(jax.ffi, "register_ffi_target_as_batch_partitionable")
STOCK_SPLITS_FFT_BATCHES = jax.__version_info__ >= (0, 12)
# Whether stock JAX spreads a batch over threads, where it otherwise calls LAPACK in a loop.
LAPACK_SHARES_BATCHES = jax.__version_info__[:2] == (0, 10)
