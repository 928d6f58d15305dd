"""Programs of format version 1, which stored executables hold, still give their results.

version_1.json.xz was made with commit 21dd77e, on a CPU with AVX-512 and in its GPU emulator. That
commit's pass lowered small functions with regions forced, and its handler gave the results. The
"bits of" programs were written word by word from its format.h, since its translator never chose
those functions. The file must never be made again with a later commit.
"""

import json
import lzma
import math
from pathlib import Path

import jax
import numpy as np
import pytest

from accuracy import assert_close
from jax_linalg._regions import format
from serving import IS_EMULATED

STORED = json.loads(lzma.decompress((Path(__file__).parent / "version_1.json.xz").read_bytes()))
CASES = STORED["gpu" if IS_EMULATED else "cpu"]

# All that version 1 has. Its GPUs lacked an opcode, the C library's functions and most kernels.
OPCODES, OPERATIONS, TYPES = 18, 67, 6
GPU_KERNELS = (
  "cholesky cholesky_update det lu qr solve symmetrised_cholesky triangular_solve tridiagonal_solve"
)
CPU_KERNELS = f"""{GPU_KERNELS} eig eigh expm fft geqrf hessenberg householder_product irfft
  ormqr polar rfft schur solve_banded solveh_banded sqrtm svd tridiagonal"""
OF_THE_C_LIBRARY = {6 * TYPES, 6 * TYPES + 1, *range(38 * TYPES, 64 * TYPES)}
TERNARY, BINARY = (
  {1, 64, 65, 66},
  {*range(2, 7), *range(9, 17), 18, 19, 20, 30, 38, 39, *range(54, 64)},
)


def array_of(stored):
  dtype = np.dtype(stored["dtype"])
  return np.array(stored["numbers"], dtype.type().real.dtype).view(dtype).reshape(stored["shape"])


def call_region(words, operands, results, **attributes):
  words = np.array(words, np.int32)
  call = jax.ffi.ffi_call(
    "jax_linalg_region", [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in results]
  )
  if IS_EMULATED:  # The smallest of the emulated GPUs has less shared memory than the file's.
    operands = [*operands, words]
    attributes["shared_bytes"] = min(attributes["shared_bytes"], 64 << 10)
  return call(*operands, program=words, **{name: np.int64(x) for name, x in attributes.items()})


def test_every_program_gives_its_results():
  for name, case in CASES.items():
    operands, expected = (list(map(array_of, case[side])) for side in ("operands", "results"))
    results = call_region(case["program"], operands, expected, **case["attributes"])
    assert_close(results, expected, message=name)
    for x, y in zip(results, expected, strict=True):
      if name.startswith("functions") and y.dtype.kind == "f":  # Each has a size of its own.
        eps = np.finfo(y.dtype).eps
        np.testing.assert_allclose(x, y, rtol=8 * eps, atol=eps, err_msg=name)


class Contents:
  """The opcodes, functions and kernels that some programs use."""

  def __init__(self, programs):
    self.opcodes, self.functions, self.kernels = set(), set(), set()
    for program in programs:
      self._words = program[::-1]
      self._read_program()

  def _take(self, count):
    return [self._words.pop() for _ in range(count)]

  def _counted(self, read):
    return [read() for _ in range(self._words.pop())]

  def _list(self):
    return self._counted(self._words.pop)

  def _kernel(self):
    """Its name, and how many words follow a call of it."""
    name = bytes(self._list()).decode()
    self._counted(lambda: (self._list(), self._take(1)))
    operands, results = (self._counted(lambda: (self._words.pop(), self._list())) for _ in range(2))
    return name, sum(math.prod(shape) * (1 + (dtype in (2, 3))) for dtype, shape in operands) + len(
      results
    )

  def _read_program(self):
    assert self._take(5)[0] == 1
    axes, _ = self._list(), self._take(1)
    self._counted(lambda: self._take(3 + len(axes)))
    kernels = self._counted(self._kernel)
    self._counted(lambda: self._take(2))
    layouts = {opcode: (name, fields) for name, (opcode, fields) in format.LAYOUTS.items()}
    while self._words:
      self.opcodes.add(self._words[-1])
      name, fields = layouts[self._words.pop()]
      self._read_tail(name, dict(zip(fields, self._take(len(fields)), strict=True)), kernels)

  def _read_tail(self, name, head, kernels):
    if "function" in head:
      self.functions.add(head["function"])
      operation = head["function"] // TYPES
      self._take(
        (3 if operation in TERNARY else 2 if operation in BINARY else 1)
        * (head["count"] if name == "Map" else 2)
      )
    elif "kernel" in head:
      kernel, words = kernels[head["kernel"]]
      self.kernels.add(kernel)
      self._take(words * (name == "Kernel"))
    elif "runs" in head:
      lengths = self._take(2 * head["runs"])[1::2]
      self._take(sum(lengths) * (name == "Store"))
    elif "count" in head:
      self._take(
        head["count"] * head.get("terms", 1) * {"Sum": 1, "Put": 1, "Scatter": 3}.get(name, 2)
      )


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_they_use_every_opcode_function_and_kernel(platform):
  used = Contents(case["program"] for case in STORED[platform].values())
  opcodes = set(range(OPCODES))
  functions = {
    code for code in format.module_of("cpu").functions.values() if code < OPERATIONS * TYPES
  }
  if platform == "gpu":
    opcodes, functions = opcodes - {format.LAYOUTS["OnBuffers"][0]}, functions - OF_THE_C_LIBRARY
  assert (used.opcodes, used.functions) == (opcodes, functions)
  assert used.kernels == set((GPU_KERNELS if platform == "gpu" else CPU_KERNELS).split())


@pytest.mark.parametrize(
  "damage, examples, problem",
  [
    (lambda words: [format.VERSION + 1, *words[1:]], 5, f"version {format.VERSION + 1}"),
    (lambda words: words[:-1], 5, "ends too early"),
    (lambda words: [*words, 99], 5, "instruction is unknown"),
    (lambda words: [*words[:-1], 1600], 5, "cell is out of range"),
    (lambda words: words, 4, "wrong size"),
  ],
  ids=["newer", "cut short", "unknown", "out of range", "other operands"],
)
def test_a_malformed_program_is_an_error(damage, examples, problem):
  case = CASES["bits of int32"]
  operands, results = (
    [array_of(x)[:examples] for x in case[side]] for side in ("operands", "results")
  )
  with pytest.raises(jax.errors.JaxRuntimeError, match=problem):
    jax.block_until_ready(
      call_region(damage(case["program"]), operands, results, **case["attributes"])
    )
