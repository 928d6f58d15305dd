"""Roughly how much arithmetic a node is, for one example."""

import math

from jax_linalg._jax.graphs import LOOPS, Node
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.ir.symbols import part_count
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.rules.indexing import updates_of, writes_in_place
from jax_linalg._regions.rules.products import product_sizes

STEPS_OF_A_WHILE = 16  # A guess, since nothing tells.


def passes_of(node: Node) -> int:
  """How often a node runs its bodies."""
  length = (
    node.params.get("length", node.likely_steps or STEPS_OF_A_WHILE) if node.name in LOOPS else 1
  )
  return length if isinstance(length, int) else 1


def entries_touched(node: Node, batch: Batch) -> int:
  """Those of its largest array. For a gather or a scatter, only those that it picks."""
  if writes_in_place(node):
    return batch.size_of(updates_of(node))
  picks = batch.axes.rules[node].kind in (Kind.INDEXES, Kind.VIEWS)
  return max(map(batch.size_of, node.outputs if picks else node.values))


def operations_of(node: Node, batch: Batch) -> float:
  """For a node with bodies, those of all its passes. A node without a rule counts as nothing."""
  axes = batch.axes
  if node.bodies:
    return passes_of(node) * sum(
      operations_of(x, batch) for body in node.bodies for x in body.nodes
    )
  rule = axes.rules.get(node)
  if rule is None or axes.constants.gives_constants(node):
    return 0
  if rule.free_if_constant and all(x in axes.constants for x in node.inputs[rule.free_if_constant]):
    return 0
  parts = part_count(node.outputs[0].dtype)
  if rule.kind is Kind.MULTIPLIES:
    sizes = product_sizes(node.params["dimension_numbers"], *map(batch.shape_of, node.inputs))
    return math.prod(sizes) * parts**2
  if kernel := axes.admission.kernels.get(node):
    matrices = math.prod(batch.shape_of(node.inputs[0])[: len(kernel.problem.batch_shape)])
    return matrices * kernel.call_for(batch.shape_of(node.inputs[-1])).work
  return entries_touched(node, batch) * rule.operations * parts
