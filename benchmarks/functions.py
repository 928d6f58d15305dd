"""Compares jax-linalg's own functions with the stock JAX that they replace, and with `x + 1`."""

import argparse
import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
from jax import Array

import jax_linalg
from jax_linalg._tools import timing
from jax_linalg._tools.printing import figure

_SIZES = (3, 8, 16)
_DTYPES = ("float32", "float64")
_ELEMENTS = 2**18


class _Pair(NamedTuple):
  ours: Callable[..., Any]
  plain: Callable[..., Any]
  has_b: bool = False
  is_positive: bool = False
  is_direct: bool = True  # Only these can come near the floor. The others get smaller batches.


def _cholesky_solve(a: Array, b: Array) -> Array:
  return jax.vmap(lambda a, b: jax.scipy.linalg.solve(a, b, assume_a="pos"))(a, b)


def _polar_by_svd(a: Array) -> Any:
  # Far faster on CPU than the default, QDWH.
  return jax.vmap(lambda a: jax.scipy.linalg.polar(a, method="svd"))(a)


def _logarithm_by_eigh(a: Array) -> Array:
  w, v = jnp.linalg.eigh(a)
  return v * jnp.log(w)[..., None, :] @ v.mT.conj()


_PAIRS = {
  "solve": _Pair(jax_linalg.solve, jnp.linalg.solve, has_b=True),
  "solve, positive": _Pair(
    lambda a, b: jax_linalg.solve(a, b, assume_a="pos"),
    _cholesky_solve,
    has_b=True,
    is_positive=True,
  ),
  "inv": _Pair(jax_linalg.inv, jnp.linalg.inv),
  "det": _Pair(jax_linalg.det, jnp.linalg.det),
  "slogdet": _Pair(jax_linalg.slogdet, jnp.linalg.slogdet),
  "expm": _Pair(jax_linalg.expm, jax.scipy.linalg.expm, is_direct=False),
  "sqrtm": _Pair(jax_linalg.sqrtm, jax.vmap(jax.scipy.linalg.sqrtm), is_direct=False),
  "polar": _Pair(jax_linalg.polar, _polar_by_svd, is_direct=False),
  "hermitian_function": _Pair(
    lambda a: jax_linalg.hermitian_function(a, jnp.log),
    _logarithm_by_eigh,
    is_positive=True,
    is_direct=False,
  ),
}


def _operands(pair: _Pair, n: int, dtype: str) -> list[np.ndarray]:
  rng, batch = np.random.default_rng(0), max(_ELEMENTS // n**2 // (1 if pair.is_direct else 8), 1)
  a = rng.standard_normal((batch, n, n)) / n**0.5
  operands = [a @ a.mT + np.eye(n) if pair.is_positive else a, rng.standard_normal((batch, n, 1))]
  return [x.astype(dtype) for x in operands[: 1 + pair.has_b]]


def _measure(pair: _Pair, n: int, dtype: str, seconds: float) -> dict[str, float]:
  """Nanoseconds per matrix."""
  operands = _operands(pair, n, dtype)
  with jax_linalg.disabled():
    contenders = {"stock": timing.compiled(pair.plain, operands)}
  contenders["ours"] = timing.compiled(pair.ours, operands)
  if pair.is_direct:  # It reads and writes as many bytes together as the function does.
    arrays = [*operands, *jax.tree.leaves(contenders["ours"]())]
    size = sum(x.nbytes for x in arrays) // (2 * operands[0].itemsize)
    contenders["floor"] = timing.compiled(lambda x: x + 1, [np.zeros(size, dtype)])
  return {name: 1e9 * t / len(operands[0]) for name, t in timing.race(contenders, seconds).items()}


def _markdown(results: dict[str, dict[int, list[dict[str, float]]]], sizes: Sequence[int]) -> str:
  def ratio(rows: list[dict[str, float]], slower: str, faster: str) -> str:
    ratios = [row[slower] / row[faster] for row in rows if slower in row and faster in row]
    return f"{figure(statistics.geometric_mean(ratios))}×" if ratios else ""

  together = {n: [row for by_size in results.values() for row in by_size[n]] for n in sizes}
  table = [["Function", *(f"n = {n}" for n in sizes), "Speed-up", "Time over `x + 1`"]]
  table.append(["---", *["---:"] * (len(sizes) + 2)])
  for name, by_size in (*results.items(), ("**all**", together)):
    rows = [row for n in sizes for row in by_size[n]]
    speed_ups = [ratio(part, "stock", "ours") for part in (*by_size.values(), rows)]
    table.append([name, *speed_ups, ratio(rows, "ours", "floor")])
  return "\n".join(f"| {' | '.join(row)} |" for row in table)


def run(args: argparse.Namespace) -> int:
  sizes, results = args.sizes or _SIZES, dict[str, dict[int, list[dict[str, float]]]]()
  print("Nanoseconds per matrix:")
  for name, pair in _PAIRS.items():
    results[name] = {n: [] for n in sizes}
    for n in sizes:
      for dtype in args.dtypes or _DTYPES:
        results[name][n].append(row := _measure(pair, n, dtype, args.seconds or 0.25))
        times = ", ".join(f"{who} {figure(time)}" for who, time in row.items())
        print(f"{name:<18}  {dtype:<10}  n = {n:<2}  {times}", flush=True)
  print("\nGeometric means. The targets for all: 15× stock JAX, and within 5× of `x + 1`.")
  print(f"\n{_markdown(results, sizes)}")
  return 0
