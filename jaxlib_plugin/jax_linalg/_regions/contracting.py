"""Merges a multiplication into the one addition that reads it, as XLA does too."""

from collections.abc import Sequence

import numpy as np

from jax_linalg._regions.instructions import (
  Cells,
  Instruction,
  Map,
  Sum,
  all_bodies,
  cells_read,
  walk,
)

# For an operation, and the operand that is a product.
_CONTRACTED = {
  ("add", 0): "multiply_add",
  ("add", 1): "multiply_add",
  ("subtract", 0): "multiply_subtract",
  ("subtract", 1): "subtract_product",
}


def contract(instructions: Sequence[Instruction], cell_count: int) -> None:
  """Rewrites a pruned program in place. The multiplications become dead code."""
  read = [np.ravel(cells) for own in walk(instructions) for cells in cells_read(own)]
  readers = np.bincount(np.concatenate([[0], *read]), minlength=cell_count)
  # For a product that is read once: its factors, and the number of the body that computes it.
  factors, home = np.zeros((cell_count, 2), np.int64), np.zeros(cell_count, np.int64)

  for number, body in enumerate(all_bodies(instructions), 1):

    def are_products(cells: Cells, number: int = number) -> bool:
      return bool((home[cells] == number).all())

    for own in body:
      if not isinstance(own, Map | Sum) or own.dtype.kind != "f":
        continue
      if isinstance(own, Sum):
        own.terms = factors[own.terms] if are_products(own.terms) else own.terms
      elif own.operation == "multiply":
        factors[own.results] = own.operands.T
        home[own.results] = number * (readers[own.results] == 1)
      elif own.operation in ("add", "subtract"):
        side = next((i for i in (1, 0) if are_products(own.operands[i])), None)
        if side is not None:
          own.operation = _CONTRACTED[own.operation, side]
          own.operands = np.vstack([factors[own.operands[side]].T, own.operands[1 - side]])
