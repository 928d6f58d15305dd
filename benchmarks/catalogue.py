"""Every program of examples/, by a name such as "everyday/gmm_em", with what it needs to run."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Collection, Mapping, Sequence

from examples import everyday, everyday_libraries, libraries, memory, programs, workloads
from examples.programs import Program


@dataclasses.dataclass(frozen=True)
class Example:
  group: str
  name: str
  make: Callable[..., Program]
  in_double: bool
  devices: int

  def shrunk(self, divisor: int) -> Program:
    """The program with its first size divided. Each device still gets an equal part."""
    size = next(iter(inspect.signature(self.make).parameters.values())).default
    if divisor == 1 or size is None:
      return self.make()
    return self.make(max(1, size // divisor // self.devices) * self.devices)


def _group(
  group: str, makers: Mapping[str, Callable[..., Program]], in_double: Collection[str] = ()
) -> dict[str, Example]:
  return {
    f"{group}/{name}": Example(group, name, make, name in in_double, everyday.DEVICES.get(name, 1))
    for name, make in makers.items()
  }


EXAMPLES = {
  **_group("programs", workloads.WORKLOADS),
  **_group("programs", programs.PROGRAMS, programs.DOUBLE_PRECISION),
  **_group("libraries", libraries.PROGRAMS, libraries.DOUBLE_PRECISION),
  **_group("everyday", everyday_libraries.PROGRAMS, everyday_libraries.DOUBLE_PRECISION),
  **_group("everyday", everyday.PROGRAMS, everyday.DOUBLE_PRECISION),
  **_group("memory", memory.PROGRAMS),
}


def select(parts: Sequence[str], group: str | None = None) -> list[str]:
  """The names that contain one of `parts`, or all if there is none."""
  known = [name for name, example in EXAMPLES.items() if group in (None, example.group)]
  if unknown := [part for part in parts if not any(part in name for name in known)]:
    sys.exit(f"No program's name contains {unknown[0]!r}. There are {', '.join(known)}.")
  return [name for name in known if any(part in name for part in parts or [""])]
