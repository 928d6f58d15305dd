"""Reads the notation of the IR's printer, so that a test can give a pass its program as text.

The text leaves some things out. Here each example has 100 numbers in every buffer, the matrices
that a kernel factors are square, an index is alike for all examples only if it is a loop's step,
and a carried or chosen cell has the dtype of what it starts from.
"""

import math
import re
import textwrap

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.builder import _result_dtype
from jax_linalg._regions.ir.printer import program_text
from jax_linalg._regions.ir.program import BOOL, INT32, UINT32, CellTable, Program
from jax_linalg._regions.ir.symbols import part_count, part_dtype
from jax_linalg._regions.ir.verifier import verify

_BATCH, _NUMBERS = 5, 100
_SOLVE_FLAGS = ("left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal")


def parse(text):
  parser = _Parser()
  instructions = parser.body(_tree(tidy(text).splitlines()))
  results = [parser.arrays[name] for name in sorted(parser.arrays) if name.startswith("result")]
  return Program(instructions, parser.cells, (_BATCH,), results)


def tidy(text):
  return textwrap.dedent(text).strip()


def assert_changes(change, before, after):
  """Both programs must be valid, and written as the printer writes them."""
  program = parse(before)
  verify(program)
  assert program_text(program) == tidy(before), program_text(program)
  changed = change(program)
  verify(changed)
  assert program_text(changed) == tidy(after), program_text(changed)


def assert_keeps(change, text):
  assert_changes(change, text, text)


def _tree(lines):
  """Each line, with the tree of those that are indented below it."""
  groups = []
  for line in lines:
    if line.startswith(" "):
      groups[-1][1].append(line[2:])
    else:
      groups.append((line, []))
  return [(line, _tree(inner)) for line, inner in groups]


def _words(text):
  """With each range written out."""
  for word in text.split():
    if match := re.fullmatch(r"(%?)(\d+)\.\.%?(\d+)", word):
      yield from (f"{match[1]}{i}" for i in range(int(match[2]), int(match[3]) + 1))
    else:
      yield word


def _last(tree, keyword):
  """What follows the keyword on the last line, and the lines without that one."""
  if tree and tree[-1][0].startswith(keyword):
    return tree[-1][0].removeprefix(keyword), tree[:-1]
  return "", tree


