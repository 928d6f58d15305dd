"""What the extension module tells of the interpreter, so that nothing is stated twice."""

import importlib
from types import ModuleType

import numpy as np

from jax_linalg._plugin import platforms


def module_of(platform: str) -> ModuleType:
  return importlib.import_module(f"{platforms.loaded[platform].package}._region")


def is_gpu(platform: str) -> bool:
  return platforms.loaded[platform].vendor != "cpu"


_MODULE = module_of(next(iter(platforms.loaded)))  # All of them describe the same format.

FORMAT_VERSION: int = _MODULE.format_version
CELL_STEP: int = _MODULE.cell_step  # From the word that names one cell to that of the next.
MOST_CELLS: int = _MODULE.most_cells
MOST_BATCH_AXES: int = _MODULE.most_batch_axes
OPCODES: dict[str, int] = {name: code for code, name in enumerate(_MODULE.opcodes)}

_FUNCTIONS: dict[tuple[str, str], int] = _MODULE.functions
_TYPES: list[str] = _MODULE.types
_DTYPES: list[str] = _MODULE.dtypes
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


def evaluate(platform: str, operation: str, dtype: np.dtype, operands: np.ndarray) -> np.ndarray:
  """The bits of the results, for a row of bits for each operand. It runs the interpreter's code."""
  bits = module_of(platform).evaluate(function_code(operation, dtype), operands.tolist())
  return np.array(bits, np.uint64)
