"""Compares jax-linalg with stock JAX, PyTorch and a copy, with the default device full.

The kernels are timed even where the routes would choose stock JAX.
"""

import argparse
import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jax_linalg
from benchmarks import grid
from benchmarks.forcing import forced
from benchmarks.grid import Benchmark
from benchmarks.queues import Queue, race
from benchmarks.speed import Row
from benchmarks.summary import mean_speed_up
from jax_linalg._tools.cases import CASES, tolerance
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable, figure
from jax_linalg.ops import OPS

_ORDERS = (2, 3, 4, 8, 16, 32)
_LENGTHS = (8, 16, 30, 32, 64, 100, 128)
_FFTS = ("fft", "rfft", "irfft", "fft2")

# For an H100: the geometric mean over stock JAX, which has no `schur` or `hessenberg` there.
_TARGETS = {"svd": 5, "eig": 100, "schur": None, "hessenberg": None}
_TARGETS |= dict.fromkeys(_FFTS, 1)
_DEFAULT_TARGET = 3
_COPY_TARGET, _COPY_BOUND_OPS, _COPY_BOUND_ORDER = 0.5, ("cholesky", "lu"), 8

_DISTINCT_MATRICES = 1009  # Drawing the whole batch would take longer than measuring it.
_MATRICES_VERIFIED = 40
_LONG_CALL_SECONDS = 0.005
_CONTENDERS = ("stock", "PyTorch", "plugin", "copy")

_TORCH_CALLS: dict[str, Callable[..., Any]] = {
  "cholesky": lambda torch, a: torch.linalg.cholesky_ex(a),
  "lu": lambda torch, a: torch.linalg.lu_factor_ex(a),
  "qr": lambda torch, a: torch.linalg.qr(a),
  "geqrf": lambda torch, a: torch.geqrf(a),
  "triangular_solve": lambda torch, a, b: torch.linalg.solve_triangular(a, b, upper=False),
  "solve": lambda torch, a, b: torch.linalg.solve_ex(a, b),
  "eigh": lambda torch, a: torch.linalg.eigh(a),
  "eigvalsh": lambda torch, a: torch.linalg.eigvalsh(a),
  "svd": lambda torch, a: torch.linalg.svd(a, full_matrices=False),
  "eig": lambda torch, a: torch.linalg.eig(a),
  "fft": lambda torch, x: torch.fft.fft(x),
  "rfft": lambda torch, x: torch.fft.rfft(x),
  "irfft": lambda torch, x: torch.fft.irfft(x),
  "fft2": lambda torch, x: torch.fft.fft2(x),
}

Operands = Sequence[np.ndarray]


@functools.cache
def _torch() -> Any:
  """PyTorch, if it is installed and can use the same kind of device."""
  torch = importlib.util.find_spec("torch") and importlib.import_module("torch")
  return torch if torch and (jax.default_backend() == "cpu" or torch.cuda.is_available()) else None


def _in_torch(call: Callable[..., Any], operands: Operands) -> Queue:
  torch, on_gpu = _torch(), jax.default_backend() != "cpu"
  tensors = [torch.as_tensor(x, device="cuda" if on_gpu else "cpu") for x in operands]
  return Queue(lambda: call(torch, *tensors), lambda _: on_gpu and torch.cuda.synchronize())


def _in_stock(call: Callable[..., Any], operands: Operands) -> Queue:
  with jax_linalg.disabled():
    return Queue.of(call, operands)


def _in_kernels(call: Callable[..., Any], operands: Operands) -> Queue:
  with forced():
    return Queue.of(call, operands)


def _rival(prepare: Callable[[Operands], Queue], operands: Operands) -> tuple[Queue, int]:
  """A rival and its batch: the whole one, unless it is so slow that a part keeps it busy."""
  count, batch = 64, len(operands[0])
  while True:
    count = min(count, batch)
    queue = prepare([x[:count] for x in operands])
    if count == batch or queue.latency > _LONG_CALL_SECONDS:
      return queue, count
    count = int(count * 2 * _LONG_CALL_SECONDS / queue.latency)


