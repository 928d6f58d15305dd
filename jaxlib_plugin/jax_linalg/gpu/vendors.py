"""One table for each vendor: what is served, and how it is launched.

CUDA's values are from an H100 (benchmarks/launch_shapes.py and device.py); no AMD GPU has measured
ROCm's. A change needs no compiling, and a launch shape changes no bit of a result.
"""

import dataclasses
import math
from collections.abc import Mapping


@dataclasses.dataclass(frozen=True)
class Row:
  """The route and launch shape of an op.

  Attributes:
    largest_order: longer sides go to the vendor's library, as does what shared memory cannot hold.
    solo_order: up to here a matrix has one thread, and lives in registers if the op allows.
    thread_bytes: beyond that, it has a thread for this much shared memory.
    block_threads: the size of a block, if shared memory allows.
    least_batch: fewer go to the vendor's library.
  """

  largest_order: float = 32
  solo_order: float = 4
  thread_bytes: int = 550
  block_threads: int = 64
  least_batch: int = 1


@dataclasses.dataclass(frozen=True)
class Vendor:
  shared_bytes: int  # For one block, on every architecture that the wheel runs on.
  rows: Mapping[str, Row]  # An op that is not listed has the default row.
  idle_threads: int = 1 << 14  # A batch that would use fewer gets wider teams, to finish sooner.

  def row(self, op: str) -> Row:
    return self.rows.get(op, Row())


_FFTS = ("fft", "rfft", "irfft", "fft_columns")
_ROWS = {
  "cholesky": Row(solo_order=8),
  "lu": Row(solo_order=8),
  "lu_pivots_to_permutation": Row(solo_order=math.inf),
  "tridiagonal_solve": Row(solo_order=math.inf),
  "svd": Row(largest_order=math.inf, thread_bytes=800),
  "eig": Row(largest_order=math.inf, thread_bytes=1440),  # Its scratch is reckoned generously.
  **dict.fromkeys(("hessenberg", "schur"), Row(largest_order=math.inf)),
  **dict.fromkeys(_FFTS, Row(largest_order=128, thread_bytes=300, least_batch=64)),
}

_CUDA_ROWS = {
  **_ROWS,
  **dict.fromkeys(_FFTS, Row(largest_order=0)),  # cuFFT is about as fast as a copy.
}

VENDORS = {
  "cuda": Vendor(shared_bytes=99 << 10, rows=_CUDA_ROWS),
  "rocm": Vendor(shared_bytes=64 << 10, rows=_ROWS),
}
