"""MKL through ctypes: its FFT, and its compact routines, which also give a matrix one lane."""

import ctypes
import functools
import importlib.metadata
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np

from jax_linalg._tools.timing import Contender

# From mkl_types.h.
_ROW_MAJOR, _NO_TRANSPOSE, _LOWER, _NON_UNIT, _LEFT = 101, 111, 122, 131, 141
_FORMATS = {181: "SSE", 182: "AVX", 183: "AVX-512"}

# From mkl_dfti.h.
_DFTI_DOMAINS, _DFTI_PRECISIONS = {"c": 32, "f": 33}, {32: 35, 64: 36}
_BACKWARD_SCALE, _NUMBER_OF_TRANSFORMS, _CONJUGATE_EVEN_STORAGE, _PLACEMENT = 5, 7, 10, 11
_INPUT_DISTANCE, _OUTPUT_DISTANCE, _COMPLEX_COMPLEX, _NOT_INPLACE = 14, 15, 39, 44

_PREFIXES = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}

# Takes the library and operands, and prepares a call that packs, computes and unpacks.
Routine = Callable[..., Contender]


class Mkl:
  """The library of the `mkl` wheel.

  Its compact routines gain nothing from its own threads, so each of ours takes a part of the batch.
  """

  def __init__(self, path: Path, threads: int):
    os.environ["MKL_THREADING_LAYER"] = "SEQUENTIAL"
    self._library = ctypes.CDLL(str(path))
    self._format = self._library.mkl_get_format_compact()
    self._threads = threads
    self._pool = ThreadPoolExecutor(threads)

  @classmethod
  def find(cls, threads: int) -> Self | None:
    path = next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"), None)
    return cls(path, threads) if path else None

  def __str__(self) -> str:
    version = importlib.metadata.version("mkl")
    return f"MKL {version}, which chose its {_FORMATS[self._format]} compact format"

  def contender(self, routine: Routine, operands: Sequence[np.ndarray]) -> Contender:
    """A call that returns a list of results for each thread's part of the batch."""
    count = min(self._threads, len(operands[0]))
    parts = zip(*(np.array_split(x, count) for x in operands), strict=True)
    on_this_thread, *others = (routine(self, *part) for part in parts)

    def run() -> list[Any]:
      futures = [self._pool.submit(other) for other in others]
      return [on_this_thread(), *(future.result() for future in futures)]

    return run

  def dfti(self, name: str, *args: Any) -> None:
    """Calls a function of the FFT interface, whose integers are all as wide as a long."""
    function = getattr(self._library, f"Dfti{name}")
    if status := function(*(ctypes.c_long(x) if isinstance(x, int) else x for x in args)):
      raise RuntimeError(f"Dfti{name} failed with status {status}")

  def bind(self, routine: str, like: np.ndarray, *args: Any) -> Callable[[], int]:
    """A call of the routine for this dtype and batch; `args` are those before the format."""
    function = getattr(self._library, f"mkl_{_PREFIXES[like.dtype.name]}{routine}_compact")
    # These pointers keep their arrays alive.
    raw = [x.ctypes.data_as(ctypes.c_void_p) if isinstance(x, np.ndarray) else x for x in args]
    return functools.partial(function, *raw, self._format, len(like))


class _Packed:
  """A batch in compact format, with the calls that fill it from `a` and empty it into `result`."""

  def __init__(self, mkl: Mkl, a: np.ndarray):
    _, m, n = a.shape
    self.source = np.ascontiguousarray(a)
    self.result = np.empty_like(self.source)
    self.data = _aligned_bytes(mkl.bind("get_size", a, n, m)())
    self.pack = mkl.bind("gepack", a, _ROW_MAJOR, m, n, _pointers(self.source), n, self.data, n)
    self.unpack = mkl.bind("geunpack", a, _ROW_MAJOR, m, n, _pointers(self.result), n, self.data, n)


def _aligned_like(a: np.ndarray) -> np.ndarray:
  aligned = _aligned_bytes(a.nbytes).view(a.dtype).reshape(a.shape)
  aligned[:] = a
  return aligned


def _aligned_bytes(size: int) -> np.ndarray:
  raw = np.zeros(size + 64, np.uint8)
  return raw[-raw.ctypes.data % 64 :][:size]


def _pointers(a: np.ndarray) -> np.ndarray:
  return a.ctypes.data + a.strides[0] * np.arange(len(a), dtype=np.uintp)


