"""The generator computes cells late, but loads their operands before anything overwrites them."""

from types import SimpleNamespace

import numpy as np

from jax_linalg._regions.emit.llvm.cells import CellValues, Scratchpad
from jax_linalg._regions.emit.llvm.text import Writer
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE


def test_a_repeatable_cell_does_not_hide_an_earlier_cell_at_its_place():
  early, repeatable, of_early, of_repeatable = range(FIRST_VARIABLE, FIRST_VARIABLE + 4)
  places = np.zeros(FIRST_VARIABLE + 4, int)
  places[[of_early, of_repeatable]] = 1, 2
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
  cells.repeat_as_needed(repeatable, lambda: one)
  cells.defer(of_repeatable, lambda x: x, [repeatable])
  cells.store(0, one)
  cells.get(of_early)

  accesses = [word for line in writer.lines for word in line.split() if word in ("load", "store")]
  assert accesses == ["load", "store"]
