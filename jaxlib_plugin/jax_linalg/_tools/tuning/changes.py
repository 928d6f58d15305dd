"""Says in words how a new table differs from those that were in use."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from jax_linalg._routing import launch_shapes, speed
from jax_linalg._routing.table import Crossover, Launch, Table

_NOTABLE_FACTOR = 1.5


def describe(new: Table, old: Sequence[Table]) -> Iterator[str]:
  machine = new.machine
  for row, by_dtype in new.crossovers.items():
    for dtype, crossovers in by_dtype.items():
      lanes = machine.lanes(np.empty(0, dtype).real.itemsize)
      for crossover in crossovers:
        before = _verdict(speed.crossover_at(row, dtype, crossover.size, machine, old), lanes)
        if (after := _verdict(crossover, lanes)) != before:
          yield f"{row}, {dtype}, size {crossover.size:g}: {after}; was {before}"
  for row, launches_by_dtype in new.launches.items():
    for dtype, launches in launches_by_dtype.items():
      for launch in launches:
        before = _shape(launch_shapes.launch_for(row, dtype, launch.size, old))
        if (after := _shape(launch)) != before:
          yield f"{row}, {dtype}, size {launch.size:g}: {after}; was {before}"
  for kind, price in new.prices.items():
    was = next(table.prices[kind] for table in old if kind in table.prices)
    if not 1 / _NOTABLE_FACTOR < price / was < _NOTABLE_FACTOR:
      yield f"region, {kind}: {price:g} ns; was {was:g} ns"


def _verdict(crossover: Crossover | None, lanes: int) -> str:
  if crossover is None:
    return "stock JAX"
  if crossover.next_pack > lanes:
    return "the kernel for few" if crossover.first_pack <= 1 else "stock JAX"
  return f"the kernel from a batch of {max(math.ceil(crossover.first_pack), 1)}"


def _shape(launch: Launch) -> str:
  body = "the second body, " if launch.body == 2 else ""
  return f"{body}a thread for {launch.thread_bytes} bytes, in blocks of {launch.block_threads}"
