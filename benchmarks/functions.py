"""Compares jax-linalg's own functions with the stock JAX that they replace, and with `x + 1`."""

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
from jax_linalg._tools.cases import CASES, FUNCTION_CASES
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import figure

_SIZES = (3, 8, 16)
_DTYPES = ("float32", "float64")
_ELEMENTS = 2**18


class _Rival(NamedTuple):
  """The stock JAX that one of the catalogue's calls replaces."""

  plain: Callable[..., Any]
  is_direct: bool = True  # Only these can come near the floor. The others get smaller batches.


def _cholesky_solve(a: Array, b: Array) -> Array:
  return jax.vmap(lambda a, b: jax.scipy.linalg.solve(a, b, assume_a="pos"))(a, b)


def _polar_by_svd(a: Array) -> Any:
  # Far faster on CPU than the default, QDWH.
  return jax.vmap(lambda a: jax.scipy.linalg.polar(a, method="svd"))(a)


def _logarithm_by_eigh(a: Array) -> Array:
  w, v = jnp.linalg.eigh(a)
  return v * jnp.log(w)[..., None, :] @ v.mT.conj()


_RIVALS = {
  "solve": _Rival(jnp.linalg.solve),
  "solve_pos": _Rival(_cholesky_solve),
  "inv": _Rival(jnp.linalg.inv),
  "det": _Rival(jnp.linalg.det),
  "slogdet": _Rival(jnp.linalg.slogdet),
  "expm": _Rival(jax.scipy.linalg.expm, is_direct=False),
  "sqrtm": _Rival(jax.vmap(jax.scipy.linalg.sqrtm), is_direct=False),
  "polar": _Rival(_polar_by_svd, is_direct=False),
  "hermitian_function": _Rival(_logarithm_by_eigh, is_direct=False),
}


def _measure(name: str, n: int, dtype: str, seconds: float) -> dict[str, float]:
  """Nanoseconds per matrix."""
  case, rival = CASES[FUNCTION_CASES[name]], _RIVALS[name]
  batch = max(_ELEMENTS // n**2 // (1 if rival.is_direct else 8), 1)
  operands = case.operands(Inputs(dtype, batch, n))
  with jax_linalg.disabled():
    contenders = {"stock": timing.compiled(rival.plain, operands)}
  contenders["ours"] = timing.compiled(case.call, operands)
  if rival.is_direct:  # It reads and writes as many bytes together as the function does.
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


def run(sizes: Sequence[int] | None, dtypes: Sequence[str] | None, seconds: float) -> None:
  sizes, results = sizes or _SIZES, dict[str, dict[int, list[dict[str, float]]]]()
  print("Nanoseconds per matrix:")
  for name in _RIVALS:
    results[name] = {n: [] for n in sizes}
    for n in sizes:
      for dtype in dtypes or _DTYPES:
        results[name][n].append(row := _measure(name, n, dtype, seconds))
        times = ", ".join(f"{who} {figure(time)}" for who, time in row.items())
        print(f"{name:<18}  {dtype:<10}  n = {n:<2}  {times}", flush=True)
  print("\nGeometric means, in times stock JAX:")
  print(f"\n{_markdown(results, sizes)}")
