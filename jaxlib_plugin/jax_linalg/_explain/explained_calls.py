"""Turns the record of a lowering into one entry for each of the program's calls."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from jax_linalg import _jax
from jax_linalg._explain import availability, places, sharded_axes
from jax_linalg._explain.explanation import Explanation
from jax_linalg._explain.findings import ExplainedCall, Overview
from jax_linalg._lowering.recorder import Record, Recording
from jax_linalg._routing import decision
from jax_linalg.ops import OPS


def explain_lowering(f: Callable[..., Any], arrays: Mapping[int, Any]) -> Explanation:
  operands = list(arrays.values())
  traced, platform = jax.jit(f).trace(arrays), _jax.platform_for(operands)
  recording = Recording(traced, platform)
  sharded = sharded_axes.Tracker(
    [sharded_axes.of_array(operands[i]) for i in recording.kept_arguments if i < len(operands)]
  )
  calls = [_entry(call, parts, sharded) for call, parts in _with_parts(recording.records)]
  if reason := availability.why_no_region_pass(platform):
    return Explanation(calls, [], Overview(notes=[f"No regions form, because {reason}."]))
  from jax_linalg._explain.explained_regions import explain_regions  # It needs a recent JAX.

  def trace_again() -> Any:
    return jax.jit(functools.partial(f)).trace(arrays)  # JAX would reuse its lowering of `f`.

  return Explanation(calls, *explain_regions(recording, traced.jaxpr, platform, trace_again))


def _with_parts(records: Sequence[Record]) -> list[tuple[Record, list[Record]]]:
  """Each of the program's calls, with those that stock JAX has lowered it to."""
  groups: list[tuple[Record, list[Record]]] = []
  for record in records:
    if groups and _is_within(record, groups[-1][0]):
      groups[-1][1].append(record)
    else:
      groups.append((record, []))
  return groups


def _is_within(inner: Record, outer: Record) -> bool:
  depth = len(outer.chain)
  return list(map(id, inner.chain[:depth])) == list(map(id, outer.chain))


def _entry(record: Record, parts: Sequence[Record], sharded: sharded_axes.Tracker) -> ExplainedCall:
  call = record.call
  return ExplainedCall(
    call.op.name,
    tuple(operand.shape for operand in call.operands),
    call.operands[0].dtype.name,
    record.kernel,
    record.reason,
    gathers=call.op.name in OPS and decision.gathers(call, sharded.of_operands(record.path)),
    source=places.source_of(record.chain),
    loops=tuple(places.loops_of(record.chain)),
    parts=tuple(dict.fromkeys(part.kernel for part in parts if part.kernel)),
    region=None if record.region is None else record.region + 1,
    dtypes=tuple(operand.dtype.name for operand in call.operands),
  )
