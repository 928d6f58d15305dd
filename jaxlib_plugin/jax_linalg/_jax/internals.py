"""What the rest of the plugin needs of JAX's internals. Importing it checks that they are there."""

from jax_linalg._jax import probe as probe
from jax_linalg._jax.backends import (
  check_handler,
  gpu_architectures,
  is_one_of_several_processes,
  local_gpus,
  platform_for,
  platform_of,
  register_batch_partitionable,
  register_target,
)
from jax_linalg._jax.jaxprs import (
  Equation,
  Jaxpr,
  Primitive,
  live_jaxpr,
  lowered_subjaxprs,
  on_dead_code,
)
from jax_linalg._jax.lowering import (
  Aval,
  Context,
  LoweringRule,
  constant,
  custom_call,
  is_constant_shape,
  is_for_export,
  is_program_for,
  lower_fun,
  register_lowering,
  reshape,
  stock_lowering,
  sum_rows,
  transpose,
  zeros,
)
from jax_linalg._jax.marks import marking, marks_of
from jax_linalg._jax.primitives import (
  define_function,
  define_lowered_primitive,
  define_primitive,
  is_linalg_primitive,
  primitives_by_name,
)
from jax_linalg._jax.propagation import gather_beyond, pass_shardings
from jax_linalg._jax.sharding import (
  has_auto_axes,
  known_sharding,
  may_be_sharded_along,
  partition_count,
)
from jax_linalg._jax.sources import source_lines
from jax_linalg._jax.versions import CAN_PARTITION, LAPACK_SHARES_BATCHES, STOCK_SPLITS_FFT_BATCHES

__all__ = [
  "CAN_PARTITION",
  "LAPACK_SHARES_BATCHES",
  "STOCK_SPLITS_FFT_BATCHES",
  "Aval",
  "Context",
  "Equation",
  "Jaxpr",
  "LoweringRule",
  "Primitive",
  "check_handler",
  "constant",
  "custom_call",
  "define_function",
  "define_lowered_primitive",
  "define_primitive",
  "gather_beyond",
  "gpu_architectures",
  "has_auto_axes",
  "is_constant_shape",
  "is_for_export",
  "is_linalg_primitive",
  "is_one_of_several_processes",
  "is_program_for",
  "known_sharding",
  "live_jaxpr",
  "local_gpus",
  "lower_fun",
  "lowered_subjaxprs",
  "marking",
  "marks_of",
  "may_be_sharded_along",
  "on_dead_code",
  "partition_count",
  "pass_shardings",
  "platform_for",
  "platform_of",
  "primitives_by_name",
  "register_batch_partitionable",
  "register_lowering",
  "register_target",
  "reshape",
  "source_lines",
  "stock_lowering",
  "sum_rows",
  "transpose",
  "zeros",
]
