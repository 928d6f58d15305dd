"""The calls, sizes and dtypes that the benchmark `calls` measures."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks import mkl
from jax_linalg._tools.cases import CASES, Case
from jax_linalg._tools.inputs import Inputs

SIZES = (2, 3, 4, 6, 8, 12, 16, 24, 32)
LENGTHS = (8, 16, 32, 64, 128, 256, 512)
DTYPES = ("float32", "float64", "complex64")
ELEMENTS = 2**19  # In the first operand of each call.


@dataclasses.dataclass(frozen=True)
class Benchmark:
  """A case of the catalogue, over a grid of sizes and dtypes."""

  name: str
  shows_3x3: bool = False  # Whether that order gets a row of its own, for float32.
  sizes: Sequence[int] = SIZES
  n_rhs: bool = False  # Whether it has n right-hand sides rather than one.
  mkl_routine: mkl.Routine | None = None
  mkl_operands: Callable[[Inputs], Sequence[np.ndarray]] | None = None  # In place of the case's.
  mkl_tidy: Callable[[np.ndarray], np.ndarray] = lambda result: result  # It is not timed.

  @property
  def label(self) -> str:
    return f"{self.name}, n rhs" if self.n_rhs else self.name

  @property
  def case(self) -> Case:
    return CASES[self.name]


BENCHMARKS = [
  Benchmark("cholesky", mkl_routine=mkl.potrf, mkl_tidy=np.tril),  # MKL keeps the upper triangle.
  Benchmark("lu", mkl_routine=mkl.getrfnp, mkl_operands=lambda x: [x.positive_definite()]),
  Benchmark("qr"),
  Benchmark("geqrf", mkl_routine=mkl.geqrf),  # MKL's QR does not form Q, so it competes here.
  Benchmark("triangular_solve", mkl_routine=mkl.trsm),
  Benchmark("triangular_solve", n_rhs=True, mkl_routine=mkl.trsm),
  Benchmark("solve"),
  Benchmark("inv"),
  Benchmark("tridiagonal_solve", sizes=LENGTHS),
  Benchmark("eigh", shows_3x3=True),
  Benchmark("eigvalsh"),
  Benchmark("svd", shows_3x3=True),
  Benchmark("tridiagonal"),
  Benchmark("hessenberg"),
  Benchmark("schur"),
  Benchmark("eig"),
]


def select(names: Sequence[str]) -> list[Benchmark]:
  """The benchmarks of these cases, or all."""
  return [
    benchmark
    for name in names
    for benchmark in [b for b in BENCHMARKS if b.name == name] or [Benchmark(name)]
  ] or BENCHMARKS
