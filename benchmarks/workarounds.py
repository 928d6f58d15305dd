"""What users write by hand when stock JAX is too slow. The plugin pivots, and is to win anyway."""

from collections.abc import Collection

import jax
import jax.numpy as jnp
from jax import Array

from jax_linalg._tools import timing
from jax_linalg._tools.cases import CASES, tolerance
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import figure

_Pair = tuple[Array, Array]


def _cramer(a: Array, b: Array) -> Array:
  """The inverse of a 3×3 matrix has the cross products of its rows as columns, over det."""
  u, v, w = a[:, 0], a[:, 1], a[:, 2]
  vw, wu, uv = jnp.cross(v, w), jnp.cross(w, u), jnp.cross(u, v)
  x = (vw * b[:, 0] + wu * b[:, 1] + uv * b[:, 2]) / (u * vw).sum(axis=1, keepdims=True)
  return x[..., None]


def _thomas(dl: Array, d: Array, du: Array, b: Array) -> Array:
  """Elimination without pivoting, with the batch as the vector in each step of a `scan`."""

  def eliminate(above: _Pair, row: tuple[Array, ...]) -> tuple[_Pair, _Pair]:
    (upper_above, side_above), (lower, main, upper, side) = above, row
    pivot = main - lower * upper_above
    reduced = upper / pivot, (side - lower * side_above) / pivot
    return reduced, reduced

  def substitute(below: Array, row: _Pair) -> _Pair:
    upper, side = row
    x = side - upper * below
    return x, x

  zero = jnp.zeros_like(d[:, 0])
  _, reduced = jax.lax.scan(eliminate, (zero, zero), (dl.T, d.T, du.T, b[..., 0].T))
  _, x = jax.lax.scan(substitute, zero, reduced, reverse=True)
  return x.T[..., None]


# The case, its batch and size, and the workaround with its name.
_WORKAROUNDS = (
  ("solve", 50_000, 3, _cramer, "closed form"),
  ("tridiagonal_solve", 4096, 64, _thomas, "Thomas `scan`"),
)


def markdown(names: Collection[str], seconds: float) -> str:
  """Measures the workarounds for these cases; empty if there is none."""
  lines = []
  for name, batch, n, workaround, title in _WORKAROUNDS:
    if name not in names:
      continue
    case, inputs = CASES[name], Inputs("float32", batch, n)
    operands = case.operands(inputs)
    contenders = timing.stock_and_plugin(case.call, operands)
    contenders["by hand"] = timing.compiled(workaround, operands)
    assert case.error(operands, contenders["by hand"]()) <= tolerance(inputs), title
    stock, plugin, by_hand = (t / batch * 1e9 for t in timing.race(contenders, seconds).values())
    mark = " \\*" if case.reason_for_stock(operands) else ""
    cells = map(figure, (stock, by_hand, plugin, by_hand / plugin))
    lines.append(f"| {name}, {batch:,} of n = {n}{mark} | {title} | {' | '.join(cells)} |")
  header = [
    "| Call, float32 | Workaround | Stock, ns | Workaround, ns | Plugin, ns | Times workaround |",
    "|---|---|--:|--:|--:|--:|",
  ]
  return "\n".join(header + lines) if lines else ""
