"""Compares jax-linalg with stock JAX and with other libraries. The default benchmark is `calls`."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import jax

from benchmarks import (
  distributed,
  fft,
  functions,
  grid,
  regions,
  routes,
  solvers,
  speed,
  summary,
  workarounds,
)
from benchmarks.mkl import Mkl
from jax_linalg._plugin import platforms
from jax_linalg._routing import machines
from jax_linalg._tools import info
from jax_linalg._tools.cases import CASES
from jax_linalg.ops import Machine

_PICTURES = Path("docs/images")
_DTYPES = ("float32", "float64", "complex64", "complex128")

Args = argparse.Namespace


def _calls(args: Args, machine: Machine) -> None:
  """single calls, against MKL's compact routines and the floor of `x + 1`"""
  mkl = Mkl.find(machine.threads)
  print(mkl or "MKL is not installed")
  benchmarks, seconds = grid.select(args.names), args.seconds or 0.25
  whole_grid = not (args.sizes or args.dtypes or args.batches)
  results = speed.run(
    benchmarks, args.sizes, args.dtypes or grid.DTYPES, args.batches, seconds, mkl
  )
  print(f"\n{summary.markdown(results, machine.architecture)}")
  if whole_grid and (table := workarounds.markdown({b.name for b in benchmarks}, 4 * seconds)):
    print(f"\n{table}")
  if args.plot or (args.plot is None and whole_grid and not args.names):
    from benchmarks import plot  # Importing matplotlib takes a second.

    path = args.plot_file or _PICTURES / "benchmarks.png"
    plot.draw(results, _describe(machine), path)
    print(f"\nThe plot is in {path}.")


def _fft(args: Args, machine: Machine) -> None:
  """FFTs, against MKL and FFTW"""
  mkl = Mkl.find(machine.threads)
  print(mkl or "MKL is not installed")
  fft.run(args.sizes, args.dtypes, args.batches, args.seconds or 0.25, mkl, machine)


def _functions(args: Args, machine: Machine) -> None:
  """the plugin's own functions, against the JAX that they replace"""
  functions.run(args.sizes, args.dtypes, args.seconds or 0.25)


def _solvers(args: Args, machine: Machine) -> None:
  """the solvers, against a loop over SciPy's"""
  for dtype in args.dtypes or ["float32"]:
    for batch in args.batches or [solvers.BATCH]:
      solvers.run(args.names, args.sizes, dtype, batch, args.seconds or 0.1)


def _programs(args: Args, machine: Machine) -> None:
  """the whole programs of examples/"""
  from benchmarks import programs  # It needs the checkout's examples.

  draws = args.plot or (args.plot is None and not args.names)
  path = args.plot_file or _PICTURES / "programs.png"
  programs.run(args.names, args.seconds or 1, path if draws else None)


def _libraries(args: Args, machine: Machine) -> None:
  """programs of MuJoCo MJX, Diffrax and other libraries"""
  from benchmarks import libraries  # It imports MuJoCo.

  libraries.run(args.names, args.seconds or 1, machine.threads)


def _everyday(args: Args, machine: Machine) -> int:
  """everyday programs of small vectors and matrices, in plain JAX and in libraries"""
  from benchmarks import groups  # It needs the checkout's examples.

  return groups.run("everyday", args.names, args.seconds or 1, args.shrink)


def _memory(args: Args, machine: Machine) -> int:
  """loops that fill buffers, count into histograms or read shared tables"""
  from benchmarks import groups

  return groups.run("memory", args.names, args.seconds or 1, args.shrink)


def _peers(args: Args, machine: Machine) -> None:
  """filters, rollouts and N-body systems, against Dr.Jit, Numba and CasADi"""
  from benchmarks import peers  # It needs the checkout's examples.

  peers.run(args.names, args.seconds or 2, args.shrink, machine.threads)


def _regions(args: Args, machine: Machine) -> int:
  """check the cost model of regions, or compare their back ends on the named example programs"""
  if args.names:
    from benchmarks import back_ends  # It needs the checkout's examples.

    return back_ends.run(args.names, args.seconds or 1, args.shrink)
  return regions.run(args.sizes, args.batches, args.dtypes, args.seconds or 0.1)


def _prices(args: Args, machine: Machine) -> None:
  """fit the cost model of regions; run it on one core, with `taskset -c 0`"""
  from benchmarks import prices  # It needs the checkout's examples.

  if args.write and machine.threads != 1:
    sys.exit("The prices are those of one core: run this with `taskset -c 0`.")
  measurements = prices.measure(args.count, args.names, args.seconds)
  prices.run(machine, measurements, args.timings, args.write)


def _launches(args: Args, machine: Machine) -> None:
  """launches, registers and spills of the example programs, compiled for an absent H100"""
  from benchmarks import launches  # It needs the checkout's examples.

  launches.run(args.names)