def _info() -> np.ndarray:
  return np.zeros(1, np.int32)


def _pipeline(
  inputs: list[_Packed], routine: Callable[[], int], outputs: list[_Packed]
) -> Contender:
  steps = [*(x.pack for x in inputs), routine, *(x.unpack for x in outputs)]

  def run() -> list[np.ndarray]:
    for step in steps:
      step()
    return [x.result for x in outputs]

  return run


def potrf(mkl: Mkl, a: np.ndarray) -> Contender:
  n, packed = a.shape[2], _Packed(mkl, a)
  routine = mkl.bind("potrf", a, _ROW_MAJOR, _LOWER, n, packed.data, n, _info())
  return _pipeline([packed], routine, [packed])


def getrfnp(mkl: Mkl, a: np.ndarray) -> Contender:
  """LU without pivoting, which is the only kind that it has. Its pivots swap nothing."""
  (batch, m, n), packed = a.shape, _Packed(mkl, a)
  routine = mkl.bind("getrfnp", a, _ROW_MAJOR, m, n, packed.data, n, _info())
  run, order = _pipeline([packed], routine, [packed]), np.tile(np.arange(m), (batch, 1))
  return lambda: [*run(), order[:, :n], order]


def geqrf(mkl: Mkl, a: np.ndarray) -> Contender:
  _, m, n = a.shape
  packed, taus = _Packed(mkl, a), _Packed(mkl, a[:, :1, :m])

  def bind(work: np.ndarray, size: int) -> Callable[[], int]:
    return mkl.bind("geqrf", a, _ROW_MAJOR, m, n, packed.data, n, taus.data, work, size, _info())

  answer = np.zeros(1, a.dtype)
  bind(answer, -1)()  # Asks for the size of the workspace.
  size = int(answer[0].real)
  run = _pipeline([packed], bind(_aligned_bytes(size * a.itemsize), size), [packed, taus])
  return lambda: [run()[0], taus.result[:, 0]]


def trsm(mkl: Mkl, a: np.ndarray, b: np.ndarray) -> Contender:
  (_, m, n), triangle, sides = b.shape, _Packed(mkl, a), _Packed(mkl, b)
  # A real factor goes by value, a complex one by address.
  one = np.ones(1, a.dtype) if a.dtype.kind == "c" else np.ctypeslib.as_ctypes_type(a.dtype)(1)
  options = _ROW_MAJOR, _LEFT, _LOWER, _NO_TRANSPOSE, _NON_UNIT
  routine = mkl.bind("trsm", a, *options, m, n, one, triangle.data, m, sides.data, n)
  return _pipeline([triangle, sides], routine, [sides])


def fft(mkl: Mkl, x: np.ndarray, like_result: np.ndarray) -> Contender:
  """Over all axes but the first. It is an inverse if its result is real."""
  x, result = _aligned_like(x), _aligned_like(np.zeros_like(like_result))
  inverse = result.dtype.kind == "f"
  signals = result if inverse else x
  lengths = signals.shape[1:]
  plan = ctypes.c_void_p()
  mkl.dfti(
    "CreateDescriptor",
    ctypes.byref(plan),
    _DFTI_PRECISIONS[np.finfo(x.dtype).bits],
    _DFTI_DOMAINS[signals.dtype.kind],
    len(lengths),
    (ctypes.c_long * len(lengths))(*lengths) if len(lengths) > 1 else lengths[0],
  )
  settings = {
    _PLACEMENT: _NOT_INPLACE,
    _CONJUGATE_EVEN_STORAGE: _COMPLEX_COMPLEX,
    _NUMBER_OF_TRANSFORMS: len(x),
    _INPUT_DISTANCE: x[0].size,
    _OUTPUT_DISTANCE: result[0].size,
    _BACKWARD_SCALE: ctypes.c_double(1 / signals[0].size),
  }
  for setting in settings.items():
    mkl.dfti("SetValue", plan, *setting)
  mkl.dfti("CommitDescriptor", plan)
  pointers = [a.ctypes.data_as(ctypes.c_void_p) for a in (x, result)]

  def run() -> list[np.ndarray]:
    mkl.dfti("ComputeBackward" if inverse else "ComputeForward", plan, *pointers)
    return [result]

  weakref.finalize(run, mkl.dfti, "FreeDescriptor", ctypes.byref(plan))
  return run
