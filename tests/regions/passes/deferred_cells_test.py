"""The generator computes cells late, but loads their operands before anything overwrites them."""

from types import SimpleNamespace

import numpy as np
import pytest

from jax_linalg._regions.emit.llvm.cells import CellValues, Scratchpad
from jax_linalg._regions.emit.llvm.text import Writer
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE


@pytest.mark.parametrize("is_repeatable", [True, False])
def test_a_cell_does_not_hide_an_earlier_one_at_its_place(is_repeatable):
  early, late, of_early, of_late = range(FIRST_VARIABLE, FIRST_VARIABLE + 4)
  places = np.zeros(FIRST_VARIABLE + 4, int)
  places[[of_early, of_late]] = 1, 2
  writer = Writer(1, {})
  program = SimpleNamespace(cells=SimpleNamespace(dtype_of=lambda cell: np.dtype("float32")))
  cells = CellValues(
    writer,
    Scratchpad(writer, "%scratch", is_wide=False),
    program,
    SimpleNamespace(of_cell=places),
    last_reads=[-1] * len(places),
  )
  one = writer.number(1.0, np.dtype("float32"))

  cells.defer(of_early, lambda x: x, [early])
  if is_repeatable:
    cells.repeat_as_needed(late, lambda: one)
  cells.defer(of_late, lambda x: x, [late])
  cells.store(0, one)
  cells.get(of_early)

  accesses = [word for line in writer.lines for word in line.split() if word in ("load", "store")]
  assert accesses == ["load"] * (1 if is_repeatable else 2) + ["store"]
