"""A quick look at a program, so that one without work for regions pays next to nothing."""

import dataclasses
import math
from typing import Any

from jax_linalg import _jax
from jax_linalg._jax.reading import equations_in
from jax_linalg._plugin import switches
from jax_linalg._regions.analysis.work import STEPS_OF_A_WHILE
from jax_linalg._regions.rules import RULES, Kind

# Work counts the entries of arrays, which XLA goes through at about one in a nanosecond.
_LEAST_WORK = 1000
_LEAST_SHARE = 0.02  # Of the whole program's work.
_LONG_WORK = 2e6
_WORK_OF_ANY_STEP = 20
_WORK_OF_A_HEAVY_ENTRY = 20
_MULTIPLY_ADDS_FOR_AN_ENTRY = 50

_LONGEST_SHORT_AXIS, _LONGEST_AXIS_OF_AN_EXAMPLE = 48, 256
_LARGEST_SMALL_ARRAY = 4096
_MOST_OPERATIONS_INLINE = 1000  # See `_jax/dispatching.py`.


@dataclasses.dataclass
class FirstLook:
  """Attributes:
  operations: roughly what XLA would count, which is each loop's body once.
  """

  work_for_regions: float = 0
  other_work: float = 0
  operations: float = 0
  has_while: bool = False
  is_forced: bool = False

  @property
  def may_gain(self) -> bool:
    return self.work_for_regions >= max(_LEAST_WORK, _LEAST_SHARE * self.other_work)

  @property
  def needs_a_thread(self) -> bool:
    """Whether it may run long, and stock JAX would not run it on the caller's thread."""
    is_long = self.has_while or self.work_for_regions + self.other_work >= _LONG_WORK
    return is_long and self.operations >= _MOST_OPERATIONS_INLINE / 2


def first_look(jaxpr: Any) -> FirstLook:
  look = FirstLook()
  is_off: dict[int, bool] = {}  # By the context of an equation, which most of them share.
  for equation, passes in equations_in(jaxpr, STEPS_OF_A_WHILE):
    if (context := id(equation.ctx)) not in is_off:
      marks = _jax.marks_of(equation)
      is_off[context] = bool(switches.reason_off("region", marks))
      look.is_forced |= switches.is_forced("region", marks)
    shapes = [getattr(atom.aval, "shape", ()) for atom in (*equation.invars, *equation.outvars)]
    if equation.primitive.name == "while":
      look.has_while = True
    elif all(map(_jax.is_constant_shape, shapes)):
      suits_regions, work = _work_of(equation.primitive.name, shapes, is_repeated=passes > 1)
      look.operations += work if _is_counted_by_xla(equation.primitive.name) else 0
      if suits_regions and not is_off[context]:
        look.work_for_regions += passes * (work + _WORK_OF_ANY_STEP)
      else:
        look.other_work += passes * (work + _WORK_OF_ANY_STEP)
  return look


def _is_counted_by_xla(name: str) -> bool:
  """XLA counts no operations for moving entries."""
  return name not in RULES or RULES[name].kind not in (Kind.VIEWS, Kind.REARRANGES)


def _work_of(name: str, shapes: list[tuple[int, ...]], is_repeated: bool) -> tuple[bool, float]:
  """Whether an equation is of the kind that regions speed up, and roughly how much work it is."""
  largest = max(shapes, key=math.prod, default=())
  entries = math.prod(largest)
  if name in ("dot_general", "conv_general_dilated"):
    multiply_adds = math.sqrt(math.prod(map(math.prod, shapes)))  # Exact for two matrices.
    shortest_side = min((size for shape in shapes for size in shape[-2:]), default=1)
    if name == "dot_general" and shortest_side <= _LONGEST_SHORT_AXIS:
      return True, entries * shortest_side
    return False, entries + multiply_adds / _MULTIPLY_ADDS_FOR_AN_ENTRY
  if name not in RULES:  # Such as a factorisation, or a random draw.
    return True, _WORK_OF_A_HEAVY_ENTRY * entries
  has_short_axis = any(1 < size <= _LONGEST_SHORT_AXIS for size in largest)
  if entries <= _LARGEST_SMALL_ARRAY or has_short_axis or is_repeated:
    return True, entries
  is_per_example = any(1 < size <= _LONGEST_AXIS_OF_AN_EXAMPLE for size in largest)
  if is_per_example and RULES[name].in_xla == "library":  # XLA takes one entry at a time for it.
    return True, _WORK_OF_A_HEAVY_ENTRY * entries
  return False, entries
