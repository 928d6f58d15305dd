"""Measures the speed-ups of everyday calls on the spot."""

import jax

from jax_linalg._plugin import platforms
from jax_linalg._tools import program, timing
from jax_linalg._tools.cases import CASES, REGION, Case
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable, figure

_BATCHES = {3: 30_000, 8: 4_000, 16: 1_000}  # By order; about 1 MB each.
_FFT_DTYPES = {"fft": "complex64", "rfft": "float32"}
_FFT_BATCHES = {16: 8_000, 100: 1_300, 1024: 128}
_FILTER_BATCHES = {3: 2_000, 8: 500}
_SECONDS_PER_ROW = 0.2
_MATRICES_JUDGED = 1_000


def run() -> int:
  kernels = ", ".join(platform.instruction_set for platform in platforms.loaded.values())
  print(f"Stock JAX {jax.__version__} against jax-linalg ({kernels}) on {jax.devices()[0]}.")
  print("Times are per matrix, signal or filter, in single precision.")
  print("Errors are the largest relative ones, judged by NumPy.\n")
  table = LiveTable(
    ("call", "<19"),
    ("batch", ">15"),
    ("stock ns", ">8"),
    ("plugin ns", ">9"),
    ("speed-up", ">8"),
    ("stock error", ">11"),
    ("plugin error", ">12"),
    ("", ""),
  )
  for case in CASES.values():
    if case.everyday:
      for n, batch in _BATCHES.items():
        table.row(*_measure(case, Inputs("float32", batch, n)))
  for name, dtype in _FFT_DTYPES.items():
    for n, batch in _FFT_BATCHES.items():
      table.row(*_measure(CASES[name], Inputs(dtype, batch, n)))
  for n, batch in _FILTER_BATCHES.items():
    _, *cells = _measure(REGION, Inputs("float32", batch, n))
    table.row(f"Kalman, {program.STEPS} steps", *cells)
  return 0


def _measure(case: Case, inputs: Inputs) -> list[str]:
  operands = case.operands(inputs)
  contenders = timing.stock_and_plugin(case.call, operands)
  errors = [case.error(operands, call(), _MATRICES_JUDGED) for call in contenders.values()]
  stock, plugin = timing.race(contenders, _SECONDS_PER_ROW).values()
  reason = case.reason_for_stock(operands)
  return [
    f"jnp.{'fft' if case.op == 'fft' else 'linalg'}.{case.name}",
    f"{inputs.batch:,} of {'x'.join(map(str, operands[0].shape[1:]))}",
    *(figure(seconds / inputs.batch * 1e9) for seconds in (stock, plugin)),
    f"{stock / plugin:.1f}x",
    *(f"{error:.1e}" for error in errors),
    f"(stock JAX: {reason})" if reason else "",
  ]
