"""The layout and the codes of a program, as kernels/regions/format.h declares them."""

import importlib
from types import ModuleType
from typing import Any

import numpy as np

from jax_linalg._plugin import platforms


def module_of(platform: str) -> ModuleType:
  """The extension module that holds a platform's interpreter."""
  return importlib.import_module(f"{platforms.loaded[platform].package}._region")


_MODULE = module_of(next(iter(platforms.loaded)))  # All of them describe the same format.

VERSION: int = _MODULE.format_version
CELL_STEP: int = _MODULE.cell_step  # From the word that names one cell to that of the next.
MOST_BATCH_AXES: int = _MODULE.most_batch_axes
SUMS: dict[str, int] = _MODULE.sums
ARCHITECTURES: dict[str, int] = _MODULE.architectures

# For each record: its opcode if it is an instruction, and the names of its fields.
LAYOUTS: dict[str, tuple[int | None, list[str]]] = {
  name: (opcode, fields.split(", ")) for name, (opcode, fields) in _MODULE.layouts.items()
}

_FUNCTIONS: dict[tuple[str, str], int] = _MODULE.functions
_TYPES: list[str] = _MODULE.types
_DTYPES: list[str] = _MODULE.dtypes
_ON_BITS = ("copy", "select", "and", "or", "xor", "not")  # One function serves every type.


def record(name: str, **fields: Any) -> list[int]:
  """The words of one record, after its opcode if it has one."""
  opcode, names = LAYOUTS[name]
  assert len(fields) == len(names), name
  words = [int(fields[field]) for field in names]
  return words if opcode is None else [opcode, *words]


def records(name: str, **columns: Any) -> np.ndarray:
  """The words of many records, from an array or a number for each field."""
  return np.stack(np.broadcast_arrays(*(columns[field] for field in LAYOUTS[name][1])), -1).ravel()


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


def has_operation(operation: str) -> bool:
  return (operation, "float32") in _FUNCTIONS
