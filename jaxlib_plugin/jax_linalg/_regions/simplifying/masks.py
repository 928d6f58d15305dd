"""Recognises a product with converted truth values, which XLA makes a select."""

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.simplifying.forms import Forms

_MOVED_PAST = ("transpose", "reshape", "squeeze", "broadcast_in_dim")


def truth_behind(value: Value, forms: Forms) -> Value | None:
  """The truth values that were converted straight to this array, unless they are constants."""
  convert = forms.made_by(value, "convert_element_type")
  is_truth = convert and convert.inputs[0].dtype.kind == "b" and not forms.is_folded(value)
  return convert.inputs[0] if convert and is_truth else None


def is_mask(value: Value, forms: Forms) -> bool:
  return bool(truth_behind(value, forms)) or forms.origin(value) in forms.masks


def masks(mask: Value, x: Value, shape: tuple[int, ...], forms: Forms) -> bool:
  """Whether XLA sees the mask beside `x`, in a product of this shape.

  It moves a broadcast, a reshape or a transposition of the mask out of the way only if `x` has the
  same one or is a scalar. So `column_mask * matrix` stays a product.
  """
  is_scalar, spread = forms.is_scalar(x), forms.spread_in(mask, shape)
  if spread and not is_scalar and spread != forms.spread_in(x, shape):
    return False
  while not is_mask(mask, forms):
    if not (move := forms.made_by(mask, *_MOVED_PAST)):
      return False
    if not is_scalar and not (spread and move.name == "broadcast_in_dim"):
      if not (other := forms.made_by(x, move.name)) or not _moves_alike(move, other):
        return False
      x = other.inputs[0]
    mask = move.inputs[0]
  return True


def _moves_alike(one: Node, other: Node) -> bool:
  return one.inputs[0].shape == other.inputs[0].shape and one.params == other.params
