"""Discrete Fourier transforms over the last one to three axes, complex and real."""

import dataclasses
import math
from typing import Any

from jax_linalg import _jax
from jax_linalg.ops.machine import Machine
from jax_linalg.ops.op import Op, OpCall, PassedAxis
from jax_linalg.ops.problem import AxisGrouping, Problem, Shape, Unsupported, Workload

_SHARE_OF_CACHE = 0.6  # A pack may take this. The operand and the result need the rest.
_LONGEST_COLUMN = 1024  # Longer rows can be spread across the lanes, but columns cannot.


def _flags(x: Shape, *, fft_type: Any, fft_lengths: Shape) -> dict[str, bool]:
  if not 1 <= len(fft_lengths) <= 3 or fft_type.name not in ("FFT", "IFFT", "RFFT", "IRFFT"):
    raise Unsupported("an unfamiliar kind of transform")
  *others, last = fft_lengths
  if x[-len(fft_lengths) :] != (*others, last // 2 + 1 if fft_type.name == "IRFFT" else last):
    raise Unsupported("the lengths are not those of the operand")
  return {"inverse": fft_type.name.startswith("I")}


def _steps(problem: Problem, machine: Machine) -> list[Problem]:
  """One call if a pack of whole transforms stays in cache, and otherwise one for each axis."""
  (shape,), (result,), (result_dtype,) = problem.shapes, problem.results, problem.result_dtypes
  kernel = {"fc": "rfft", "cf": "irfft", "cc": "fft"}[problem.dtype.kind + result_dtype.kind]
  spectrum, dtype = (shape, problem.dtype) if kernel == "irfft" else (result, result_dtype)
  pack_bytes = 2 * math.prod(spectrum) * machine.vector_bytes
  fills_a_pack = problem.batch * dtype.itemsize >= 2 * machine.vector_bytes
  stays_in_cache = 0 < pack_bytes <= _SHARE_OF_CACHE * machine.l2_bytes
  axes = len(shape) if stays_in_cache and fills_a_pack else 1

  rows = dataclasses.replace(
    problem,
    op=kernel,
    batch_shape=problem.batch_shape + shape[:-axes],
    shapes=[shape[-axes:]],
    results=[result[-axes:]],
    flags={**problem.flags, "has_a": axes > 2, "has_b": axes > 1},
  )
  columns = []
  for axis in range(len(shape) - axes):
    core = [(spectrum[axis], math.prod(spectrum[axis + 1 :]))]
    batch_shape = problem.batch_shape + spectrum[:axis]
    columns.append(
      Problem(
        "fft_columns", batch_shape, core, dtype, problem.flags, core, [dtype], problem.partitions
      )
    )
  return [*columns, rows] if kernel == "irfft" else [rows, *columns]


def _workload(problem: Problem, machine: Machine) -> Workload:
  (shape,), (result,) = problem.shapes, problem.results
  if problem.op == "fft_columns":
    kernel, length, count = "fft", shape[0], problem.batch * shape[1]
  else:
    kernel, length, count = (
      problem.op,
      (result if problem.op == "irfft" else shape)[-1],
      problem.batch,
    )
  factor = _largest_prime_factor(length)
  kind = "power of two" if factor <= 2 else "smooth" if factor <= machine.largest_radix else "rough"
  return Workload({f"{kernel}, {kind}": length}, count, length)


def _largest_prime_factor(n: int) -> int:
  factor = next((p for p in range(2, math.isqrt(n) + 1) if n % p == 0), None)
  return _largest_prime_factor(n // factor) if factor else n


def _xla_does_better(problem: Problem, machine: Machine) -> str | None:
  is_long = problem.op == "fft_columns" and problem.shapes[0][0] > _LONGEST_COLUMN
  return "faster at this size" if is_long else None


def _stock_keeps_sharded(call: OpCall, grouping: AxisGrouping) -> list[int]:
  """The last axis, if XLA might spread the transforms over the devices.

  It does so for a forward complex transform of an array of three or more axes, the last of which
  is split over all devices. Unless shardings are explicit, that is decided after lowering.
  """
  (x,), count = call.operands, call.partitions
  last = [x.ndim - 1]
  if not _jax.is_constant_shape(x.shape):
    return last
  if count == 1 or call.params["fft_type"].name != "FFT" or x.ndim < 3 or x.shape[-1] % count:
    return []
  has_batch = math.prod(x.shape[: grouping.batch_rank]) >= count
  if has_batch and _jax.CAN_PARTITION and not _jax.STOCK_SPLITS_FFT_BATCHES:
    return []  # One of the two shardings must gather, and a sharded batch is the usual one.
  return last if _jax.may_be_sharded_along([x], [last], count) else []


def _stock_passes_sharding(call: OpCall) -> list[PassedAxis]:
  before, after = call.operands[0].shape, call.results[0].shape
  axes = range(-len(call.params["fft_lengths"]), 0)
  return [PassedAxis(0, axis, axis) for axis in axes if before[axis] == after[axis]]


def _stock_gathers_the_batch(call: OpCall) -> bool:
  return not _jax.STOCK_SPLITS_FFT_BATCHES


FFT = Op(
  "fft",
  _flags,
  core_rank=1,
  grouping=lambda x, *, fft_lengths, **params: AxisGrouping(len(x) - len(fft_lengths)),
  steps=_steps,
  kernels=("fft", "rfft", "irfft", "fft_columns"),
  refusal="no kernel for this length, which is too long or has too large a prime factor",
  workload=_workload,
  xla_does_better=_xla_does_better,
  stock_shares_batch=True,
  stock_keeps_sharded=_stock_keeps_sharded,
  stock_passes_sharding=_stock_passes_sharding,
  stock_communicates=_stock_gathers_the_batch,
)
