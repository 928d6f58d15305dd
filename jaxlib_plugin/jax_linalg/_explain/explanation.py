"""What `explain` returns."""

from collections.abc import Iterable, Sequence

from jax_linalg._explain.findings import ExplainedCall, ExplainedRegion, Overview
from jax_linalg._explain.report import full_report, short_report


class Explanation(list[ExplainedCall]):
  """A list of a program's linear algebra calls, which prints as a report on the whole program.

  Attributes:
    share: the estimated part of the work that the plugin runs, from 0 to 1. None if it is unknown.
    loops: those that stay with XLA, the slowest first.
    obstacles: why XLA keeps what it does. The one that costs most time comes first.
    regions: in the order of their numbers.
  """

  def __init__(
    self, calls: Iterable[ExplainedCall], regions: Sequence[ExplainedRegion], overview: Overview
  ) -> None:
    super().__init__(calls)
    self.regions = regions
    self.share, self.loops, self.obstacles = overview.share, overview.loops, overview.obstacles
    self._overview = overview

  def in_full(self) -> str:
    """The report without the cuts that make it fit on a screen."""
    return full_report(self, self.regions, self._overview)

  def __repr__(self) -> str:
    return short_report(self, self.regions, self._overview)
