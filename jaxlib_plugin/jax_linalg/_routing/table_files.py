"""The files that hold tables: those that are shipped, and the one that `tune` writes for a user."""

import dataclasses
import functools
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from jax_linalg._plugin import failure
from jax_linalg._routing.table import MALFORMED, Table
from jax_linalg._version import __version__
from jax_linalg.ops import Machine

# A file is used whichever version of jax-linalg wrote it. Format 2 added `prices`.
_FORMAT, _READABLE_FORMATS = 2, (1, 2)


class Unusable(Exception):
  """The message completes a sentence about the file."""


@functools.cache
def shipped(name: str) -> Table:
  """The shipped table of this name. Each vendor has one, and there is "cpu_avx512"."""
  path = Path(__file__).with_name("shipped") / f"{name}.json"
  (table,) = json.loads(path.read_bytes())["tables"].values()
  return Table.from_json(table)


def shipped_name(machine: Machine) -> str:
  return "cpu_avx512" if machine.architecture == "avx512" else machine.vendor


def shipped_for(machine: Machine) -> Table:
  return shipped(shipped_name(machine))


def tuned_path() -> Path:
  cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
  return Path(cache, "jax-linalg", "tuned.json")


def read(path: Path) -> dict[str, Table]:
  """The file's table for each vendor; none if there is no such file. Raises `Unusable`."""
  if not os.path.isfile(path):
    return {}
  try:
    data = json.loads(path.read_bytes())
    if data["version"] not in _READABLE_FORMATS:
      raise Unusable(f"has a format that jax-linalg {__version__} cannot read")
    return {vendor: Table.from_json(table) for vendor, table in data["tables"].items()}
  except (OSError, *MALFORMED) as error:
    failure.reraise_interruption(error)
    raise Unusable(f"is damaged ({type(error).__name__}: {error})") from error


def write(path: Path, tables: Mapping[str, Table]) -> None:
  """Replaces the file in one step, so that no program reads half of it."""
  contents = {vendor: dataclasses.asdict(table) for vendor, table in tables.items()}
  text = json.dumps({"version": _FORMAT, "jax_linalg": __version__, "tables": contents}, indent=1)
  # One line for each list of points.
  text = re.sub(r"\[[-+\s\d.,e\[\]]+\]", lambda match: json.dumps(json.loads(match[0])), text)
  path.parent.mkdir(parents=True, exist_ok=True)
  unfinished = path.with_name(f"{path.name}.{os.getpid()}")
  unfinished.write_text(text + "\n")
  unfinished.replace(path)