def _measure(
  benchmark: Benchmark, dtype: str, n: int, args: argparse.Namespace, bandwidth: float
) -> Row:
  case = benchmark.case
  batch = max(1, args.elements // case.elements(n))
  inputs = Inputs(dtype, min(batch, _DISTINCT_MATRICES), n, rhs=n if benchmark.n_rhs else 1)
  operands = [np.resize(x, (batch, *x.shape[1:])) for x in case.operands(inputs)]
  contenders, counts = {"plugin": _in_kernels(case.call, operands)}, {"plugin": batch}

  results = contenders["plugin"]()
  last = jax.tree.map(lambda x: np.asarray(x[-_MATRICES_VERIFIED:]), (operands, results))
  if not (error := case.error(*last)) <= tolerance(inputs):
    sys.exit(f"The plugin is wrong for {case.name}, {dtype}, n = {n}: error {error:.1e}")

  rivals = {"stock": functools.partial(_in_stock, case.call)}
  if _torch() and case.name in _TORCH_CALLS:
    rivals["PyTorch"] = functools.partial(_in_torch, _TORCH_CALLS[case.name])
  for name, prepare in rivals.items():
    try:
      contenders[name], counts[name] = _rival(prepare, operands)
    except Exception as failure:  # It lacks the op here, or cannot take such a batch.
      print(f"({name} failed: {str(failure).partition(chr(10))[0][:80]})")

  times = {name: t / counts[name] for name, t in race(contenders, args.seconds).items()}
  times["copy"] = sum(x.nbytes for x in jax.tree.leaves([operands, results])) / batch / bandwidth
  nanoseconds = {name: time * 1e9 for name, time in times.items()}
  return Row(dtype, n, batch, nanoseconds, case.reason_for_stock(operands))


def _copy_bandwidth(elements: int, seconds: float) -> float:
  """The bytes per second that `x + 1` reads and writes."""
  x = np.ones(elements, np.float32)
  copy = Queue.of(lambda x: x + 1, [x])
  return 2 * x.nbytes / race({"copy": copy}, seconds)["copy"]


def _determinants(batch: int, seconds: float) -> None:
  """A batch of more than 2³¹ bytes, on which users have met wrong determinants."""
  a = np.broadcast_to(2 * np.eye(16, dtype=np.float32), (batch, 16, 16))
  print(f"\ndet of {batch:,} float32 16x16 matrices 2 I, which is 65536")
  # JAX takes the exponential of a sum of logarithms, which magnifies its rounding by that sum.
  rtol = np.log(65536) * 30 * np.finfo(np.float32).eps
  for name, prepare in ("plugin", Queue.of), ("stock", _in_stock):
    try:
      contender = prepare(jnp.linalg.det, [a])
      wrong = np.sum(~np.isclose(np.asarray(contender()), 65536, rtol=rtol))
    except Exception as failure:
      if name == "plugin":
        raise
      print(f"{name}: failed: {failure}")
      continue
    time = race({name: contender}, seconds)[name]
    print(f"{name}: {figure(time / batch * 1e9)} ns per matrix, {wrong:,} wrong", flush=True)
    if wrong and name == "plugin":
      sys.exit("The plugin is wrong.")


def _summarise(results: Sequence[tuple[Benchmark, list[Row]]], is_judged: bool) -> None:
  print(f"\nGeometric means. The targets are for Hopper{'' if is_judged else ', so not judged'}.")
  table = LiveTable(
    ("call", "<24"), ("against", "<14"), ("speed", ">9"), ("target", ">7"), ("", "")
  )

  def report(label: str, rows: list[Row], over: str, target: float | None, note: str = "") -> None:
    if rows := [row for row in rows if over in row.nanoseconds]:
      mean = mean_speed_up(rows, over)
      verdict = ("met" if mean >= target else "MISSED") if target and is_judged else ""
      table.row(label, over + note, f"{figure(mean)}x", f"{target:g}x" if target else "", verdict)

  for benchmark, rows in results:
    report(benchmark.label, rows, "stock", _TARGETS.get(benchmark.name, _DEFAULT_TARGET))
    report(benchmark.label, rows, "PyTorch", None)
    if benchmark.name in _COPY_BOUND_OPS:
      tiny = [row for row in rows if row.n <= _COPY_BOUND_ORDER]
      report(benchmark.label, tiny, "copy", _COPY_TARGET, f", n <= {_COPY_BOUND_ORDER}")


def _parse() -> argparse.Namespace:
  parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
  )
  add = parser.add_argument
  add("--ops", nargs="+", default=[], choices=CASES, metavar="OP", help="only these")
  add("--sizes", nargs="+", type=int, help=f"orders {_ORDERS}, or lengths {_LENGTHS}")
  add("--dtypes", nargs="+", choices=OPS["lu"].dtypes, help="if None, single precision")
  add("--elements", type=int, default=2**26, help="in the first operand of each call")
  add("--determinants", type=int, default=2_100_000, help="matrices in the test of det")
  add("--seconds", type=float, default=0.25, help="to time each row for")
  return parser.parse_args()


def main() -> None:
  args = _parse()
  jax.config.update("jax_enable_x64", True)
  kind, bandwidth = jax.devices()[0].device_kind, _copy_bandwidth(args.elements, args.seconds)
  torch = f"PyTorch {_torch().__version__}" if _torch() else "no PyTorch"
  print(f"{kind}, jax {jax.__version__}, {torch}; a copy moves {figure(bandwidth / 1e9)} GB/s")

  results = []
  for benchmark in grid.select(args.ops) + ([] if args.ops else grid.select(_FFTS)):
    print(f"\n{benchmark.label}: nanoseconds per matrix")
    columns = ((title, ">10") for title in ("batch", *_CONTENDERS))
    table = LiveTable(("dtype", "<10"), ("n", ">3"), *columns, ("", ""))
    is_fft, known, rows = benchmark.name in _FFTS, benchmark.case.dtypes, []
    wanted = args.dtypes or ["complex64" if is_fft and "complex64" in known else "float32"]
    for dtype in [dtype for dtype in wanted if dtype in known] or known:
      for n in args.sizes or (_LENGTHS if is_fft else _ORDERS):
        rows.append(row := _measure(benchmark, dtype, n, args, bandwidth))
        times = (figure(row.nanoseconds[c]) if c in row.nanoseconds else "-" for c in _CONTENDERS)
        note = f"routed to stock JAX: {row.reason_for_stock}" if row.reason_for_stock else ""
        table.row(dtype, n, row.batch, *times, note)
    results.append((benchmark, rows))
  _summarise(results, is_judged="H100" in kind or "H200" in kind)
  _determinants(args.determinants, args.seconds)


if __name__ == "__main__":
  main()
