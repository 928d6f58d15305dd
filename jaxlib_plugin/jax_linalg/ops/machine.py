"""The hardware, as far as routes depend on it."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Machine:
  """A processor or a GPU. What only the other kind has is left at its default."""

  vendor: str  # "cpu", "cuda" or "rocm".
  model: str  # Empty for a GPU that is absent, or whose backend has not started.
  architecture: str  # An instruction set, or a GPU's compute capability.
  largest_radix: int  # Of its FFT kernels.
  vector_bytes: int = 0
  l1_bytes: int = 0  # The data caches of one core.
  l2_bytes: int = 0
  threads: int = 1  # In XLA's pool.
  shared_bytes: int = 0  # What a block of GPU threads may use.

  def __post_init__(self) -> None:
    for field in dataclasses.fields(self):  # A machine may be read from a file.
      if type(getattr(self, field.name)) is not field.type:
        raise TypeError(f"{field.name} is not a {field.type}")

  @property
  def is_gpu(self) -> bool:
    return self.vendor != "cpu"

  def is_like(self, other: "Machine") -> bool:
    """Whether what is measured on one thread of the one holds for the other."""
    return dataclasses.replace(self, threads=other.threads) == other

  def __str__(self) -> str:
    if self.is_gpu:
      name = f"{self.model} ({self.architecture})" if self.model else f"a {self.vendor} GPU"
      return f"{name}, {self.shared_bytes >> 10} KiB of shared memory"
    caches = f"caches of {self.l1_bytes >> 10} and {self.l2_bytes >> 10} KiB"
    return f"{self.model}, {self.architecture}, {caches}"

  def lanes(self, scalar_bytes: int) -> int:
    """How many matrices a pack holds, if each real number takes this much."""
    return max(self.vector_bytes // scalar_bytes, 1)
