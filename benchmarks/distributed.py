"""Compares `jax_linalg.distributed` with stock JAX's gather and with jaxDecomp, on CPU devices."""

import dataclasses
import functools
import importlib
import math
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from jax_linalg._tools import timing
from jax_linalg._tools.printing import LiveTable, figure

DEVICES = 8
_TITLES = ("case", "by", "ms", "MiB per device", "MiB exchanged")
_BYTES = {"f32": 4, "s32": 4, "u32": 4, "f64": 8, "c64": 8, "c128": 16}


@dataclasses.dataclass
class _Case:
  name: str
  sharding: NamedSharding
  operands: tuple[np.ndarray, ...]
  ours: Callable[..., Any]
  stock: Callable[..., Any]
  jaxdecomp: Callable[..., Any] | None = None


def _sharding(grid: tuple[int, int], spec: P) -> NamedSharding:
  auto = jax.sharding.AxisType.Auto
  return NamedSharding(jax.make_mesh(grid, ("x", "y"), (auto, auto)), spec)


def _cases(pfft3d: Callable[..., Any] | None, shrink: int) -> Iterator[_Case]:
  d, rng = jax_linalg.distributed, np.random.default_rng(0)
  rows = _sharding((DEVICES, 1), P("x"))

  def normal(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)

  side, length, n = 128 // shrink, 2**16 // shrink, 2048 // shrink
  cube = normal(side, side, 2 * side).view(np.complex64)
  transposed = functools.partial(d.fftn, transposed=True)
  for name, grid in ("slabs", (DEVICES, 1)), ("pencils", (2, DEVICES // 2)):
    sharding = _sharding(grid, P("x", "y"))
    yield _Case(f"fftn {side}³, {name}", sharding, (cube,), d.fftn, jnp.fft.fftn)
    yield _Case("  transposed", sharding, (cube,), transposed, jnp.fft.fftn, pfft3d)
  yield _Case(f"fftn {cube.size}", rows, (cube.ravel(),), d.fftn, jnp.fft.fftn)

  tall = normal(length, 32)
  thin_svd = functools.partial(jnp.linalg.svd, full_matrices=False)
  yield _Case(f"qr {length}×32", rows, (tall,), d.qr, jnp.linalg.qr)
  yield _Case(f"svd {length}×32", rows, (tall,), d.svd, thin_svd)
  operands = tall, normal(length)
  yield _Case(f"lstsq {length}×32", rows, operands, d.lstsq, lambda a, b: jnp.linalg.lstsq(a, b)[0])

  a = normal(n, n) / n
  a = a + a.T + np.eye(n, dtype=np.float32)
  yield _Case(f"cholesky {n}", rows, (a,), d.cholesky, jnp.linalg.cholesky)
  operands, stock = (a, normal(n, 16)), jax.scipy.linalg
  yield _Case(
    f"solve_triangular {n}, 16", rows, operands, d.solve_triangular, stock.solve_triangular
  )
  yield _Case(
    f"cho_solve {n}, 16",
    rows,
    operands,
    lambda l, b, sharding: d.cho_solve((l, True), b, sharding=sharding),
    lambda l, b: stock.cho_solve((l, True), b),
  )


def _bytes_exchanged(hlo: str) -> int:
  """What collectives deliver to one device in a run, its own share included."""
  bodies = dict(re.findall(r"^(ENTRY|%\S+) [^\n]*\{\n(.*?)^\}", hlo, re.MULTILINE | re.DOTALL))
  collective = r"= (.*?) (?:all-to-all|all-gather|all-reduce|reduce-scatter|collective-permute)\("

  def total(computation: str) -> int:
    count = 0
    for line in bodies[computation].splitlines():
      if found := re.search(collective, line):
        for dtype, shape in re.findall(r"(\w+)\[([\d,]*)\]", found[1]):
          count += _BYTES[dtype] * math.prod(map(int, re.findall(r"\d+", shape)))
      for role, callee in re.findall(r"(body|calls|to_apply)=(%[\w.-]+)", line):
        if inner := total(callee):
          (trips,) = re.findall(r'trip_count":\{"n":"(\d+)"', line) if role == "body" else [1]
          count += int(trips) * inner
    return count

  return total("ENTRY")


def _measure(case: _Case, seconds: float) -> Iterator[tuple[str, ...]]:
  operands = jax.device_put(case.operands, case.sharding)

  def build(f: Callable[..., Any], **options: Any) -> Any:
    return jax.jit(functools.partial(f, **options)).lower(*operands).compile()

  def call(program: Any) -> None:
    jax.block_until_ready(program(*operands))

  programs = {"jax-linalg": build(case.ours, sharding=case.sharding)}
  if case.jaxdecomp:
    # jaxDecomp returns the axes in this order, which saves a local transposition.
    programs["as (y, z, x)"] = build(
      lambda x: case.ours(x, sharding=case.sharding).transpose(1, 2, 0)
    )
  with jax_linalg.disabled():
    if case.jaxdecomp:
      programs["jaxDecomp"] = build(case.jaxdecomp)
    else:
      programs["stock"] = build(case.stock)
  times = timing.race({who: functools.partial(call, f) for who, f in programs.items()}, seconds)
  for who, program in programs.items():
    stats = program.memory_analysis()
    memory = stats.argument_size_in_bytes + stats.output_size_in_bytes + stats.temp_size_in_bytes
    costs = times[who] * 1e3, memory / 2**20, _bytes_exchanged(program.as_text()) / 2**20
    yield case.name if who == "jax-linalg" else "", who, *map(figure, costs)


def run(seconds: float, shrink: int) -> int:
  # Each device is a thread already, and LAPACK's own would spin against the others.
  os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
  jax.config.update("jax_num_cpu_devices", DEVICES)
  jax.config.update("jax_enable_x64", False)
  try:
    pfft3d = importlib.import_module("jaxdecomp").pfft3d
  except ImportError as error:
    print(f"Without jaxDecomp: {error}")
    pfft3d = None
  table = LiveTable(*zip(_TITLES, ("<26", "<12", ">8", ">14", ">13"), strict=True))
  rows = []
  for case in _cases(pfft3d, shrink):
    for row in _measure(case, seconds):
      table.row(*row)
      rows.append(row)
  print()
  for cells in _TITLES, ("---", "---", "--:", "--:", "--:"), *rows:
    print(f"| {' | '.join(cell.strip() for cell in cells)} |")
  return 0
