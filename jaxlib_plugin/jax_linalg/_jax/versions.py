"""What differs between the versions of JAX."""

import jax

# Whether XLA can split our calls along the batch. If not, it gathers their operands.
CAN_PARTITION = hasattr(jax.ffi, "register_ffi_target_as_batch_partitionable")
STOCK_SPLITS_FFT_BATCHES = jax.__version_info__ >= (0, 12)
