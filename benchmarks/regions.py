"""Times small programs with and without a region, to check where the cost model forms one."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
from jax import Array, lax

import jax_linalg
from jax_linalg._tools import timing
from jax_linalg._tools.printing import LiveTable, figure

SIZES = (3, 8, 16, 32)
BATCHES = (2, 9, 1000)
_SLOWER = 0.9

_LEGEND = """
Each cell is the speed with a region, in times the speed without, of a loop over the program.
  (1.00)  no region is formed      !  one is, and is over 10% slower"""


def _log_density(a: Array, x: Array) -> Array:
  factor = jnp.linalg.cholesky(a)
  z = jsl.solve_triangular(factor, x, lower=True)
  return z @ z + jnp.log(factor.diagonal()).sum()


def _inverse_root(a: Array, x: Array) -> Array:
  w, v = jnp.linalg.eigh(a)
  return (v * lax.rsqrt(w)) @ v.T


# Each takes one positive definite matrix and one vector.
PROGRAMS: dict[str, Callable[[Array, Array], Any]] = {
  "cholesky": lambda a, x: jnp.linalg.cholesky(a),
  "solve": jnp.linalg.solve,
  "log density": _log_density,
  "its gradient": jax.grad(_log_density),
  "inverse root": _inverse_root,
  "product": lambda a, x: a @ a + 1,
  "product with a vector": lambda a, x: jnp.tanh(a @ x) * x,
  "attention": lambda a, x: jax.nn.softmax(a @ a.T) @ a,
  "spectrum": lambda a, x: abs(jnp.fft.rfft(a)) ** 2,
}


def _looped(f: Callable[[Array, Array], Any], steps: int) -> Callable[[Array, Array], Any]:
  """The barrier keeps the loop with XLA, so that each step pays what one call would."""

  def run(a: Array, x: Array) -> Any:
    def step(_: int, state: Any) -> Any:
      a, x, _ = lax.optimization_barrier(state)
      return a, x, jax.vmap(f)(a, x)

    result = jax.eval_shape(jax.vmap(f), a, x)
    return lax.fori_loop(0, steps, step, (a, x, jnp.zeros(result.shape, result.dtype)))[2]

  return run


def _measure(f: Callable[..., Any], n: int, batch: int, dtype: str, seconds: float) -> str:
  rng = np.random.default_rng(0)
  root = rng.standard_normal((batch, n, n))
  operands = [(root @ root.mT / n + np.eye(n)).astype(dtype), root[:, 0].astype(dtype)]
  program = _looped(f, steps=max(2, 20_000 // (batch * n * n)))
  is_formed = "@jax_linalg_region" in jax.jit(program).lower(*operands).as_text()
  with jax_linalg.forced("region"):
    contenders = {"region": timing.compiled(program, operands)}
  with jax_linalg.disabled("region"):
    contenders["none"] = timing.compiled(program, operands)
  with_region, without = timing.race(contenders, seconds).values()
  gain = without / with_region
  return f"{figure(gain)} {'!' if gain < _SLOWER else ' '}" if is_formed else f"({figure(gain)}) "


def run(
  sizes: Sequence[int] | None,
  batches: Sequence[int] | None,
  dtypes: Sequence[str] | None,
  seconds: float,
) -> int:
  """Returns 1 if a region is formed that loses."""
  print(_LEGEND)
  cases = [(n, batch) for n in sizes or SIZES for batch in batches or BATCHES]
  cells = []
  for dtype in dtypes or ["float32"]:
    table = LiveTable((dtype, "<21"), *((f"{batch}×{n}  ", ">9") for n, batch in cases))
    for name, f in PROGRAMS.items():
      cells += [_measure(f, n, batch, dtype, seconds) for n, batch in cases]
      table.row(name, *cells[-len(cases) :])
  return int(any("!" in cell for cell in cells))
