"""Compares jax-linalg with stock JAX, the floor of `x + 1`, and MKL's compact routines."""

import argparse
import os
import re
import sys
from pathlib import Path

import jax

from benchmarks import (
  distributed,
  fft,
  functions,
  grid,
  regions,
  routes,
  speed,
  summary,
  workarounds,
)
from benchmarks.mkl import Mkl
from jax_linalg._plugin import platforms
from jax_linalg._routing import machines
from jax_linalg._tools import info
from jax_linalg._tools.cases import CASES

_PLOT = Path("docs/images/benchmarks.png")
_ALL_DTYPES = ("float32", "float64", "complex64", "complex128")


def _counts(text: str) -> list[int]:
  if not re.fullmatch(r"[1-9]\d*(,[1-9]\d*)*", text):
    raise argparse.ArgumentTypeError(f"{text!r} is not a list of positive numbers, such as 3,8")
  return list(map(int, text.split(",")))


def _parse() -> argparse.Namespace:
  parser = argparse.ArgumentParser(prog="build/run bench", description=__doc__)
  add = parser.add_argument
  add(
    "ops",
    nargs="*",
    metavar="OP",
    help=f"only these of {', '.join(CASES)}; or one of functions, programs, libraries, regions"
    " and distributed",
  )
  add("--sizes", type=_counts, metavar="N,...", help="matrix orders, or lengths")
  add("--batches", type=_counts, metavar="N,...", help="default: 2^19 elements; routes: 1 to 64")
  add("--dtypes", type=lambda text: text.split(","), metavar="DTYPE,...")
  add("--seconds", type=float, help="to time each row for (default: 0.25; routes: 0.06)")
  add("--plot", action=argparse.BooleanOptionalAction, help="default: after a full run")
  add("--plot-file", type=Path, default=_PLOT, metavar="PATH", help="default: %(default)s")
  add = parser.add_argument_group("routes").add_argument
  add("--routes", action="store_true", help="check the routes against timings in context")
  add("--forms", type=lambda text: text.split(","), metavar=",".join(routes.FORMS))
  add("--longest", type=float, default=0.3, metavar="SECONDS", help="skip slower calls (0.3)")
  args = parser.parse_intermixed_args()

  ops = [*CASES, "functions", "programs", "libraries", "regions", "distributed"]
  if "distributed" in args.ops and (
    len(args.ops) > 1 or args.routes or args.batches or args.sizes or args.dtypes
  ):
    parser.error("distributed takes only --seconds")
  if "functions" in args.ops and (len(args.ops) > 1 or args.routes or args.batches):
    parser.error("functions takes only --sizes, --dtypes and --seconds")
  for option, known in (("ops", ops), ("dtypes", _ALL_DTYPES), ("forms", routes.FORMS)):
    if unknown := [name for name in getattr(args, option) or () if name not in known]:
      parser.error(f"{', '.join(unknown)}: the {option} are {', '.join(known)}")
  return args


def main() -> int:
  args = _parse()
  if problems := info.problems():
    sys.exit(f"jax-linalg is {'; '.join(problems)}")
  jax.config.update("jax_enable_x64", True)
  jax.config.update("jax_platforms", "cpu")
  local = machines.local_machine(platforms.loaded["cpu"])
  threads, instruction_set = local.threads, local.architecture
  machine = f"{local.model}, {instruction_set}, {threads} threads, jax {jax.__version__}"
  print(f"{machine}; load average {os.getloadavg()[0]:.1f} (other work inflates the speed-ups)")

  if args.ops == ["distributed"]:
    return distributed.run(args.seconds or 1)
  if args.ops == ["functions"]:
    return functions.run(args)
  if args.ops == ["regions"]:
    return regions.run(args.sizes, args.batches, args.dtypes, args.seconds or 0.1)
  if args.ops == ["libraries"]:
    from benchmarks import libraries  # It imports MuJoCo.

    libraries.run(args.seconds or 1, threads)
    return 0
  if args.ops == ["programs"]:
    from benchmarks import programs  # It needs the checkout's examples.

    programs.run(args.seconds or 1, None if args.plot is False else _PLOT.with_name("programs.png"))
    return 0

  dtypes = args.dtypes or grid.DTYPES
  if args.routes:
    sweep = routes.Sweep(
      sizes=args.sizes,
      batches=args.batches or routes.BATCHES,
      dtypes=dtypes,
      forms=args.forms or list(routes.FORMS),
      seconds=args.seconds or 0.06,
      longest_call=args.longest,
    )
    return routes.run(args.ops, sweep)

  mkl = Mkl.find(threads)
  print(mkl or "MKL is not installed")
  seconds, others = args.seconds or 0.25, [name for name in args.ops if name != "fft"]
  if "fft" in args.ops:
    fft.run(args.sizes, args.dtypes, args.batches, seconds, mkl, threads, instruction_set)
    if not others:
      return 0
  benchmarks = grid.select(others)
  whole_grid = not (args.sizes or args.dtypes or args.batches)
  results = speed.run(benchmarks, args.sizes, dtypes, args.batches, seconds, mkl)
  print(f"\n{summary.markdown(results, instruction_set, whole_grid)}")
  if whole_grid and (table := workarounds.markdown({b.name for b in benchmarks}, 4 * seconds)):
    print(f"\n{table}")
  if args.plot or (args.plot is None and whole_grid and not args.ops):
    from benchmarks import plot  # Importing matplotlib takes a second.

    plot.draw(results, machine, args.plot_file)
    print(f"\nThe plot is in {args.plot_file}.")
  return 0


if __name__ == "__main__":
  sys.exit(main())
