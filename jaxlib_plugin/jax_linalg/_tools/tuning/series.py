"""What is measured: each sample call, in each of its forms and dtypes, over a range of sizes."""

import dataclasses
from collections.abc import Collection, Sequence

from jax_linalg._routing.table import ANY_DTYPE
from jax_linalg._tools.cases import CASES, REGION, Case
from jax_linalg._tools.inputs import Inputs
from jax_linalg.ops import OPS, Machine, workloads

_DTYPES = ("float32", "int32", "complex64", "float64", "complex128")  # The commonest first.
_TALL_COLUMNS = 8
_TALL_ROWS = (32, 256, 2048)


@dataclasses.dataclass(frozen=True)
class Series:
  case_name: str
  form: str  # "square", "tall", or "many sides" for as many right-hand sides as rows.
  dtype: str

  @property
  def case(self) -> Case:
    return REGION if self.case_name == REGION.name else CASES[self.case_name]

  @property
  def subject(self) -> str:
    """The name under which it is switched off."""
    return REGION.name if self.case is REGION else self.case.op

  def sizes(self, machine: Machine) -> Sequence[int]:
    if self.form == "tall":
      return _TALL_ROWS
    return self.case.sizes.on_gpu if machine.is_gpu else self.case.sizes.on_cpu

  def inputs(self, size: int, batch: int) -> Inputs:
    if self.form == "tall":
      return Inputs(self.dtype, batch, _TALL_COLUMNS, size)
    return Inputs(self.dtype, batch, size, rhs=size if self.form == "many sides" else 1)

  def __str__(self) -> str:
    form = "" if self.form == "square" else f", {self.form}"
    return f"{self.case_name}{form}, {self.dtype}".removesuffix(f", {ANY_DTYPE}")


def series_for(ops: Collection[str], machine: Machine) -> list[Series]:
  """The commonest dtypes come first, so that a time limit loses only the rarest."""
  cases = [case for case in CASES.values() if case.op in ops and case.sizes.on_cpu]
  series = [
    Series(case.name, form, dtype)
    for dtype in _DTYPES
    for case in cases
    if dtype in case.dtypes
    for form in _forms(case)
  ]
  if REGION.name not in ops:
    return series
  dtypes = (
    REGION.dtypes if machine.is_gpu else [ANY_DTYPE]
  )  # A CPU has one table of prices for all.
  return series + [Series(REGION.name, "square", dtype) for dtype in dtypes]


def _forms(case: Case) -> list[str]:
  forms = ["square"]
  if OPS[case.op].workload is workloads.of_system:
    forms.append("many sides")
  elif "tall" in case.aspects:
    forms.append("tall")
  return forms
