"""Describes, checks, demonstrates and tunes the installed jax-linalg."""

import argparse
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import jax

from jax_linalg._tools import check, demo, info
from jax_linalg._tools.cases import CASES
from jax_linalg.ops import OPS


def main(argv: Sequence[str] | None = None) -> int:
  parser = argparse.ArgumentParser(prog="python -m jax_linalg", description=__doc__)
  commands = parser.add_subparsers(dest="command", required=True)
  commands.add_parser("info", help="show what is installed, and what is on or off")
  checking = commands.add_parser("check", help="check each op against NumPy on each device")
  checking.add_argument(
    "ops", nargs="*", metavar="OP", help=f"only these of {', '.join(CASES)}, region"
  )
  commands.add_parser("demo", help="time some programs and calls with and without the plugin")
  tuning = commands.add_parser("tune", help="measure this machine, and route by the results")
  add = tuning.add_argument
  add("ops", nargs="*", metavar="OP", help=f"only these of {', '.join(OPS)}, region")
  add("--jobs", type=int, default=4, help="the most processes to use (default: %(default)s)")
  add("--minutes", type=float, default=15, help="keep what is done by then (default: %(default)s)")
  add("--output", type=Path, metavar="FILE", help="write a whole table there, and not to the cache")
  args = parser.parse_args(argv)

  if args.command == "info":
    return info.run()
  if problems := info.problems():
    print(*(f"jax-linalg is {problem}" for problem in problems), sep="\n", file=sys.stderr)
    return 1
  if args.command == "demo":
    return demo.run()
  if args.command == "tune":
    from jax_linalg._tools.tuning import command  # Not at the top: it needs JAX's internals.

    _check_names(tuning, args.ops, [*OPS, "region"])
    if not (args.jobs > 0 and args.minutes > 0):
      tuning.error("--jobs and --minutes must be positive")
    return command.run(args.ops, args.jobs, args.minutes, args.output)
  _check_names(checking, args.ops, [*CASES, "region"])
  jax.config.update("jax_enable_x64", True)
  return check.run(args.ops)


def _check_names(
  parser: argparse.ArgumentParser, names: Sequence[str], known: Collection[str]
) -> None:
  if unknown := [name for name in names if name not in known]:
    parser.error(f"no op is called {', '.join(unknown)}; the ops are {', '.join(known)}")


if __name__ == "__main__":
  sys.exit(main())
