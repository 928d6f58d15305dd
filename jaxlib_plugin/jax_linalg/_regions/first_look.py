"""A quick look at a program, so that one without work for regions pays next to nothing."""

import math
from typing import Any

from jax_linalg import _jax
from jax_linalg._jax.programs import Lowering
from jax_linalg._jax.reading import equations_in
from jax_linalg._plugin import switches
from jax_linalg._regions.analysis.work import STEPS_OF_A_WHILE
from jax_linalg._regions.rules import RULES
from jax_linalg._regions.targets import target_of

# These count the entries of arrays, which XLA goes through at about one in a nanosecond.
_LEAST_WORK = 1000
_WORK_OF_ANY_STEP = 20
_MULTIPLY_ADDS_FOR_AN_ENTRY = 50
_LEAST_SHARE = 0.02  # Of the whole program's work.

_LONGEST_SHORT_AXIS = 48
_LARGEST_SMALL_ARRAY = 4096


def is_worth_reading(lowering: Lowering) -> bool:
  for_regions = for_xla = 0.0
  switch_for: dict[Any, tuple[bool, bool]] = {}  # Most equations have the same context.
  for equation, passes in equations_in(lowering.jaxpr, STEPS_OF_A_WHILE):
    if (context := id(equation.ctx)) not in switch_for:
      marks = _jax.marks_of(equation)
      switch_for[context] = bool(switches.reason_off("region", marks)), switches.is_forced("region", marks)
    is_off, is_forced = switch_for[context]
    if is_forced:
      return target_of(lowering.platform).can_run()
    suits_regions, work = _work_of(equation, is_repeated=passes > 1)
    if suits_regions and not is_off:
      for_regions += passes * work
    else:
      for_xla += passes * work
  if for_regions < max(_LEAST_WORK, _LEAST_SHARE * for_xla):
    return False
  target = target_of(lowering.platform)
  return target.is_measured() and target.can_run()


def _work_of(equation: _jax.Equation, is_repeated: bool) -> tuple[bool, float]:
  """Whether an equation is of the kind that regions speed up, and roughly how much work it is."""
  shapes = [getattr(atom.aval, "shape", ()) for atom in (*equation.invars, *equation.outvars)]
  if not all(map(_jax.is_constant_shape, shapes)):
    return False, 0
  name, largest = equation.primitive.name, max(shapes, key=math.prod, default=())
  entries = math.prod(largest)
  if name in ("dot_general", "conv_general_dilated"):
    multiply_adds = math.sqrt(math.prod(map(math.prod, shapes)))  # Exact for two matrices.
    if min((size for shape in shapes for size in shape[-2:]), default=1) > _LONGEST_SHORT_AXIS or name != "dot_general":
      return False, entries + multiply_adds / _MULTIPLY_ADDS_FOR_AN_ENTRY
  if name.startswith("random_") or (name not in RULES and name != "dot_general"):  # Such as a factorisation.
    return True, _WORK_OF_ANY_STEP * (entries + _WORK_OF_ANY_STEP)
  has_short_axis = any(1 < size <= _LONGEST_SHORT_AXIS for size in largest)
  return has_short_axis or is_repeated or entries <= _LARGEST_SMALL_ARRAY, entries + _WORK_OF_ANY_STEP