class _Parser:
  def __init__(self):
    self.cells = CellTable()
    self.arrays = {}
    self._named = {}
    self._lengths = {}  # For the step of each loop.

  def body(self, tree):
    return [self._instruction(line, inner) for line, inner in tree]

  def _cells(self, text, dtype=None):
    return np.array([self._cell(word, dtype) for word in _words(text)], np.int64)

  def _cell(self, word, dtype):
    dtype = self._dtype_of(word) if dtype is None else dtype
    if word[0] != "%":
      return self.cells.constants(np.array(word == "true" if dtype == BOOL else float(word), dtype))
    if word not in self._named:
      self._named[word] = self.cells.new(dtype)
    return self._named[word]

  def _dtype_of(self, word):
    if word in self._named:
      return self.cells.dtype_of(self._named[word])
    return BOOL if word in ("true", "false") else np.dtype("float32") if "." in word else INT32

  def _cells_like(self, text, others):
    pairs = zip(_words(text), _words(others), strict=False)
    return np.array([self._cell(word, self._dtype_of(other)) for word, other in pairs], np.int64)

  def _instruction(self, line, inner):
    if line.startswith("loop"):
      return self._loop(line, inner)
    if line.endswith("switch:"):
      return self._switch(line.removesuffix("switch:").removesuffix(" = "), inner)
    if line.startswith("break unless"):
      return ir.BreakUnless(ir.NO_CELLS, self._cells(line.split()[-1], BOOL))
    left, sign, right = re.split(r" (\+?=) ", line)
    if "[" in left:
      cells, dtype = self._cells(right), self._dtype_of(next(_words(right)))
      array, positions = self._places(left, dtype)
      return ir.Write(ir.NO_CELLS, array, dtype, positions, cells, adds=sign == "+=")
    name, rest = right.split(" ", 1)
    return getattr(self, f"_{name}", self._map)(left, name, rest)

  def _allocate(self, left, name, size):
    return ir.Allocate(ir.NO_CELLS, self.arrays.setdefault(left, ir.Scratch(int(size))))

  def _collect(self, left, name, rest):
    cells = self._cells(rest)
    return ir.Collect(ir.NO_CELLS, self.arrays.setdefault(left, ir.Scratch(len(cells))), cells)

  def _example(self, left, name, rest):
    return ir.ExampleIndex(self._cells(left, INT32), int(rest.split()[-1]))

  def _read(self, left, name, rest):
    dtype, places = _typed(rest)
    array, positions = self._places(places, dtype)
    return ir.Read(self._cells(left, dtype), array, dtype, positions)

  def _map(self, left, operation, rest):
    dtype, operands = _typed(rest)
    rows = operands.split(", ")
    dtypes = [BOOL if operation == "select" else dtype, dtype, dtype]
    cells = np.stack(list(map(self._cells, rows, dtypes)))
    if operation == "copy" and dtype == UINT32:  # It keeps the dtypes of its operands.
      return ir.Map(self._cells_like(left, operands), operation, dtype, cells)
    return ir.Map(self._cells(left, _result_dtype(operation, dtype)), operation, dtype, cells)

  def _sum(self, left, name, rest):
    dtype, rows = _typed(rest)
    terms = np.array(
      [[self._cells(x, dtype) for x in row.split(" * ")] for row in rows.split(", ")]
    )
    terms = terms[:, 0] if terms.shape[1] == 1 else terms.transpose(0, 2, 1)
    return ir.Sum(self._cells(left, dtype), dtype, terms)

  def _product(self, left, name, rest):
    dtype, rest = _typed(rest)
    sizes, operands = rest.split(" ", 1)
    count, rows, depth, columns = [1, *map(int, sizes.split("x"))][-4:]
    shapes = (rows, columns), (rows, depth), (depth, columns)
    results, a, b = (
      self._cells(text, part_dtype(dtype)).reshape(count, *shape, part_count(dtype))
      for text, shape in zip([left, *operands.split(", ")], shapes, strict=True)
    )
    return ir.Product(results, dtype, a, b)

  def _kernel(self, left, name, rest):
    head, dtype, operands = re.split(r" ((?:float|complex)\d+) ", rest)
    (name, *set_flags), dtype = head.split(), np.dtype(dtype)
    cells = [self._cells(text, part_dtype(dtype)) for text in operands.split(", ")]
    n = math.isqrt(len(cells[0]) // part_count(dtype))
    taken = tuple((dtype, (n, len(x) // part_count(dtype) // n)) for x in cells)
    given = (*taken, (INT32, (n,)), (INT32, (n,))) if name == "lu" else taken[-1:]
    flags = tuple(
      (flag, flag in set_flags)
      for flag in (_SOLVE_FLAGS if name == "triangular_solve" else set_flags)
    )
    call = ir.KernelCall(name, flags, taken, given)
    return ir.Kernel(self._cells(left, part_dtype(dtype))[None], call, np.concatenate(cells)[None])

  def _places(self, text, dtype):
    name, offsets, stride, indices = re.fullmatch(
      r"(\w+)\[(.*?)(?: \+ (-?\d+) \* (.*))?\]", text
    ).groups()
    if name not in self.arrays:
      buffer = ir.Buffer(dtype, _BATCH * _NUMBERS, (_NUMBERS,), is_result=name.startswith("result"))
      self.arrays[name] = ir.Scratch(_NUMBERS) if name.startswith("array") else buffer
    array, offsets = self.arrays[name], np.array(list(map(int, _words(offsets))))
    if stride is None:
      return array, ir.Positions(offsets)
    stride, is_step = int(stride), indices in self._lengths
    limit = self._lengths[indices] if is_step else (array.size - 1 - offsets.max()) // stride + 1
    if is_step and isinstance(array, ir.Scratch) and stride * limit == array.size:
      array.width = stride
    cells = np.broadcast_to(self._cells(indices, INT32), offsets.shape)
    return array, ir.Positions(offsets, cells, stride, limit, is_uniform=is_step)

  def _loop(self, line, inner):
    pattern = r"loop(?: (%\d+) (up to|down from) (\d+))?(?: with (.*) = (.*))?:"
    step, direction, last, carried, initial = re.fullmatch(pattern, line).groups("")
    length = self._lengths[step] = int(last) + 1 if last else None
    step = self._cell(step, INT32) if step else self.cells.new(INT32)
    results = self._cells_like(carried, initial)
    updated, inner = _last(inner, "next ")
    body = self.body(inner)
    is_reversed = direction == "down from"
    first, updated = self._cells(initial), self._cells(updated)
    return ir.Loop(results, length, is_reversed, int(step), first, body, updated, length or 1)

  def _switch(self, left, inner):
    conditions = self._cells(" ".join(line[3:-1] for line, _ in inner), BOOL)
    given, trees = zip(*(_last(tree, "give ") for _, tree in inner), strict=True)
    branches = list(map(self.body, trees))
    values = np.stack(list(map(self._cells, given)))
    return ir.Switch(self._cells_like(left, given[0]), conditions, branches, values)


def _typed(text):
  dtype, rest = text.split(" ", 1)
  return np.dtype(dtype), rest
