"""Decides whether a function that `jax_linalg.fusion` marks becomes a cuDNN kernel."""

from collections.abc import Sequence
from typing import Any

from jax_linalg import _jax
from jax_linalg._jax import Context, cudnn
from jax_linalg._plugin import failure, switches

call = cudnn.call


def _can_fuse(ctx: Context) -> bool:
  if _jax.is_for_export(ctx) or switches.reason_off("fusion", _jax.marks_of(ctx)):
    return False
  if _jax.partition_count(ctx) > 1:  # XLA would gather the operands of a custom call.
    return False
  with _jax.for_target_of(ctx):
    return cudnn.is_available()


def _lower_for_cuda(ctx: Context, *operands: Any, body: Any) -> Sequence[Any]:
  def plain() -> Any:
    return cudnn.lower_plainly(ctx, *operands, body=body)

  if not failure.contain("fusion", lambda: _can_fuse(ctx)):
    return plain()
  return failure.contain("fusion", lambda: cudnn.lower_fused(ctx, *operands, body=body), plain)


_jax.register_lowering(cudnn.fusion_p, _lower_for_cuda, "cuda")
