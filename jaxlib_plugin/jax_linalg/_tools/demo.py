"""Measures the speed-ups of whole programs and of single calls on the spot."""

import jax

import jax_linalg
from jax_linalg._explain.comparison import duration
from jax_linalg._explain.wording import clause_for
from jax_linalg._plugin import platforms
from jax_linalg._tools import timing
from jax_linalg._tools.cases import CASES, Case
from jax_linalg._tools.demo_programs import PROGRAMS
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable, figure

_BATCHES = {3: 30_000, 8: 4_000, 16: 1_000}  # By order; about 1 MB each.
_FFT_DTYPES = {"fft": "complex64", "rfft": "float32"}
_FFT_BATCHES = {16: 8_000, 100: 1_300, 1024: 128}
_SECONDS_PER_ROW = 0.2
_MATRICES_JUDGED = 1_000


def run() -> int:
  kernels = ", ".join(platform.instruction_set for platform in platforms.loaded.values())
  print(f"Stock JAX {jax.__version__} against jax-linalg ({kernels}) on {jax.devices()[0]}.")
  _show_programs()
  _show_calls()
  print("\nTo measure a program of your own, print `jax_linalg.compare(f, *args)`.")
  return 0


def _show_programs() -> None:
  print("\nWhole programs gain most when they work on many small arrays, and little on large ones.")
  print("The difference is the largest relative one between the two results.\n")
  table = LiveTable(
    ("program", "<30"),
    ("stock", ">8"),
    ("plugin", ">8"),
    ("speed-up", ">8"),
    ("difference", ">10"),
    ("", ""),
  )
  for name, make in PROGRAMS.items():
    f, args = make()
    result = jax_linalg.compare(f, *args)
    remark = "(only noise)" if result.uses_plugin else "(noise: stock JAX runs all of it)"
    table.row(
      name,
      duration(result.stock_time),
      duration(result.plugin_time),
      f"{result.speedup:.1f}x",
      f"{result.difference.relative:.1e}",
      remark if result.is_noise else "",
    )


def _show_calls() -> None:
  print("\nSingle calls on large batches are the best case: a program does other work too.")
  print("Times are per matrix or signal, in single precision.")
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
    f"({clause_for(reason)})" if reason else "",
  ]
