"""Tells users how much of their program the plugin runs, and why not more."""

from collections.abc import Callable
from typing import Any

from jax_linalg._explain.arguments import as_function_of_arrays
from jax_linalg._explain.explanation import Explanation
from jax_linalg._plugin import failure


def explain(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
  """Says how much of `f(*args, **kwargs)` the plugin would run under `jit`, and why not more.

  The function is lowered, and the answer is what lowering decided. The program is not run.
  Arrays, for which `jax.ShapeDtypeStruct` may stand in, are traced; other arguments reach `f` as
  they are.

  A call whose matrix or transform axis is sharded gathers that operand onto every device. Explicit
  mesh axes always show this. Automatic ones are the compiler's choice: they are followed from an
  argument's `NamedSharding`, `in_shardings` or `with_sharding_constraint`, through common
  elementwise functions, transposes, broadcasts and nested calls. They are lost in anything else,
  such as a product, a reshape, a loop or an earlier factorisation, and unseen in arrays that `f`
  closes over, so `gathers` being False proves nothing for them.

  Returns:
    An `Explanation`. Print it to read the answer. It is also a list of the linear algebra calls,
    with the fields `op`, `shapes`, `dtype`, `kernel` (None if stock JAX serves the call), `reason`
    (None if a kernel does), `gathers`, `source` (a file and line), `loops` (those around the call),
    `parts` (kernels that stock JAX's lowering of it uses) and `region` (the number of the one that
    holds it). Its attributes are `share`, `loops`, `obstacles` and `regions`.

  Example:
    >>> (call,) = jax_linalg.explain(jnp.linalg.cholesky, jnp.ones((1000, 4, 4)))
    >>> call.op, call.reason
    ('cholesky', None)
  """
  try:  # Not at the top, since it uses JAX's internals.
    from jax_linalg._explain import explained_calls
  except (AttributeError, ImportError, KeyError) as error:
    failure.reraise_interruption(error)
    raise RuntimeError(f"jax-linalg is off: {failure.problems.get('all', error)}") from error

  return explained_calls.explain_lowering(*as_function_of_arrays(f, args, kwargs))
