"""A recurrence's step as lines of Python with one operation each, for Numba and to count flops."""

import dataclasses

from benchmarks.peer_formulas import Arithmetic
from benchmarks.peer_problems import Recurrence


class Listing:
  """The lines read `state0`, `constant0`, `input0` and so on, and call `real`, `sqrt` and `log`.

  Attributes:
    next_state: the name of each entry.
    flops: a multiply-add and a reciprocal root count as two, a change of sign as none, and all
      else as one.
  """

  def __init__(self, recurrence: Recurrence):
    self._names: dict[str, str] = {}
    self.flops = 0
    ops = Arithmetic(
      fma=lambda a, b, c: self.add_line("{} * {} + {}", a, b, c, flops=2),
      rsqrt=lambda x: self.add_line("real(1) / sqrt({})", x, flops=2),
      log=lambda x: self.add_line("log({})", x),
    )
    arrays = {
      "state": recurrence.start,
      "constant": recurrence.constants,
      "input": recurrence.inputs,
    }
    operands = (
      [_Variable(f"{kind}{i}", self) for i in range(array.shape[-1])]
      for kind, array in arrays.items()
    )
    self.next_state = [variable.name for variable in recurrence.step(ops, *operands)]

  @property
  def lines(self) -> list[str]:
    return [f"{name} = {expression}" for expression, name in self._names.items()]

  def add_line(self, template: str, *operands: "_Operand", flops: int = 1) -> "_Variable":
    """Unless an earlier line has the same value."""
    expression = template.format(
      *(x.name if isinstance(x, _Variable) else f"real({x!r})" for x in operands)
    )
    if expression not in self._names:
      self._names[expression] = f"value{len(self._names)}"
      self.flops += flops
    return _Variable(self._names[expression], self)


@dataclasses.dataclass(frozen=True)
class _Variable:
  name: str
  listing: Listing

  def __add__(self, other: "_Operand") -> "_Variable":
    return self.listing.add_line("{} + {}", self, other)

  def __sub__(self, other: "_Operand") -> "_Variable":
    return self.listing.add_line("{} - {}", self, other)

  def __mul__(self, other: "_Operand") -> "_Variable":
    return self.listing.add_line("{} * {}", self, other)

  def __truediv__(self, other: "_Operand") -> "_Variable":
    return self.listing.add_line("{} / {}", self, other)

  def __neg__(self) -> "_Variable":
    return self.listing.add_line("-{}", self, flops=0)

  __radd__ = __add__
  __rmul__ = __mul__


_Operand = _Variable | float
