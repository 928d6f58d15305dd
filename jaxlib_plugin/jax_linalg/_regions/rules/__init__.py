"""The primitives that a region may hold. Each has its meaning in one of these modules."""

from jax_linalg._regions.rules import (  # noqa: F401 (importing them fills the table)
  bits,
  control,
  elementwise,
  indexing,
  kernels,
  products,
  random,
  reductions,
  shapes,
  sorting,
)
from jax_linalg._regions.rules.rule import RULES, Kind, Labels, Rule, Use

__all__ = ["RULES", "Kind", "Labels", "Rule", "Use"]
