"""What `compare` returns, and how that prints in a terminal and in a notebook."""

import dataclasses
import html
import math
from collections.abc import Iterator

from jax_linalg._explain.differences import Difference
from jax_linalg._explain.report import wrapped
from jax_linalg._explain.table import format_table
from jax_linalg._explain.wording import count_of

_HEADER = ("", "stock JAX", "jax-linalg")
_LEAST_GAIN_THAT_NEEDS_NO_REASON = 1.5


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
  """One program with and without the plugin. Times are in seconds.

  Attributes:
    stock_time: that of one call. Likewise `plugin_time`.
    stock_compile_time: that of lowering and compiling, without tracing. Likewise for the plugin.
    is_noise: whether the two times per call are too close to tell apart.
    difference: that of the result which differs most.
    shared_nans: how many entries of the results are NaN in both versions.
    uses_plugin: whether the plugin runs any part of the program.
    notes: more about a large difference, and about what may have affected the measurement.
  """

  stock_time: float
  plugin_time: float
  stock_compile_time: float
  plugin_compile_time: float
  is_noise: bool
  difference: Difference
  shared_nans: int
  uses_plugin: bool
  notes: tuple[str, ...] = ()

  @property
  def speedup(self) -> float:
    """How many times as fast the program is with the plugin."""
    return self.stock_time / self.plugin_time

  def __repr__(self) -> str:
    answer, *remarks = ("\n".join(wrapped(sentences)) for sentences in self._paragraphs())
    return "\n".join([answer, "", format_table(_HEADER, self._rows()), "", *remarks])

  def _repr_html_(self) -> str:
    answer, *remarks = map(_as_html, self._paragraphs())
    header = "".join(f"<th>{title}</th>" for title in _HEADER)
    rows = (f"<tr><th>{row[0]}</th><td>{row[1]}</td><td>{row[2]}</td></tr>" for row in self._rows())
    table = f"<table><thead><tr>{header}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f"<p><strong>{answer}</strong></p>{table}{''.join(f'<p>{x}</p>' for x in remarks)}"

  def _rows(self) -> list[tuple[str, str, str]]:
    return [
      ("Time per call", duration(self.stock_time), duration(self.plugin_time)),
      ("Compile time", duration(self.stock_compile_time), duration(self.plugin_compile_time)),
    ]

  def _paragraphs(self) -> Iterator[str]:
    yield self._about_speed()
    yield _about(self.difference)
    if self.shared_nans:
      yield f"Both versions give {count_of(self.shared_nans, 'NaN')} in the same places."
    extra_compile_time = self.plugin_compile_time - self.stock_compile_time
    if self.speedup > 1 and not self.is_noise and extra_compile_time > 0:
      calls = math.ceil(extra_compile_time / (self.stock_time - self.plugin_time))
      yield f"The longer compilation is repaid after {count_of(calls, 'call')}."
    yield from self.notes
    if self.is_noise or self.speedup < _LEAST_GAIN_THAT_NEEDS_NO_REASON:
      yield "`jax_linalg.explain` takes the same arguments, and says what holds the program back."

  def _about_speed(self) -> str:
    if not self.uses_plugin:
      return "jax-linalg runs no part of this program, so any difference in time is only noise."
    if self.is_noise:
      return "This program is about as fast with jax-linalg. The difference in time is only noise."
    if self.speedup > 1:
      return f"This program is {_times(self.speedup)} as fast with jax-linalg."
    return (
      f"This program takes {_times(1 / self.speedup)} as long with jax-linalg. Run it within"
      " `jax_linalg.disabled()` to get stock JAX's speed."
    )


def duration(seconds: float) -> str:
  """With three digits, and in ASCII, which every terminal can print."""
  for unit, length in ("us", 1e-6), ("ms", 1e-3):
    if seconds < 999.5 * length:
      return f"{seconds / length:.3g} {unit}"
  return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"


def _times(ratio: float) -> str:
  return f"{ratio:.{2 if ratio < 2 else 1}f} times"


def _about(difference: Difference) -> str:
  where = "the result" if difference.where == "result" else f"`{difference.where}`"
  if difference.mismatches:
    places = count_of(difference.mismatches, "place")
    return f"The results disagree: {where} differs by a NaN or an infinity in {places}."
  if not difference.absolute:
    return "The results are equal."
  size = f"The largest difference is {difference.absolute:.2g}, in {where}"
  if not difference.rounding:
    return f"{size}. That is not a floating-point array, so a comparison may have gone another way."
  if math.isinf(difference.relative):
    return f"{size}, where stock JAX gives only zeros."
  size += f". That is {difference.relative:.2g} times its largest entry"
  if difference.is_rounding:
    return f"{size}, as rounding can explain."
  return (
    f"{size}, which is more than a few roundings give. An ill-conditioned or chaotic program"
    " magnifies rounding, and eigenvectors may differ in sign."
  )


def _as_html(sentences: str) -> str:
  """What stands between backticks becomes code."""
  parts = html.escape(sentences).split("`")
  return "".join(f"<code>{part}</code>" if i % 2 else part for i, part in enumerate(parts))
