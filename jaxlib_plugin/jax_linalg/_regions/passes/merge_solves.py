"""Recognises how JAX solves a linear system, and calls the one kernel for that instead."""

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import Cells
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.ir.symbols import part_dtype
from jax_linalg._regions.passes.uses import Uses

_UPPER = {
  "left_side": True,
  "lower": False,
  "transpose_a": False,
  "conjugate_a": False,
  "unit_diagonal": False,
}
_UNIT_LOWER = {**_UPPER, "lower": True, "unit_diagonal": True}


def merge_solves(program: Program) -> Program:
  """Puts a `solve` in the place of the last step of each solution. The others become dead code.

  JAX factors P A = L U, gathers the rows of P B, and solves with L and then U. The `solve` kernel
  does the same arithmetic, but exchanges the rows of B as it goes.

  lu, _, p = kernel lu a
  pb = read b[p]
  y = kernel triangular_solve lu, pb
  x = kernel triangular_solve lu, y      ->    x = kernel solve a, b
  """
  uses = Uses(program)
  collected = {x.array: x.cells for x in ir.walk(program.instructions) if isinstance(x, ir.Collect)}

  def merge_in(body: list[ir.Instruction]) -> list[ir.Instruction]:
    solves: dict[ir.Instruction, ir.Instruction] = {}
    for lu in body:
      if isinstance(lu, ir.Kernel) and lu.call.name == "lu" and (steps := _steps_after(lu, uses)):
        gather, rows, lower, upper = steps
        if gather.array in collected:
          b = _unpermuted(lower.inputs()[1], rows, gather, collected[gather.array])
          solves[upper] = upper if b is None else _solve(lu, upper, b, program)
    return [solves.get(x, x) for x in body]

  return program.with_each_body(merge_in)


def _steps_after(lu: ir.Kernel, uses: Uses) -> tuple[ir.Read, Cells, ir.Kernel, ir.Kernel] | None:
  """The gather, its indices and both substitutions, if nothing else reads the factorisation."""
  factors, _, permutation = lu.outputs()
  match uses.readers_of(lu.results):
    case [ir.Map() as to_integers, ir.Kernel() as lower, ir.Kernel() as upper] if (
      _is_substitution(lower, _UNIT_LOWER, factors)
      and _is_substitution(upper, _UPPER, factors)
      and np.array_equal(upper.inputs()[1], lower.outputs()[0])
      and to_integers.operation == "to_int32"
      and np.array_equal(to_integers.operands[0], permutation.ravel())
      and uses.readers_of(lower.results) == [upper]
    ):
      rows = to_integers.results.reshape(permutation.shape[:2])
      match uses.readers_of(rows):
        case [ir.Read() as gather]:
          return gather, rows, lower, upper
  return None


def _is_substitution(kernel: ir.Kernel, flags: dict[str, bool], triangles: Cells) -> bool:
  if kernel.call.name != "triangular_solve" or dict(kernel.call.flags) != flags:
    return False
  keep = np.tril if flags["lower"] else np.triu
  return np.array_equal(kernel.inputs()[0], np.moveaxis(keep(np.moveaxis(triangles, -1, 0)), 0, -1))


def _unpermuted(permuted: Cells, rows: Cells, gather: ir.Read, source: Cells) -> Cells | None:
  """The b for which the gather gives permuted[k, i] = b[k, rows[k, i]], if there is one."""
  which = np.searchsorted(gather.results, permuted).clip(max=len(gather.results) - 1)
  if (gather.results[which] != permuted).any():
    return None
  positions = gather.positions[which]
  if (positions.indices != rows[..., None, None]).any():
    return None
  if (positions.offsets != positions.offsets[:, :1]).any():
    return None
  return source[positions.offsets + np.arange(rows.shape[1])[:, None, None] * positions.stride]


def _solve(lu: ir.Kernel, upper: ir.Kernel, b: Cells, program: Program) -> ir.Kernel:
  dtype, shape = upper.call.results[0]
  identity = np.eye(*shape, dtype=dtype)[..., None].view(part_dtype(dtype))
  has_b = shape[0] != shape[1] or bool((b != program.cells.constants(identity)).any())
  flags = (("positive_definite", False), ("has_b", has_b), ("b_is_matrix", True))
  operands = upper.call.operands[: 1 + has_b]
  work = lu.call.work + 2 * upper.call.work
  call = ir.KernelCall("solve", flags, operands, upper.call.results, work)
  return ir.Kernel(
    upper.results, call, np.hstack([lu.operands, b.reshape(len(b), -1)][: 1 + has_b])
  )
