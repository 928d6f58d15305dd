"""The primitives that a region may hold. Each has its meaning in one of these modules."""

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.rules import (  # noqa: F401 (importing them fills the table)
  control,
  elementwise,
  indexing,
  kernels,
  products,
  random,
  reductions,
  shapes,
)
from jax_linalg._regions.rules.rule import RULES, Kind, Rule

__all__ = ["RULES", "Kind", "Rule", "rule_for"]


def rule_for(node: Node) -> Rule | None:
  return RULES.get(node.name) or kernels.rule_for(node)
