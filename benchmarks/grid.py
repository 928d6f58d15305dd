"""What is measured, and the speed-ups that we aim for."""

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

# The targets are for AVX-512. Narrower vectors are to reach this share of them.
TARGET_SHARES = {"avx512": 1.0, "avx2": 0.5}


@dataclasses.dataclass(frozen=True)
class Benchmark:
  """A case of the catalogue, over a grid of sizes and dtypes."""

  name: str
  target: float | None = None  # The geometric mean over the grid, in times stock.
  target_3x3: float | None = None  # For float32 alone.
  sizes: Sequence[int] = SIZES
  n_rhs: bool = False  # Whether it has n right-hand sides rather than one.
  case_name: str | None = None  # If it is not `name`.
  mkl_routine: mkl.Routine | None = None
  mkl_operands: Callable[[Inputs], Sequence[np.ndarray]] | None = None  # In place of the case's.

  @property
  def label(self) -> str:
    return f"{self.name}, n rhs" if self.n_rhs else self.name

  @property
  def case(self) -> Case:
    return CASES[self.case_name or self.name]


BENCHMARKS = [
  Benchmark("cholesky", 10, case_name="bare_cholesky", mkl_routine=mkl.potrf),
  Benchmark("lu", 10, mkl_routine=mkl.getrfnp, mkl_operands=lambda x: [x.positive_definite()]),
  Benchmark("qr", 12),
  Benchmark("geqrf", mkl_routine=mkl.geqrf),  # MKL's QR does not form Q, so it competes here.
  Benchmark("triangular_solve", 5, mkl_routine=mkl.trsm),
  Benchmark("triangular_solve", 5, n_rhs=True, mkl_routine=mkl.trsm),
  Benchmark("solve", 6),
  Benchmark("tridiagonal_solve", 3, sizes=LENGTHS),
  Benchmark("eigh", 15, target_3x3=40),
  Benchmark("eigvalsh", 25),
  Benchmark("svd", 12, target_3x3=40),
  Benchmark("tridiagonal", 8),
  Benchmark("hessenberg", 8),
  Benchmark("schur", 5),
  Benchmark("eig", 5),
]


def select(names: Sequence[str]) -> list[Benchmark]:
  """The benchmarks of these cases, or all. A case that the table lacks has no target."""
  return [
    benchmark
    for name in names
    for benchmark in [b for b in BENCHMARKS if b.name == name] or [Benchmark(name)]
  ] or BENCHMARKS
