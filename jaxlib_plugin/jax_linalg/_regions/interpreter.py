"""What the extension module tells of the interpreter, so that nothing is stated twice."""

import importlib

import numpy as np

MODULE = importlib.import_module("jax_linalg.cpu._region")

FORMAT_VERSION: int = MODULE.format_version
CELL_STEP: int = MODULE.cell_step  # From the word that names one cell to that of the next.
MOST_CELLS: int = MODULE.most_cells
MOST_BATCH_AXES: int = MODULE.most_batch_axes
OPCODES: dict[str, int] = {name: code for code, name in enumerate(MODULE.opcodes)}

_FUNCTIONS: dict[tuple[str, str], int] = MODULE.functions
_TYPES: list[str] = MODULE.types
_DTYPES: list[str] = MODULE.dtypes
_ON_BITS = ("select", "and", "or", "xor", "not")  # One function serves every type.


def _type_name(dtype: np.dtype) -> str:
  return "uint32" if dtype.kind == "b" else dtype.name  # Truth is the largest unsigned number.


def type_code(dtype: np.dtype) -> int:
  """For the contents of a cell."""
  return _TYPES.index(_type_name(dtype))


def dtype_code(dtype: np.dtype) -> int:
  """For the entries of a matrix."""
  return _DTYPES.index(dtype.name)


def function_code(operation: str, dtype: np.dtype) -> int:
  return _FUNCTIONS[operation, "uint32" if operation in _ON_BITS else _type_name(dtype)]


def evaluate(operation: str, dtype: np.dtype, operands: np.ndarray) -> np.ndarray:
  """The bits of the results, for a row of bits for each operand. It runs the interpreter's code."""
  return np.array(MODULE.evaluate(function_code(operation, dtype), operands.tolist()), np.uint64)
