"""Checks each op in each dtype against NumPy, on each device."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jax_linalg._plugin import platforms
from jax_linalg._tools.cases import CASES, REGION, Case, tolerance
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable

_BATCH = 67  # Several full packs, and one that is partly filled.
_SHAPES = {"square": (7, 7), "tall": (9, 4), "wide": (3, 10)}


def run(names: Sequence[str]) -> int:
  """Checks the named cases, or all. Returns the exit status."""
  # Not at the top: it needs JAX's internals, and `info` must run even if those have moved.
  from jax_linalg._routing import equations

  cases = [CASES[name] for name in names or CASES if name in CASES]
  if lacking := [case.name for case in cases if case.op in equations.ops_that_jax_lacks()]:
    print(f"Not checked: {', '.join(lacking)} needs a newer JAX than {jax.__version__}.\n")
    cases = [case for case in cases if case.name not in lacking]
    if not cases:
      return 1
  passed = []
  for device in _devices():
    print(f"{device}: the largest relative error in {_BATCH} random matrices of each shape\n")
    table = LiveTable(
      ("call", "<24"), ("dtype", "<10"), ("error", ">7"), ("result", "<6"), ("served by", "")
    )
    has_regions = platforms.can_form_regions()
    for case in [*cases, REGION] if has_regions and (not names or "region" in names) else cases:
      for dtype in case.dtypes:
        error, ok, served_by = _check(case, dtype, device)
        table.row(case.name, dtype, f"{error:.1e}", "ok" if ok else "WRONG", served_by)
        passed.append(ok)
    print()
  if not passed:
    print("JAX has no device on a platform for which kernels are installed.")
    return 1
  print(f"{sum(passed)} of {len(passed)} checks passed.")
  return 0 if all(passed) else 1


def _devices() -> Iterator[Any]:
  for platform in platforms.loaded:
    with contextlib.suppress(RuntimeError):  # JAX has no such backend here.
      yield from jax.local_devices(backend=platform)


def _check(case: Case, dtype: str, device: Any) -> tuple[float, bool, str]:
  """The largest error over the case's shapes, whether it is acceptable, and what served them."""
  errors, ok, served_by = [], True, "kernel"
  for m, n in map(_SHAPES.__getitem__, case.aspects):
    inputs = Inputs(dtype, _BATCH, n, m, rhs=2)
    operands = jax.device_put(case.operands(inputs), device)
    try:
      if reason := case.reason_for_stock(operands):
        served_by = f"stock JAX: {reason}"
      if case is REGION and not case.forms_a_region(operands):
        served_by = "separate kernels"
      with jax.default_matmul_precision("highest"):  # By default, a GPU's products drop digits.
        results = jax.jit(case.call)(*operands)
      errors.append(case.error(operands, results))
    except Exception as failure:  # The other ops still deserve a verdict.
      return np.nan, False, f"nothing: {type(failure).__name__}: {failure}"
    ok &= errors[-1] <= tolerance(inputs)
  return np.max(errors), ok, served_by
