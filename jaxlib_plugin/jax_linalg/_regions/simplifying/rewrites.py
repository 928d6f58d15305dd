"""Each rewrite of XLA's for the CPU that changes a NaN, an infinity, a sign or an exact result.

A function here takes a node, and gives what it becomes or None. They follow the algebraic
simplifier of jaxlib 0.12.2.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jax_linalg._jax import versions
from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.simplifying.forms import Forms
from jax_linalg._regions.simplifying.masks import is_mask, masks, truth_behind


class Formula(NamedTuple):
  """function(*operands, *settings), in plain JAX."""

  function: Callable[..., Any]
  operands: Sequence[Value]
  settings: tuple[Any, ...] = ()


Rewrite = Callable[[Node, Forms], Formula | None]

REWRITES: dict[str, list[Rewrite]] = {}


def rewrite(names: str, applies: bool = True) -> Callable[[Rewrite], Rewrite]:
  """Enters a rewrite for the primitives with these names. The first one that matches is made."""

  def enter(function: Rewrite) -> Rewrite:
    for name in names.split() if applies else ():
      REWRITES.setdefault(name, []).append(function)
    return function

  return enter


def _both_ways(node: Node) -> list[Sequence[Value]]:
  """The two operands swapped, and then in order. For `div` and `sub`, callers skip the first."""
  return [node.inputs[::-1], node.inputs]


def _select(mask: Any, x: Any) -> Any:
  return jnp.where(mask if mask.dtype == bool else mask != 0, x, np.zeros((), x.dtype))


@rewrite("mul div")
def _by_one(node: Node, forms: Forms) -> Formula | None:
  for x, one in _both_ways(node)[node.name == "div" :]:
    if forms.fill_of(one) == 1:
      return Formula(_itself, [x])
  return None


@rewrite("add add_any sub")
def _of_zero(node: Node, forms: Forms) -> Formula | None:
  """So -0 + 0 stays -0."""
  for x, zero in _both_ways(node)[node.name == "sub" :]:
    if (fill := forms.fill_of(zero)) == 0 and (node.name == "sub" or not np.signbit(fill.real)):
      return Formula(_itself, [x])
  return None


def _itself(x: Any) -> Any:
  return x


@rewrite("mul")
def _by_a_mask(node: Node, forms: Forms) -> Formula | None:
  for mask, x in _both_ways(node):
    if masks(mask, x, node.outputs[0].shape, forms):
      return Formula(_select, [truth_behind(mask, forms) or mask, x])
  return None


@rewrite("dot_general")
def _with_a_mask(node: Node, forms: Forms) -> Formula | None:
  """XLA makes a product and a sum of it, if neither operand has an axis that the other lacks."""
  summed, batch = node.params["dimension_numbers"]
  orders = [
    [axis for axis in (*batch[i], *summed[i]) if x.shape[axis] > 1]
    for i, x in enumerate(node.inputs)
  ]
  left, right = map(np.argsort, orders)
  is_alike = np.array_equal(left, right) and len({x.dtype for x in node.values}) == 1
  if not is_alike or any(
    x.size != math.prod(x.shape[i] for i in order)
    for x, order in zip(node.inputs, orders, strict=True)
  ):
    return None
  for side in 1, 0:
    mask, x = node.inputs[side], node.inputs[1 - side]
    if (
      masks(mask, x, mask.shape, forms)
      if mask.shape == x.shape
      else is_mask(forms.before_reshapes(mask), forms)
    ):
      return Formula(_masked_sum, [mask, x], (tuple(batch[1 - side]), node.outputs[0].shape))
  return None


def _masked_sum(mask: Any, x: Any, batch: tuple[int, ...], shape: tuple[int, ...]) -> Any:
  terms = jnp.moveaxis(_select(mask.reshape(x.shape), x), batch, range(len(batch)))
  return terms.sum(range(len(batch), x.ndim)).reshape(shape)


@rewrite("div")
def _by_a_power_or_a_root(node: Node, forms: Forms) -> Formula | None:
  x, divisor = node.inputs
  if divisor.shape != node.outputs[0].shape:
    return None
  if power := forms.made_by(divisor, "pow"):
    return Formula(_times_negative_power, [x, *power.inputs])
  if root := forms.made_by(divisor, "rsqrt"):
    return Formula(lambda x, y: x * lax.sqrt(y), [x, *root.inputs])
  root = forms.made_by(divisor, "sqrt")
  if (
    root
    and forms.uses[divisor] == 1
    and (forms.fill_of(x) == 1 or is_mask(x, forms))
    and x.dtype.kind == "f"
  ):
    # For other x, only rounding changes.
    return Formula(lambda x, y: x * lax.rsqrt(y), [x, *root.inputs])
  return None


def _times_negative_power(x: Any, base: Any, exponent: Any) -> Any:
  return x * lax.pow(base, -exponent.astype(base.dtype))  # An unsigned exponent would wrap.


@rewrite("div")
def _by_a_constant(node: Node, forms: Forms) -> Formula | None:
  x, divisor = node.inputs
  is_constant = forms.is_folded(divisor) and not forms.is_folded(x)
  return Formula(lambda x, divisor: x * (1 / divisor), node.inputs) if is_constant else None


@rewrite("pow")
def _small_power(node: Node, forms: Forms) -> Formula | None:
  x, exponent = node.inputs[0], forms.fill_of(node.inputs[1])
  if x.shape != node.outputs[0].shape or exponent not in (0, 1, 2, 3, -1):
    return None
  return Formula(_products, [x], (int(exponent.real),))


def _products(x: Any, exponent: int) -> Any:
  if exponent == 0:
    return jnp.ones_like(x)
  return 1 / x if exponent < 0 else functools.reduce(lambda y, _: x * y, range(exponent - 1), x)


@rewrite("log")
def _of_an_inverse_root(node: Node, forms: Forms) -> Formula | None:
  root = forms.made_by(node.inputs[0], "rsqrt")
  return (
    Formula(lambda x: lax.log(x) * -0.5, root.inputs)
    if root and root.inputs[0].dtype.kind == "f"
    else None
  )


@rewrite("log", versions.XLA_TRUSTS_SUBNORMAL_FLOORS)
def _of_a_subnormal_floor(node: Node, forms: Forms) -> Formula | None:
  """The processor takes such a floor for zero. But LLVM has by then dropped the test for zero from
  the logarithm, which reads what is left as half of the smallest normal number."""
  x, ceilings = node.inputs[0], []
  if (clipped := forms.made_by(x, "min")) and any(map(forms.is_folded, clipped.inputs)):
    x, *ceilings = sorted(clipped.inputs, key=forms.is_folded)
  match forms.made_by(x, "max", "add", "select_n", "clamp"):
    case Node(name="max" | "add") as floored:
      for y, floor in _both_ways(floored):
        if _is_subnormal(floor, forms) and (floored.name == "max" or forms.is_nonnegative(y)):
          return Formula(_floored_log, [y, *ceilings])
    case Node(name="clamp", inputs=[floor, y, ceiling]) if _is_subnormal(floor, forms):
      return Formula(_floored_log, [y, ceiling, *ceilings])
    case Node(name="select_n", inputs=[which, y, floor]) if (
      _is_subnormal(floor, forms) and not ceilings
    ):
      if (test := forms.made_by(which, "eq")) and forms.origin(test.inputs[0]) is forms.origin(y):
        least = math.log(float(np.finfo(y.dtype).tiny) + float(forms.fill_of(floor))) - math.log(2)
        return Formula(lambda x, least: jnp.where(x == 0, least, lax.log(x)), [y], (least,))
  return None


def _is_subnormal(value: Value, forms: Forms) -> bool:
  fill = forms.fill_of(value)
  return (
    value.dtype.kind == "f" and fill is not None and bool(0 < fill < np.finfo(value.dtype).tiny)
  )


def _floored_log(x: Any, *ceilings: Any) -> Any:
  least = (np.finfo(x.dtype).minexp - 1) * math.log(2)
  return jnp.maximum(lax.log(functools.reduce(jnp.minimum, ceilings, jnp.maximum(x, 0))), least)


@rewrite("rsqrt")
def _of_an_inverse(node: Node, forms: Forms) -> Formula | None:
  match forms.made_by(node.inputs[0], "div", "pow"):
    case Node(name="div", inputs=[one, x]) if forms.fill_of(one) == 1 and forms.is_nonnegative(x):
      return Formula(lax.sqrt, [x])
    case Node(name="pow", inputs=[x, exponent]) if forms.fill_of(
      exponent
    ) == -2 and forms.is_nonnegative(x):
      return Formula(_itself, [x])
  return None


@rewrite("ge le")
def _at_least_zero(node: Node, forms: Forms) -> Formula | None:
  """What looks non-negative is taken to be so, even where it is NaN."""
  x, zero = _both_ways(node)[node.name == "ge"]
  if (
    forms.fill_of(zero) == 0
    and forms.is_nonnegative(zero)
    and forms.is_nonnegative(x)
    and not forms.is_folded(x)
  ):
    return Formula(lambda shape: jnp.ones(shape, bool), [], (node.outputs[0].shape,))
  return None


@rewrite("add add_any")
def _with_an_update(node: Node, forms: Forms) -> Formula | None:
  """The sum moves into the update, which then touches only its own entries."""
  for x, updated in node.inputs, node.inputs[::-1]:
    update = forms.made_by(updated, "scatter-add", "dynamic_update_slice")
    if not update or forms.uses[updated] > 1 or x.shape != updated.shape:
      continue
    operand, *others = update.inputs
    if update.name == "scatter-add":
      settings = (
        update.params[name]
        for name in ("dimension_numbers", "indices_are_sorted", "unique_indices", "mode")
      )
      return Formula(
        _scatter_into_sum, [x, operand, *others], (forms.fill_of(operand) == 0, *settings)
      )
    if forms.fill_of(operand) == 0:
      return Formula(_add_to_slice, [x, *others])
  return None


def _scatter_into_sum(
  x: Any,
  operand: Any,
  indices: Any,
  updates: Any,
  is_zero: bool,
  numbers: Any,
  are_sorted: bool,
  are_unique: bool,
  mode: Any,
) -> Any:
  return lax.scatter_add(
    x if is_zero else x + operand,
    indices,
    updates,
    numbers,
    indices_are_sorted=are_sorted,
    unique_indices=are_unique,
    mode=mode,
  )


def _add_to_slice(x: Any, update: Any, *starts: Any) -> Any:
  old = lax.dynamic_slice(x, starts, update.shape, allow_negative_indices=False)
  return lax.dynamic_update_slice(x, old + update, starts, allow_negative_indices=False)


@rewrite("scatter-add")
def _once_into_zeros(node: Node, forms: Forms) -> Formula | None:
  """With one fixed index it is an addition of zero, which is dropped."""
  operand, indices, _ = node.inputs
  is_one_index = forms.is_folded(indices) and indices.size <= indices.shape[-1]
  if forms.fill_of(operand) != 0 or not is_one_index:
    return None
  return Formula(_scatter, node.inputs, (node.params["dimension_numbers"], node.params["mode"]))


def _scatter(operand: Any, indices: Any, updates: Any, numbers: Any, mode: Any) -> Any:
  return lax.scatter(operand, indices, updates, numbers, unique_indices=True, mode=mode)


@rewrite("add")
def _with_a_common_power_of_two(node: Node, forms: Forms) -> Formula | None:
  first, second = (forms.made_by(x, "mul") if forms.uses[x] == 1 else None for x in node.inputs)
  if not first or not second or node.outputs[0].dtype.kind != "f":
    return None
  for a, factor in _both_ways(first):
    for b, other in _both_ways(second):
      fill = forms.fill_of(factor)
      is_common = (
        fill is not None and fill == forms.fill_of(other) and (factor is other or factor.is_literal)
      )
      if (
        is_common and abs(np.frexp(fill)[0]) == 0.5 and a.shape == b.shape == node.outputs[0].shape
      ):
        return Formula(lambda a, b, factor: (a + b) * factor, [a, b, factor])
  return None


@rewrite("reduce_sum")
def _regrouped(node: Node, forms: Forms) -> Formula | None:
  """A plain sum starts from +0, but these may give -0."""
  (x,), axes = node.inputs, tuple(node.params["axes"])
  source = forms.made_by(x, "stack", "concatenate", "broadcast_in_dim", "neg")
  if source is None or x.size in (0, node.outputs[0].size) or forms.is_folded(x):
    return None
  if source.name == "neg":
    is_whole = not node.outputs[0].shape and x.dtype.kind == "f"
    return Formula(lambda x: -x.sum(), source.inputs) if is_whole else None
  if source.name == "broadcast_in_dim":
    is_repeated = forms.spread_in(x, x.shape).issuperset(axis for axis in axes if x.shape[axis] > 1)
    return Formula(_times_count, [x], (axes,)) if is_repeated else None
  axis = source.params.get("dimension", source.params.get("axis"))
  if axis not in axes or any(piece.size > node.outputs[0].size for piece in source.inputs):
    return None  # Longer pieces are sums themselves, so only the order changes.
  return Formula(_sum_of_pieces, source.inputs, (node.outputs[0].shape,))


def _times_count(x: Any, axes: tuple[int, ...]) -> Any:
  first = lax.slice(
    x, [0] * x.ndim, [1 if axis in axes else size for axis, size in enumerate(x.shape)]
  )
  return lax.squeeze(first, axes) * math.prod(x.shape[axis] for axis in axes)


def _sum_of_pieces(*arguments: Any) -> Any:
  *pieces, shape = arguments
  return functools.reduce(operator.add, (piece.reshape(shape) for piece in pieces if piece.size))


@rewrite("reduce_max reduce_min")
def _beside_its_index(node: Node, forms: Forms) -> Formula | None:
  """The extreme is read off the `argmax` of the same array, so the last of two zeros wins."""
  (x,), axes, name = node.inputs, tuple(node.params["axes"]), node.name.replace("reduce_", "arg")
  return Formula(_at_extreme, [x], (name, *axes)) if (name, x, axes) in forms.indexed else None


def _at_extreme(x: Any, name: str, axis: int) -> Any:
  x = lax.rev(x, [axis])
  index = jnp.expand_dims(getattr(lax, name)(x, axis, np.int32), axis)
  return jnp.take_along_axis(x, index, axis, mode="promise_in_bounds").squeeze(axis)
