"""Turns the record of a lowering into one entry for each of the program's calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax

from jax_linalg import _jax
from jax_linalg._explain import places, sharded_axes
from jax_linalg._explain.explanation import ExplainedCall, Explanation
from jax_linalg._lowering.recorder import Record, RecordedRegion, Recording
from jax_linalg._routing import decision
from jax_linalg.ops import OPS


def explain_lowering(f: Callable[..., Any], arrays: Mapping[int, Any]) -> Explanation:
  operands = list(arrays.values())
  recording = Recording(jax.jit(f).trace(arrays), _jax.platform_for(operands))
  sharded = sharded_axes.Tracker(
    [sharded_axes.of_array(operands[i]) for i in recording.kept_arguments if i < len(operands)]
  )
  calls = [_entry(call, parts, sharded) for call, parts in _with_parts(recording.records)]
  return Explanation(calls, list(_describe_regions(recording.regions)))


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
  )


def _describe_regions(regions: Sequence[RecordedRegion]) -> Iterator[str]:
  for number, region in enumerate(regions, start=1):
    yield f"region {number}: {_located(region.summary, region.chain)}"
    yield from dict.fromkeys(f"  {_located(*remark)}" for remark in region.remarks)


def _located(text: str, chain: Sequence[_jax.Equation]) -> str:
  source = places.source_of(chain)
  return f"{text}, at {source}" if source else text
