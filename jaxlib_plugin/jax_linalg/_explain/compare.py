"""Runs a user's program with and without the plugin."""

import dataclasses
from collections.abc import Callable
from time import perf_counter
from typing import Any

import jax
import numpy as np

from jax_linalg._explain import differences, turns
from jax_linalg._explain.arguments import Arrays, as_function_of_arrays
from jax_linalg._explain.comparison import Comparison
from jax_linalg._plugin import failure, switches

_SECONDS = 1.0


def compare(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Comparison:
  """Runs `f(*args, **kwargs)` under `jit` with and without the plugin, and compares the two.

  Each version is compiled once. They then take turns for about a second, and each runs at least
  four times, so any side effect of `f` happens many times.

  Arrays, also within pytrees, are traced and keep their sharding. Other arguments reach `f` as they
  are, like static ones. `f` may already be jitted. Nothing is donated, so the arrays stay valid.

  Returns:
    A `Comparison`. Print it to read the answer. Its fields are `stock_time`, `plugin_time`,
    `stock_compile_time` and `plugin_compile_time` in seconds, `speedup`, `is_noise` and
    `difference`.

  Example:
    >>> result = jax_linalg.compare(jnp.linalg.inv, jnp.tile(jnp.eye(3), (1000, 1, 1)))
    >>> result.difference.relative
    0.0
  """
  of_arrays, arrays = as_function_of_arrays(f, args, kwargs)
  if any(isinstance(x, jax.ShapeDtypeStruct | jax.core.Tracer) for x in arrays.values()):
    raise TypeError(
      "compare runs the function, so it needs real arrays. It cannot take a ShapeDtypeStruct or be"
      " called under a transformation such as jit, although explain can."
    )
  # Otherwise whichever comes first would pay for starting the backend and its compiler.
  jax.jit(lambda x: x + 1)(np.float32(0))
  with switches.disabled():
    stock = _compile(of_arrays, arrays)
  plugin = _compile(of_arrays, arrays)

  results = stock.run(), plugin.run()
  difference = differences.largest_difference(*results)
  shared_nans = differences.count_shared_nans(*results)
  notes = list(differences.notes_on(difference, *results))
  del results  # They may take much memory.
  times = turns.take_turns({"stock": stock.run, "plugin": plugin.run}, _SECONDS)
  return Comparison(
    stock_time=turns.usual_time(times["stock"]),
    plugin_time=turns.usual_time(times["plugin"]),
    stock_compile_time=stock.compile_time,
    plugin_compile_time=plugin.compile_time,
    is_noise=not plugin.uses_plugin or turns.differ_only_by_noise(*times.values()),
    difference=difference,
    shared_nans=shared_nans,
    uses_plugin=plugin.uses_plugin,
    notes=(*notes, *_notes()),
  )


@dataclasses.dataclass(frozen=True)
class _Version:
  run: turns.Contender
  compile_time: float
  uses_plugin: bool


def _compile(f: Callable[[Arrays], Any], arrays: Arrays) -> _Version:
  # A new function, so that JAX has no earlier lowering of it. Tracing is not timed: JAX may have
  # kept the trace of a jitted function for one version and not for the other.
  traced = jax.jit(lambda arrays: _arrays_by_path(f(arrays))).trace(arrays)
  start = perf_counter()
  lowered = traced.lower()
  executable = lowered.compile()
  compile_time = perf_counter() - start
  (shardings,), _ = executable.input_shardings
  placed = {i: _placed(array, shardings[i]) for i, array in arrays.items()}
  return _Version(
    lambda: jax.block_until_ready(executable(placed)),
    compile_time,
    uses_plugin="custom_call @jax_linalg_" in lowered.as_text(),
  )


def _placed(array: Any, sharding: Any) -> Any:
  """The array where the program wants it, so that no transfer is timed."""
  return array if getattr(array, "committed", False) else jax.device_put(array, sharding)


def _arrays_by_path(result: Any) -> dict[str, Any]:
  leaves, _ = jax.tree_util.tree_flatten_with_path(result)
  arrays = {
    f"result{jax.tree_util.keystr(path)}": leaf
    for path, leaf in leaves
    if isinstance(leaf, jax.Array | np.ndarray) and leaf.dtype != jax.dtypes.float0
  }
  if not arrays:
    raise ValueError("The function returns no array, so there is nothing to run or compare.")
  return arrays


def _notes() -> list[str]:
  notes = [
    f"{'jax-linalg' if part == 'all' else f'The plugin for {part}'} is off: {why}."
    for part, why in failure.problems.items()
  ]
  if jax.config.jax_compilation_cache_dir and jax.config.jax_enable_compilation_cache:
    notes.append("JAX's compilation cache is on, so a compile time may be that of reading from it.")
  return notes
