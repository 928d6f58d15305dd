"""Recognises the Cholesky factor of (x + xᴴ) / 2, for which there is one kernel."""

import numpy as np

from jax_linalg._regions.instructions import Kernel, KernelCall
from jax_linalg._regions.rules.rule import Use
from jax_linalg._regions.symbols import Symbols, complex_of, part_count, where


def factor_of_hermitian_part(use: Use, given: Symbols) -> Symbols | None:
  """The result of a node with this operand, if that is what it computes."""
  a = _unsymmetrised(use, given) if use.node.name == "cholesky" else None
  if a is None:
    return None
  n = a.shape[-1]
  operand = a.parts().reshape(-1, n, n, part_count(a.dtype))
  cells, square = use.builder.new_cells(*operand.shape), ((a.dtype, (n, n)),)
  is_lower = np.tri(n, dtype=bool)
  call = KernelCall("symmetrised_cholesky", (), square, square, gives_lower_triangle=True)
  use.builder.emit(Kernel(call, [operand], [cells]))

  # The primitive fills all of a failed factor with NaN. Usually `tril` follows, and drops this.
  factor = Symbols.of_parts(use.builder, cells.reshape(*a.shape, -1), a.dtype)
  corner = factor[..., :1, :1]
  above = where(corner.is_nan(), corner, 0)
  return factor.with_entries(np.where(is_lower, factor.entries, above.entries))


def _unsymmetrised(use: Use, given: Symbols) -> Symbols | None:
  """It guesses x from the nodes before. The builder gives the same steps the same cells."""
  (operand,) = use.node.inputs
  node = use.within.producer_of(operand)
  while node and node.name in ("complex", "div", "mul", "real"):
    node = use.within.producer_of(node.inputs[0])
  if not node or node.name != "add" or node.inputs[0].shape != operand.shape:
    return None
  x = use.within.read(node.inputs[0])
  if (x.dtype, x.shape) != (given.dtype, given.shape):
    return None
  mirrored = x.with_entries(x.entries.swapaxes(-2, -1))
  if x.is_complex:
    twice = x + complex_of(mirrored.real, -mirrored.imag)
    mean = complex_of(twice.real * 0.5, twice.imag * 0.5)
  else:
    mean = (x + mirrored) * 0.5
  return x if np.array_equal(mean.entries, given.entries) else None