def _routes(args: Args, machine: Machine) -> int:
  """check the routes against timings in context"""
  sweep = routes.Sweep(
    sizes=args.sizes,
    batches=args.batches or routes.BATCHES,
    dtypes=args.dtypes or grid.DTYPES,
    forms=args.forms or list(routes.FORMS),
    seconds=args.seconds or 0.06,
    longest_call=args.longest,
  )
  return routes.run(args.names, sweep)


def _distributed(args: Args, machine: Machine) -> int:
  """one array on several devices, against a gather and jaxDecomp"""
  return distributed.run(args.seconds or 1, args.shrink)


def _counts(text: str) -> list[int]:
  if not re.fullmatch(r"[1-9]\d*(,[1-9]\d*)*", text):
    raise argparse.ArgumentTypeError(f"{text!r} is not a list of positive numbers, such as 3,8")
  return list(map(int, text.split(",")))


def _one_of(known: Collection[str]) -> Callable[[str], str]:
  def parse(name: str) -> str:
    if name not in known:
      raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
    return name

  return parse


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
  return lambda text: list(map(_one_of(known), text.split(",")))


# The arguments of `add_argument`, by a short name.
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
  "ops": (
    "names",
    {"nargs": "*", "type": _one_of(CASES), "metavar": "OP", "help": ", ".join(CASES)},
  ),
  "names": (
    "names",
    {"nargs": "*", "metavar": "NAME", "help": "only those whose names hold these"},
  ),
  "sizes": ("--sizes", {"type": _counts, "metavar": "N,...", "help": "matrix orders, or lengths"}),
  "batches": ("--batches", {"type": _counts, "metavar": "N,..."}),
  "dtypes": ("--dtypes", {"type": _some_of(_DTYPES), "metavar": "DTYPE,..."}),
  "seconds": ("--seconds", {"type": float, "help": "to time each row for"}),
  "plot": (
    "--plot",
    {"action": argparse.BooleanOptionalAction, "help": "default: after a full run"},
  ),
  "file": ("--plot-file", {"type": Path, "metavar": "PATH", "help": f"default: in {_PICTURES}"}),
  "shrink": ("--shrink", {"type": int, "default": 1, "help": "divide the sizes by this"}),
  "count": ("--count", {"type": int, "default": 300, "help": "random programs (%(default)s)"}),
  "timings": ("--timings", {"type": Path, "metavar": "FILE", "help": "keeps them, for a refit"}),
  "write": ("--write", {"action": "store_true", "help": "replace the shipped prices"}),
  "forms": ("--forms", {"type": _some_of(routes.FORMS), "metavar": ",".join(routes.FORMS)}),
  "longest": ("--longest", {"type": float, "default": 0.3, "help": "skip calls of more seconds"}),
}
_GRID = "sizes batches dtypes seconds"
BENCHMARKS: dict[str, tuple[Callable[[Args, Machine], int | None], str]] = {
  "calls": (_calls, f"ops {_GRID} plot file"),
  "fft": (_fft, _GRID),
  "functions": (_functions, "sizes dtypes seconds"),
  "solvers": (_solvers, f"names {_GRID}"),
  "programs": (_programs, "names seconds plot file"),
  "libraries": (_libraries, "names seconds"),
  "everyday": (_everyday, "names seconds shrink"),
  "memory": (_memory, "names seconds shrink"),
  "peers": (_peers, "names seconds shrink"),
  "regions": (_regions, f"names {_GRID} shrink"),
  "prices": (_prices, "names count seconds timings write"),
  "launches": (_launches, "names"),
  "routes": (_routes, f"ops {_GRID} forms longest"),
  "distributed": (_distributed, "seconds shrink"),
}


def parse(argv: Sequence[str]) -> Args:
  parser = argparse.ArgumentParser(prog="build/run bench", description=__doc__)
  commands = parser.add_subparsers(dest="benchmark")
  for name, (run, options) in BENCHMARKS.items():
    command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    for flag, settings in map(_OPTIONS.__getitem__, options.split()):
      command.add_argument(flag, **settings)
  if argv in (["-h"], ["--help"]):
    return parser.parse_args(argv)
  name, *rest = argv if argv and argv[0] in BENCHMARKS else ["calls", *argv]
  return commands.choices[name].parse_intermixed_args(rest, Args(benchmark=name))


def _describe(machine: Machine) -> str:
  return (
    f"{machine.model}, {machine.architecture}, {machine.threads} threads, jax {jax.__version__}"
  )


def main(argv: Sequence[str]) -> int:
  args = parse(argv)
  if problems := info.problems():
    sys.exit(f"jax-linalg is {'; '.join(problems)}")
  jax.config.update("jax_enable_x64", True)
  jax.config.update("jax_platforms", "cpu")
  machine = machines.local_machine(platforms.loaded["cpu"])
  load = f"load average {os.getloadavg()[0]:.1f} (other work inflates the speed-ups)"
  print(f"{_describe(machine)}; {load}")
  return BENCHMARKS[args.benchmark][0](args, machine) or 0


if __name__ == "__main__":
  sys.exit(main(sys.argv[1:]))
