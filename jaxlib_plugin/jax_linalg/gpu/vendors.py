"""One table for each vendor: what is served, and how it is launched.

No GPU has measured these values yet. They can be changed here without compiling anything, and a
launch shape changes no bit of a result.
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
    rows_per_thread: beyond that, it has a thread for this many rows or columns.
    block_threads: the size of a block, if shared memory allows.
    least_batch: fewer go to the vendor's library.
  """

  largest_order: float = 32
  solo_order: float = 4
  rows_per_thread: int = 1
  block_threads: int = 128
  least_batch: int = 1


@dataclasses.dataclass(frozen=True)
class Vendor:
  shared_bytes: int  # For one block, on every architecture that the wheel runs on.
  rows: Mapping[str, Row]  # An op that is not listed has the default row.

  def row(self, op: str) -> Row:
    return self.rows.get(op, Row())


# Every thread of a team repeats the scalar part of a QR iteration, so those teams are narrow.
_ROWS = {
  "cholesky": Row(solo_order=8),
  "lu": Row(solo_order=8),
  "lu_pivots_to_permutation": Row(solo_order=math.inf),
  "tridiagonal_solve": Row(solo_order=math.inf),
  "eigh": Row(rows_per_thread=2),
  "svd": Row(largest_order=math.inf, rows_per_thread=2),
  "hessenberg": Row(largest_order=math.inf),
  "schur": Row(largest_order=math.inf, rows_per_thread=2),
  "eig": Row(largest_order=math.inf, rows_per_thread=2),
  "sqrtm": Row(rows_per_thread=2),
  "polar": Row(rows_per_thread=2),
  # A thread for each butterfly of radix 8. Narrower teams read longer runs of adjacent columns.
  **dict.fromkeys(("fft", "rfft", "irfft"), Row(128, 8, 8, least_batch=64)),
  "fft_columns": Row(128, 8, 32, least_batch=64),
}

VENDORS = {
  "cuda": Vendor(shared_bytes=99 << 10, rows=_ROWS),
  "rocm": Vendor(
    shared_bytes=64 << 10,
    rows={**_ROWS, "cholesky": Row(32, 8, 1, 64), "lu": Row(32, 8, 1, 64)},
  ),
}
