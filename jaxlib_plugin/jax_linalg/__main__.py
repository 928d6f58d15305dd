"""Describes, checks and demonstrates the installed jax-linalg."""

import argparse
import sys
from collections.abc import Sequence

import jax

from jax_linalg._tools import check, demo, info
from jax_linalg._tools.cases import CASES


def main(argv: Sequence[str] | None = None) -> int:
  parser = argparse.ArgumentParser(prog="python -m jax_linalg", description=__doc__)
  commands = parser.add_subparsers(dest="command", required=True)
  commands.add_parser("info", help="show versions, platforms, ops and switches")
  checking = commands.add_parser("check", help="check each op against NumPy on each device")
  checking.add_argument("ops", nargs="*", metavar="OP", help=f"only these of {', '.join(CASES)}")
  commands.add_parser("demo", help="measure the speed-ups on this machine")
  args = parser.parse_args(argv)

  if args.command == "info":
    return info.run()
  if problems := info.problems():
    print(*(f"jax-linalg is {problem}" for problem in problems), sep="\n", file=sys.stderr)
    return 1
  if args.command == "demo":
    return demo.run()
  if unknown := [name for name in args.ops if name not in CASES]:
    checking.error(f"no op is called {', '.join(unknown)}; the ops are {', '.join(CASES)}")
  jax.config.update("jax_enable_x64", True)
  return check.run(args.ops)


if __name__ == "__main__":
  sys.exit(main())
