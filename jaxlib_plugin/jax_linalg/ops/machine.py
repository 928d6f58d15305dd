"""The hardware, as far as routes depend on it."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Machine:
  """A processor or a GPU. What only the other kind has is left at its default."""

  vendor: str  # "cpu", "cuda" or "rocm".
  architecture: str  # An instruction set, or a GPU's compute capability. Empty if it is absent.
  vector_bytes: int = 0
  l1_bytes: int = 0  # The data caches of one core.
  l2_bytes: int = 0
  threads: int = 1  # In XLA's pool.
  shared_bytes: int = 0  # What a block of GPU threads may use.

  @property
  def is_gpu(self) -> bool:
    return self.vendor != "cpu"

  def lanes(self, scalar_bytes: int) -> int:
    """How many matrices a pack holds, if each real number takes this much."""
    return max(self.vector_bytes // scalar_bytes, 1)
