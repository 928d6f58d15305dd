"""Says where in a user's source an equation is, given the chain of equations that leads to it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from jax_linalg import _jax
from jax_linalg._jax import Equation

_PLUGIN_DIRECTORY = f"{Path(__file__).parents[1]}{os.sep}"
_LIBRARIES = re.compile(r".*[/\\](site|dist)-packages[/\\]")


def source_of(chain: Sequence[Equation]) -> str | None:
  """The innermost line. If that is in a library, also the user's own line that led there."""
  lines = _lines_of(chain)
  users_lines = [line for line in lines if not _LIBRARIES.match(line)]
  return " from ".join(map(_shorten, dict.fromkeys(lines[:1] + users_lines[:1]))) or None


def loops_of(chain: Sequence[Equation]) -> Iterator[str]:
  """Outermost first."""
  names = [equation.primitive.name for equation in chain]
  for i, name in enumerate(names):
    is_part_of_scan = names[:i][-1:] == ["scan"]  # A scan is lowered as a while.
    if name == "scan" or (name == "while" and not is_part_of_scan):
      loop, lines = name_of_loop(chain[i]), _lines_of(chain[: i + 1])
      yield f"{loop} at {_shorten(lines[0])}" if lines else loop


def name_of_loop(equation: Equation) -> str:
  is_scan = equation.primitive.name == "scan"
  return f"a scan of length {equation.params['length']}" if is_scan else "a while loop"


def _lines_of(chain: Sequence[Equation]) -> list[str]:
  found = (line for equation in reversed(chain) for line in _jax.source_lines(equation))
  return [f"{file}:{number}" for file, number in found if not file.startswith(_PLUGIN_DIRECTORY)]


def _shorten(line: str) -> str:
  return _LIBRARIES.sub("", line).removeprefix(os.getcwd() + os.sep)
