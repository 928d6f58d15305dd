"""What the translation of loops and branches may ask of the translator."""

from collections.abc import Sequence
from typing import Protocol

from jax_linalg._jax.graphs import Graph, Value
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.ir.symbols import Symbols
from jax_linalg._regions.ir.views import Operand, View
from jax_linalg._regions.rules.rule import Translation
from jax_linalg._regions.translation.scopes import Owned, Scope


class Translating(Translation, Protocol):
  """`translator.Translator` explains these."""

  batch: Batch
  interleaves: bool
  scope: Scope
  active: Symbols | None

  def read(self, value: Value) -> Operand: ...

  def run(
    self, graph: Graph, operands: Sequence[Operand], owned: Owned | None = None
  ) -> list[Operand]: ...

  def home_of(self, value: Value) -> View | None: ...

  def set_sinks(self, sinks: dict[Value, list[View]]) -> None: ...

  def may_overwrite(self, operand: Value, view: View) -> bool: ...

  def take_over(self, operand: Value, x: Operand, result: Value) -> tuple[View, Symbols | None]: ...
