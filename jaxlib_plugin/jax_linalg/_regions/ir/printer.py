"""Prints a program. docs/compiler.md explains the notation with an example."""

from collections.abc import Iterator, Sequence

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE, Cells
from jax_linalg._regions.ir.program import BOOL, INT32, Program
from jax_linalg._regions.ir.symbols import part_dtype


def program_text(program: Program) -> str:
  return "\n".join(_Printer(program).lines(program.instructions))


class _Printer:
  """Cells and arrays are numbered in the order in which they appear, so that gaps do not show."""

  def __init__(self, program: Program) -> None:
    self._table = program.cells
    self._numbers: dict[int, int] = {}
    self._names: dict[ir.Array, str] = {}
    for kind, buffers in ("operand", program.operands()), ("result", program.results):
      self._names |= {buffer: f"{kind}{i}" for i, buffer in enumerate(buffers)}
    self._array_count = 0

  def lines(self, instructions: Sequence[ir.Instruction]) -> Iterator[str]:
    for instruction in instructions:
      if isinstance(instruction, ir.Loop):
        yield from self._loop(instruction)
      elif isinstance(instruction, ir.Switch):
        yield from self._switch(instruction)
      else:
        results = self._define(instruction.results)
        text = self._text(instruction)
        yield f"{results} = {text}" if results else text

  def _indented(self, instructions: Sequence[ir.Instruction]) -> Iterator[str]:
    return (f"  {line}" for line in self.lines(instructions))

  def _loop(self, loop: ir.Loop) -> Iterator[str]:
    step = self._define(np.array([loop.step]))
    direction = "down from" if loop.reverse else "up to"
    head = "loop" if loop.length is None else f"loop {step} {direction} {loop.length - 1}"
    if len(loop.results):
      head += f" with {self._define(loop.results)} = {self._like(loop.initial, loop.results)}"
    yield f"{head}:"
    yield from self._indented(loop.body)
    if len(loop.results):
      yield f"  next {self._like(loop.updated, loop.results)}"

  def _switch(self, switch: ir.Switch) -> Iterator[str]:
    yield f"{self._define(switch.results)} = switch:".removeprefix(" = ")
    for condition, branch, values in zip(
      switch.conditions, switch.branches, switch.values, strict=True
    ):
      yield f"  if {self._cells(condition, BOOL)}:"
      yield from (f"  {line}" for line in self._indented(branch))
      if len(values):
        yield f"    give {self._like(values, switch.results)}"

  def _text(self, x: ir.Instruction) -> str:
    match x:
      case ir.Map():
        dtypes = [BOOL if x.operation == "select" else x.dtype, x.dtype, x.dtype]
        return f"{x.operation} {x.dtype} {', '.join(map(self._cells, x.operands, dtypes))}"
      case ir.Sum():
        rows = (map(self._cells, np.atleast_2d(row.T), [x.dtype] * 2) for row in x.terms)
        return f"sum {x.dtype} {', '.join(map(' * '.join, rows))}"
      case ir.Product():
        a, b = (self._cells(cells, part_dtype(x.dtype)) for cells in (x.a, x.b))
        sizes = "x".join(map(str, (*x.a.shape[:3], x.b.shape[2]))).removeprefix("1x")
        return f"product {x.dtype} {sizes} {a}, {b}"
      case ir.Kernel():
        dtype, flags = x.call.operands[0][0], [name for name, is_set in x.call.flags if is_set]
        operands = ", ".join(self._cells(cells, part_dtype(dtype)) for cells in x.inputs())
        return " ".join(["kernel", x.call.name, *flags, str(dtype), operands])
      case ir.Allocate():
        return f"{self._name(x.array)} = allocate {x.array.size}"
      case ir.Collect():
        return f"{self._name(x.array)} = collect {self._like(x.cells, x.cells)}"
      case ir.Read():
        return f"read {x.dtype} {self._places(x.array, x.positions)}"
      case ir.Write():
        adds = x.adds or (isinstance(x.array, ir.Buffer) and x.array.sums != "none")
        cells = self._cells(x.cells, x.dtype)
        return f"{self._places(x.array, x.positions)} {'+=' if adds else '='} {cells}"
      case ir.ExampleIndex():
        return f"example index along {x.axis}"
      case ir.BreakUnless():
        return f"break unless {self._cells(x.condition, BOOL)}"
    raise NotImplementedError(type(x))

  def _name(self, array: ir.Array) -> str:
    if array not in self._names:
      self._names[array] = f"array{self._array_count}"
      self._array_count += 1
    return self._names[array]

  def _places(self, array: ir.Array, positions: ir.Positions) -> str:
    text = _ranges(positions.offsets.tolist(), "")
    if not positions.is_static:
      indices = positions.indices
      indices = indices[:1] if (indices == indices[0]).all() else indices
      text += f" + {positions.stride} * {self._cells(indices, INT32)}"
    return f"{self._name(array)}[{text}]"

  def _define(self, results: Cells) -> str:
    for cell in results.ravel().tolist():
      self._numbers[cell] = len(self._numbers)
    return self._cells(results, INT32)

  def _like(self, cells: Cells, typed: Cells) -> str:
    """Prints constants in the dtype of the first variable among `typed`."""
    variables = typed[typed >= FIRST_VARIABLE]
    return self._cells(cells, self._table.dtype_of(variables[0]) if len(variables) else INT32)

  def _cells(self, cells: Cells, dtype: np.dtype) -> str:
    items = [
      self._numbers.get(cell, "%?")
      if cell >= FIRST_VARIABLE
      else str(self._table.values(np.array(cell), dtype)[()]).lower()
      for cell in np.ravel(cells).tolist()
    ]
    return _ranges(items, "%")


def _ranges(items: Sequence[int | str], prefix: str) -> str:
  """The items with spaces between, but with `first..last` for three or more that count up."""
  words, start = [], 0
  while start < len(items):
    first, end = items[start], start + 1
    while isinstance(first, int) and end < len(items) and items[end] == first + end - start:
      end += 1
    end = end if end - start >= 3 else start + 1
    last = f"..{prefix}{items[end - 1]}" if end - start > 1 else ""
    words.append(f"{prefix}{first}{last}" if isinstance(first, int) else first)
    start = end
  return " ".join(words)
