"""Tells users which of their calls the plugin serves."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jax_linalg._explain.explanation import Explanation
from jax_linalg._plugin import failure


def explain(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
  """Lists each linear algebra call in `f(*args, **kwargs)`, and what would serve it under `jit`.

  The function is lowered, and the entries are what lowering decided. Nothing is compiled or run.
  Arrays, for which `jax.ShapeDtypeStruct` may stand in, are traced; other arguments reach `f` as
  they are.

  A call whose matrix or transform axis is sharded gathers that operand onto every device. Explicit
  mesh axes always show this. Automatic ones are the compiler's choice: they are followed from an
  argument's `NamedSharding`, `in_shardings` or `with_sharding_constraint`, through common
  elementwise functions, transposes, broadcasts and nested calls. They are lost in anything else,
  such as a product, a reshape, a loop or an earlier factorisation, and unseen in arrays that `f`
  closes over, so `gathers` being False proves nothing for them.

  Returns:
    A list that prints as a table, with one row for equal calls. Its entries have the fields `op`,
    `shapes`, `dtype`, `kernel` (None if stock JAX serves the call), `reason` (None if a kernel
    does), `gathers`, `source` (a file and line), `loops` (those around the call), `parts` (kernels
    that stock JAX's lowering of it uses) and `region` (the number of the one that holds it).

  Example:
    >>> jax_linalg.explain(jnp.linalg.cholesky, jnp.ones((1000, 4, 4)))
    op        operands             served by
    cholesky  float32[1000, 4, 4]  jax_linalg_cholesky
  """
  try:  # Not at the top, since it uses JAX's internals.
    from jax_linalg._explain import explained_calls
  except (AttributeError, ImportError, KeyError) as error:
    failure.reraise_interruption(error)
    raise RuntimeError(f"jax-linalg is off: {failure.problems.get('all', error)}") from error

  leaves, tree = jax.tree.flatten((args, kwargs))
  arrays = {i: leaf for i, leaf in enumerate(leaves) if _is_array(leaf)}

  def traced(arrays: dict[int, Any]) -> Any:
    args, kwargs = jax.tree.unflatten(tree, [arrays.get(i, leaf) for i, leaf in enumerate(leaves)])
    return f(*args, **kwargs)

  return explained_calls.explain_lowering(traced, arrays)


def _is_array(leaf: Any) -> bool:
  return isinstance(leaf, jax.Array | np.ndarray | jax.ShapeDtypeStruct)
