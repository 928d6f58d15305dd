"""Compares jax-linalg with stock JAX, PyTorch and a copy, on the default device.

"plugin" is what a program gets, unless the routes choose stock JAX. "forced" is what it gets with
`jax_linalg.forced("all", "second_body")`, which reaches the kernels that no route takes.
"""

import argparse
import contextlib
import functools
import importlib
import importlib.util
import itertools
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jax_linalg
from benchmarks import grid
from benchmarks.grid import Benchmark
from benchmarks.queues import Queue, race
from benchmarks.speed import Row
from jax_linalg._tools.cases import CASES, Case, tolerance
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable, figure
from jax_linalg.ops import OPS

_ORDERS = (2, 3, 4, 8, 16, 32)
_LENGTHS = (8, 16, 30, 32, 64, 100, 128)
_FFTS = ("fft", "rfft", "irfft", "fft2")

_DISTINCT_MATRICES = 1009  # Drawing the whole batch would take longer than measuring it.
_MATRICES_VERIFIED = 40
_LONG_CALL_SECONDS = 0.005
_CONTENDERS = ("stock", "PyTorch", "plugin", "forced", "copy")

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
  "matmul": lambda torch, a, b: torch.matmul(a, b),
  "fft": lambda torch, x: torch.fft.fft(x),
  "rfft": lambda torch, x: torch.fft.rfft(x),
  "irfft": lambda torch, x: torch.fft.irfft(x),
  "fft2": lambda torch, x: torch.fft.fft2(x),
}

Operands = Sequence[np.ndarray]


class Wrong(Exception):
  """A kernel's results are wrong."""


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


def _in_kernels(case: Case, operands: Operands, inputs: Inputs) -> Queue:
  queue = Queue.of(case.call, operands)
  last = jax.tree.map(lambda x: np.asarray(x[-_MATRICES_VERIFIED:]), (operands, queue()))
  if not (error := case.error(*last)) <= tolerance(inputs):
    raise Wrong(f"its error is {error:.1e}")
  return queue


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
  benchmark: Benchmark, dtype: str, n: int, batch: int, seconds: float, bandwidth: float
) -> Row:
  case = benchmark.case
  inputs = Inputs(dtype, min(batch, _DISTINCT_MATRICES), n, rhs=n if benchmark.n_rhs else 1)
  operands = [np.resize(x, (batch, *x.shape[1:])) for x in case.operands(inputs)]
  contenders, counts, reasons = {}, {}, {}
  for name, routes in (
    ("plugin", contextlib.nullcontext()),
    ("forced", jax_linalg.forced("all", "second_body")),
  ):
    with routes:
      reasons[name] = case.reason_for_stock(operands)
      if not reasons[name]:
        contenders[name], counts[name] = _in_kernels(case, operands, inputs), batch

  rivals = {"stock": functools.partial(_in_stock, case.call)}
  if _torch() and case.name in _TORCH_CALLS:
    rivals["PyTorch"] = functools.partial(_in_torch, _TORCH_CALLS[case.name])
  for name, prepare in rivals.items():
    try:
      contenders[name], counts[name] = _rival(prepare, operands)
    except Exception as failure:  # It lacks the op here, or cannot take such a batch.
      print(f"({name} failed: {str(failure).partition(chr(10))[0][:80]})")

  times = {name: t / counts[name] for name, t in race(contenders, seconds).items()}
  arrays = jax.tree.leaves([operands, jax.eval_shape(case.call, *operands)])
  times["copy"] = sum(x.size * x.dtype.itemsize for x in arrays) / batch / bandwidth
  nanoseconds = {name: time * 1e9 for name, time in times.items()}
  return Row(dtype, n, batch, nanoseconds, reasons["plugin"])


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


def _summarise(results: Sequence[tuple[Benchmark, list[Row]]]) -> None:
  print("\nGeometric means of the speed, over the rows that have both times")
  table = LiveTable(("call", "<24"), ("against", "<9"), ("plugin", ">9"), ("forced", ">9"))
  for (benchmark, rows), rival in itertools.product(results, ("stock", "PyTorch", "copy")):
    if times := [row.nanoseconds for row in rows if rival in row.nanoseconds]:
      gains = ([t[rival] / t[ours] for t in times if ours in t] for ours in ("plugin", "forced"))
      means = (f"{figure(statistics.geometric_mean(some))}x" if some else "-" for some in gains)
      table.row(benchmark.label, rival, *means)


def _points(benchmark: Benchmark, args: argparse.Namespace) -> Iterator[tuple[str, int, int]]:
  """The dtype, the order and the batch of each row."""
  is_fft, known = benchmark.name in _FFTS, benchmark.case.dtypes
  wanted = args.dtypes or ["complex64" if is_fft and "complex64" in known else "float32"]
  for dtype in [dtype for dtype in wanted if dtype in known] or known:
    for n in args.sizes or (_LENGTHS if is_fft else _ORDERS):
      for batch in args.batches or [max(1, args.elements // benchmark.case.elements(n))]:
        yield dtype, n, batch


def _parse() -> argparse.Namespace:
  parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
  )
  add = parser.add_argument
  add("--ops", nargs="+", default=[], choices=CASES, metavar="OP", help="only these")
  add("--sizes", nargs="+", type=int, help=f"orders {_ORDERS}, or lengths {_LENGTHS}")
  add("--dtypes", nargs="+", choices=OPS["lu"].dtypes, help="if None, single precision")
  add("--elements", type=int, default=2**24, help="in the first operand of each call")
  add("--batches", nargs="+", type=int, help="matrices in each call, in place of --elements")
  add("--determinants", type=int, default=2_100_000, help="matrices for det, without --ops")
  add("--seconds", type=float, default=0.25, help="to time each row for")
  return parser.parse_args()


def main() -> None:
  args = _parse()
  jax.config.update("jax_enable_x64", True)
  kind, bandwidth = jax.devices()[0].device_kind, _copy_bandwidth(args.elements, args.seconds)
  torch = f"PyTorch {_torch().__version__}" if _torch() else "no PyTorch"
  print(f"{kind}, jax {jax.__version__}, {torch}; a copy moves {figure(bandwidth / 1e9)} GB/s")

  results, failures = [], 0
  for benchmark in grid.select(args.ops) + ([] if args.ops else grid.select(_FFTS)):
    print(f"\n{benchmark.label}: nanoseconds per matrix")
    columns = ((title, ">10") for title in ("batch", *_CONTENDERS))
    table = LiveTable(("dtype", "<10"), ("n", ">3"), *columns, ("", ""))
    rows = []
    for dtype, n, batch in _points(benchmark, args):
      try:
        rows.append(row := _measure(benchmark, dtype, n, batch, args.seconds, bandwidth))
      except (Wrong, jax.errors.JaxRuntimeError) as failure:
        print(f"The plugin FAILED for {dtype}, n = {n}, batch {batch}: {failure}")
        failures += 1
        continue
      times = (figure(row.nanoseconds[c]) if c in row.nanoseconds else "-" for c in _CONTENDERS)
      note = f"routed to stock JAX: {row.reason_for_stock}" if row.reason_for_stock else ""
      table.row(dtype, n, row.batch, *times, note)
    results.append((benchmark, rows))
  _summarise(results)
  if not args.ops:
    _determinants(args.determinants, args.seconds)
  if failures:
    sys.exit(f"The plugin failed in {failures} rows.")


if __name__ == "__main__":
  main()
