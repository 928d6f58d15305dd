"""How far the plugin's results are from stock JAX's."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_MOST_ROUNDINGS = 1000  # A difference of more units in the last place is worth a second look.


@dataclasses.dataclass(frozen=True)
class Difference:
  """The difference in one result.

  Attributes:
    where: the path to that result, such as `result[0]['loss']`.
    absolute: the largest difference between two entries that are both finite.
    relative: that, divided by the largest finite entry of stock JAX's result. It is infinite if
      there are `mismatches`.
    mismatches: how many entries differ and are NaN or infinite on either side.
    rounding: the gap between 1 and the next number of the result's dtype, or 0 if that is exact.
  """

  where: str
  absolute: float
  relative: float
  mismatches: int
  rounding: float

  @property
  def is_rounding(self) -> bool:
    return self.relative <= _MOST_ROUNDINGS * self.rounding


def largest_difference(stock: Mapping[str, Any], plugin: Mapping[str, Any]) -> Difference:
  """Each side has its arrays by their paths."""
  differences = [_difference(where, stock[where], plugin[where]) for where in stock]
  return max(differences, key=lambda x: (x.relative, x.mismatches))


def notes_on(
  largest: Difference, stock: Mapping[str, Any], plugin: Mapping[str, Any]
) -> Iterator[str]:
  """If one result differs by more than rounding, that should not hide how the others compare."""
  if largest.is_rounding or not largest.rounding or largest.mismatches:
    return
  magnitudes = (abs(side[largest.where]) for side in (stock, plugin))
  if _difference(largest.where, *magnitudes).is_rounding:
    yield "Apart from rounding, that result differs only in signs, as eigenvectors may."
  if others := [where for where in stock if where != largest.where]:
    second = largest_difference({where: stock[where] for where in others}, plugin)
    if second.is_rounding:
      yield "All other results agree to rounding."
    else:
      yield f"`{second.where}` also differs by more than rounding."


def count_shared_nans(stock: Mapping[str, Any], plugin: Mapping[str, Any]) -> int:
  pairs = ((_numbers(stock[where]), _numbers(plugin[where])) for where in stock)
  return sum(int(np.sum(np.isnan(x) & np.isnan(y))) for x, y in pairs)


def _difference(where: str, stock: Any, plugin: Any) -> Difference:
  x, y = _numbers(stock), _numbers(plugin)
  is_inexact = jnp.issubdtype(stock.dtype, jnp.inexact)
  are_finite = np.isfinite(x) & np.isfinite(y)
  are_alike = (x == y) | (np.isnan(x) & np.isnan(y))
  mismatches = int(np.sum(~are_finite & ~are_alike))
  differ = are_finite & ~are_alike
  with np.errstate(over="ignore"):
    gaps = np.abs(_widened(x[differ]) - _widened(y[differ]))
    # Two large integers can differ, and yet become the same floating-point number.
    absolute = float(np.max(gaps if is_inexact else np.maximum(gaps, 1), initial=0))
    scale = float(np.max(np.abs(_widened(x[np.isfinite(x)])), initial=0))
  is_unbounded = mismatches or (absolute and not scale)
  relative = math.inf if is_unbounded else absolute / (scale or 1)
  rounding = float(jnp.finfo(stock.dtype).eps) if is_inexact else 0
  return Difference(where, absolute, relative, mismatches, rounding)


def _numbers(array: Any) -> np.ndarray:
  """The entries in one row, of a dtype that NumPy computes with."""
  if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
    array = jax.random.key_data(array)
  numbers = np.asarray(array).ravel()
  return numbers if numbers.dtype.kind in "biufc" else numbers.astype(np.float32)


def _widened(numbers: np.ndarray) -> np.ndarray:
  return numbers.astype(np.complex128 if numbers.dtype.kind == "c" else np.float64)
