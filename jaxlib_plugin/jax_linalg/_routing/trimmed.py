"""A primitive that stands for an op of which only some outputs are read.

`_lowering.trimming` puts it into programs. It is transformed as the full op is.
"""

import dataclasses
from typing import Any

from jax_linalg import _jax
from jax_linalg._jax import Primitive
from jax_linalg.ops import Op


@dataclasses.dataclass(frozen=True)
class Trimmed:
  """A call of `primitive` of which only the outputs at `kept` are wanted."""

  op: Op
  primitive: Primitive
  params: tuple[tuple[str, Any], ...]
  kept: tuple[int, ...]
  cleared_flags: tuple[str, ...]

  def expand(self, *operands: Any) -> list[Any]:
    results = self.primitive.bind(*operands, **dict(self.params))
    return [results[i] for i in self.kept]

  def __repr__(self) -> str:
    return f"{self.op.name}{list(self.kept)}"


def _abstract_eval(*operands: Any, trimmed: Trimmed) -> list[Any]:
  results, _ = trimmed.primitive.abstract_eval(*operands, **dict(trimmed.params))
  return [results[i] for i in trimmed.kept]


trimmed_p = _jax.define_primitive(
  "jax_linalg_trimmed", _abstract_eval, lambda *operands, trimmed: trimmed.expand(*operands)
)
