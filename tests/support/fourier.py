"""Batches of transforms, judged by NumPy's in extended precision."""

import dataclasses
import math

import numpy as np
from jax import lax

from serving import lower, served_ops

KINDS = ("fft", "ifft", "rfft", "irfft")
PRECISIONS = (np.float32, np.float64)


@dataclasses.dataclass(frozen=True)
class Transform:
  """One of `KINDS` over the last axes, of these lengths."""

  kind: str
  lengths: tuple[int, ...]
  batch: tuple[int, ...] = (19,)  # Full packs, and one that is partly filled.

  def __call__(self, x):
    return lax.fft(x, getattr(lax.FftType, self.kind.upper()), self.lengths)

  @property
  def kernel(self):
    return "fft" if self.kind == "ifft" else self.kind

  def operand(self, precision, seed=0):
    """Random, so that for `irfft` it is not Hermitian."""
    *others, last = self.lengths
    shape = (*self.batch, *others, last // 2 + 1 if self.kind == "irfft" else last)
    parts = np.random.default_rng(seed).standard_normal((*shape, 2)).astype(precision)
    return (parts if self.kind == "rfft" else parts.view(np.result_type(precision, 1j)))[..., 0]

  def assert_accurate(self, x, result):
    """Each transform of n points errs by at most 4 ε log₂ n, in the 2-norm."""
    axes = tuple(range(-len(self.lengths), 0))
    wide = x.astype(np.result_type(x, np.longdouble))
    expected = getattr(np.fft, self.kind + "n")(wide, self.lengths, axes)
    assert result.shape == expected.shape and result.real.dtype == x.real.dtype, self
    error, size = (np.sqrt((abs(y) ** 2).sum(axes)) for y in (result - expected, expected))
    bound = 4 * np.finfo(x.dtype).eps * math.log2(math.prod(self.lengths))
    assert (error <= bound * size).all(), f"{self}: {np.max(error / size)} exceeds {bound}"


def run_transforms(transforms, operands):
  """Their results from one program, in which stock JAX has no part, and the kernels it calls."""
  lowered = lower(lambda xs: [f(x) for f, x in zip(transforms, xs, strict=True)], operands)
  text = lowered.as_text()
  assert "stablehlo.fft" not in text and served_ops(text) >= {f.kernel for f in transforms}
  return list(map(np.asarray, lowered.compile()(operands))), served_ops(text)


def assert_all_accurate(transforms, precision):
  """Returns the kernels that were called."""
  operands = [f.operand(precision) for f in transforms]
  results, kernels = run_transforms(transforms, operands)
  for f, x, result in zip(transforms, operands, results, strict=True):
    f.assert_accurate(x, result)
  return kernels


def assert_impulses_reach_both_ends_of_the_range(lengths, precision):
  info = np.finfo(precision)
  transforms = [Transform(kind, (n,), (3,)) for kind in KINDS for n in lengths]
  operands = [np.zeros_like(f.operand(precision)) for f in transforms]
  for f, x in zip(transforms, operands, strict=True):
    x[0, 0] = 100 * info.tiny * (f.lengths[0] if f.kind.startswith("i") else 1)
    x[1, 3] = info.max * (0.4 if f.kind == "irfft" else 0.9)  # There it counts twice.
    x[2, 3] = 1
  results, _ = run_transforms(transforms, operands)
  for f, x, result in zip(transforms, operands, results, strict=True):
    expected = getattr(np.fft, f.kind)(x.astype(np.result_type(x, np.longdouble)), f.lengths[0])
    errors = abs(result - expected).max(1) / abs(expected).max(1)
    assert np.all(errors < 16 * info.eps), f"{f}: {errors}"
