"""Whether a node could be in a region at all, whatever its batch, and by which rule."""

from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._plugin import switches
from jax_linalg._regions.analysis.constants import Constants
from jax_linalg._regions.rules import RULES, Kind, Rule
from jax_linalg._regions.rules.kernels import KernelUse
from jax_linalg._regions.targets import Target
from jax_linalg._routing import equations

# XLA fuses a subnormal constant with the steps that follow, and then may not flush it as it would
# any other number. So this many of those steps are left to it.
_STEPS_AFTER_A_SUBNORMAL = 3

# A GPU's interpreter lacks these ops, but its generated kernels hold them up to this order.
_ONLY_GENERATED, _LARGEST_GENERATED_SPECTRUM = ("eigh", "svd"), 4


class Refused(Exception):
  """No region can hold a node. The message says why."""


class Admission:
  """Show it each node before those that read its results."""

  def __init__(self, target: Target, constants: Constants) -> None:
    self.kernels: dict[Node, KernelUse] = {}
    self._target = target
    self._has_measured_machine_code = target.has_measured_machine_code()
    self._constants = constants
    self._after_subnormal: dict[Value, int] = {}  # How many more steps are left to XLA.
    self._switches: dict[tuple[int, str], tuple[Any, str | None, bool]] = {}

  def rule_for(self, node: Node) -> Rule:
    """Raises `Refused`. Bodies are not looked at."""
    if node.has_effects:
      raise Refused("it has an effect")
    if reason := self._switch(node, "region")[0]:
      raise Refused(f"regions are {reason}")
    if node.is_placed or not all(name.startswith("jax_linalg") for name in node.marks):
      raise Refused("it has attributes for XLA")
    rule = RULES.get(node.name) or self._rule_of_kernel(node)
    if op := equations.op_of(node.primitive):
      self._check_switches(node, op.name)
    if reason := rule.reason_against(node):
      raise Refused(reason)
    self._check_subnormals(node, rule)
    return rule

  def is_forced(self, node: Node) -> bool:
    """Whether the user asks for a region here, whatever its speed."""
    return self._switch(node, "region")[1]

  def may_generate(self, node: Node) -> bool:
    """Whether a region that holds the node may be machine code."""
    if self._target.processor is None or self._switch(node, "machine_code")[0]:
      return False
    return self._has_measured_machine_code or self.is_forced(node)

  def _switch(self, node: Node, name: str) -> tuple[str | None, bool]:
    """Why an op or feature is off for the node, and whether it is forced. Cached by marks."""
    if (key := (id(node.marks), name)) not in self._switches:
      marks = node.marks  # Keeping them keeps their id from being used again.
      self._switches[key] = marks, switches.reason_off(name, marks), switches.is_forced(name, marks)
    return self._switches[key][1:]

  def _check_switches(self, node: Node, op: str) -> None:
    reason, is_forced = self._switch(node, op)
    if reason:
      raise Refused(f"{op} is {reason}")
    if is_forced and not self.is_forced(node):
      raise Refused("its own kernel is forced")

  def _rule_of_kernel(self, node: Node) -> Rule:
    operands, results = ([value.aval for value in side] for side in (node.inputs, node.outputs))
    description = equations.describe(
      node.primitive, node.params, operands, results, node.marks, self._target.platform
    )
    if description is None:
      raise Refused("regions do not support it")
    self._check_switches(node, description.op.name)
    if not self._has_kernel(node, description.op.name):
      raise Refused("regions do not support it on a GPU")
    if description.problem is None:
      raise Refused(description.why_no_problem)
    self.kernels[node] = KernelUse(description)
    return self.kernels[node].rule()

  def _has_kernel(self, node: Node, op: str) -> bool:
    if self._target.kernels is None or op in self._target.kernels:
      return True
    is_tiny = all(size <= _LARGEST_GENERATED_SPECTRUM for size in node.inputs[0].shape[-2:])
    return op in _ONLY_GENERATED and is_tiny and self.may_generate(node)

  def _check_subnormals(self, node: Node, rule: Rule) -> None:
    if rule.kind not in (Kind.VIEWS, Kind.COMPUTES):
      return
    steps = 0
    for value in node.inputs:
      if value.is_constant and value.dtype.kind == "f" and (fill := self._constants.fill_of(value)):
        is_subnormal = (
          abs(fill)
          < np.finfo(
            node.outputs[0].dtype if node.outputs[0].dtype.kind == "f" else value.dtype
          ).tiny
        )
        steps = max(steps, (_STEPS_AFTER_A_SUBNORMAL + 1) * is_subnormal)
      elif self._after_subnormal:
        steps = max(steps, self._after_subnormal.get(value, 0))
    if steps:
      is_a_step = rule.kind is Kind.COMPUTES and not self._constants.gives_constants(node)
      self._after_subnormal.update(dict.fromkeys(node.outputs, steps - is_a_step))
      raise Refused("it follows a subnormal constant, which XLA treats in its own way")
