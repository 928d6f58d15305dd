"""Random operands that are well conditioned, so that a large error means a wrong result."""

import numpy as np
from numpy.typing import DTypeLike

from jax_linalg._tools.residuals import adjoint


class Inputs:
  """Draws batches of operands. Square ones have the order `n`; the others are `m` by `n`."""

  def __init__(self, dtype: DTypeLike, batch: int, n: int, m: int | None = None, rhs: int = 1):
    self.dtype: np.dtype = np.dtype(dtype)
    self.batch = batch
    self.m = m or n
    self.n = n
    self.rhs = rhs
    self._rng = np.random.default_rng(0)

  def _uniform(self, *shape: int) -> np.ndarray:
    """Entries of magnitude below one."""
    parts = 2 if self.dtype.kind == "c" else 1
    x = self._rng.uniform(-0.7, 0.7, (self.batch, *shape, parts))
    return x.astype(np.finfo(self.dtype).dtype).view(self.dtype)[..., 0]

  def rectangular(self) -> np.ndarray:
    return self._uniform(self.m, self.n)

  def square(self) -> np.ndarray:
    return self._uniform(self.n, self.n)

  def hermitian(self) -> np.ndarray:
    a = self.square()
    return (a + adjoint(a)) / 2

  def positive_definite(self) -> np.ndarray:
    return self.hermitian() + self.n * np.eye(self.n, dtype=self.dtype)

  def lower_triangular(self) -> np.ndarray:
    return np.tril(self.positive_definite())

  def invertible(self) -> np.ndarray:
    """Diagonally dominant with shuffled rows, so that each matrix has pivots of its own."""
    order = self._rng.random((self.batch, self.n, 1)).argsort(axis=1)
    return np.take_along_axis(self.positive_definite(), order, axis=1)

  def right_hand_sides(self) -> np.ndarray:
    return self._uniform(self.m, self.rhs)

  def diagonals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lower, main and upper diagonal of a diagonally dominant matrix."""
    dl, d, du = (self._uniform(self.n) for _ in range(3))
    dl[:, 0] = du[:, -1] = 0
    return dl, d + 3, du

  def band(self) -> np.ndarray:
    """Five diagonals of a diagonally dominant matrix. The first three also give a Hermitian one."""
    band = self._uniform(5, self.n)
    band[:, 2] = band[:, 2].real + 5
    return band

  def blocks(self, count: int) -> list[np.ndarray]:
    """The block diagonals of a positive definite matrix, lowest first, and right-hand sides."""
    dl, d = self._uniform(count - 1, self.n, self.n) / 4, self._uniform(count, self.n, self.n) / 4
    d = d + adjoint(d) + (self.n + 1) * np.eye(self.n, dtype=self.dtype)
    return [dl, d, adjoint(dl), self._uniform(count, self.n, self.rhs)]

  def reflectors(self) -> tuple[np.ndarray, np.ndarray]:
    """The vectors and `taus` of a QR factorisation."""
    transposed, taus = np.linalg.qr(self.rectangular(), mode="raw")
    return transposed.swapaxes(1, 2), taus

  def signals(self) -> np.ndarray:
    return self._uniform(self.n)

  def half_spectra(self) -> np.ndarray:
    """Those of real signals of length `n`, rounded up to even."""
    real, imaginary = (self._uniform((self.n + 1) // 2 + 1).real for _ in range(2))
    return real + 1j * imaginary

  def pivots(self) -> np.ndarray:
    return self._rng.integers(np.arange(self.n), self.n, (self.batch, self.n), dtype=np.int32)
