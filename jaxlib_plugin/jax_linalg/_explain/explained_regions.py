"""Describes a lowered program as a whole, and each of its regions."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from jax_linalg._explain import availability, places
from jax_linalg._explain.findings import ExplainedRegion, Overview
from jax_linalg._explain.prospects import note_on_generated_kernels
from jax_linalg._explain.survey import Survey
from jax_linalg._lowering.recorder import RecordedRegion, Recording
from jax_linalg._plugin import failure
from jax_linalg._regions.call import Region
from jax_linalg._regions.first_look import first_look
from jax_linalg._regions.ir.instructions import walk

_FAULT = "the plugin failed to compile them for this program, as its warning says"


def explain_regions(
  recording: Recording, jaxpr: Any, platform: str, trace_again: Callable[[], Any]
) -> tuple[list[ExplainedRegion], Overview]:
  """`jaxpr` is the program as it was traced."""
  why_no_regions = _why_no_regions(recording, platform)
  notes = list(_notes(recording, platform, why_no_regions))
  has_code = any(x.equation.params["region"].compiled.coverage for x in recording.regions)
  if not has_code and (prospect := note_on_generated_kernels(trace_again, platform)):
    notes.append(prospect)
  shares: Mapping[int, float] = {}
  try:
    survey = Survey(recording, jaxpr, platform, why_no_regions)
    overview, shares = survey.overview(notes), survey.shares_of_regions()
  except Exception as error:  # The calls and the regions are still worth showing.
    failure.reraise_interruption(error)
    fault = failure.describe(error)
    failure.warn_once(("region", fault), f"jax-linalg cannot estimate one program's work: {fault}")
    overview = Overview(notes=notes)
  regions = [
    _explained(recorded, number, shares.get(number, 0), platform)
    for number, recorded in enumerate(recording.regions, start=1)
  ]
  return regions, overview


def _why_no_regions(recording: Recording, platform: str) -> str | None:
  if recording.regions or recording.jaxpr is None:
    return None
  look = first_look(recording.jaxpr)
  if reason := availability.why_no_regions(platform, is_forced=look.is_forced):
    return reason
  if recording.planning is None:
    return _FAULT if look.is_forced or look.may_gain else None
  planned = recording.planning.nodes[recording.planning.graph]
  return _FAULT if any("region" in node.params for node in planned) else None


def _notes(recording: Recording, platform: str, why_no_regions: str | None) -> Iterator[str]:
  if why_no_regions:
    yield f"No regions form, because {why_no_regions}."
  # Also if none has formed, since the planner forms fewer without machine code.
  reason = availability.why_interpreted(platform) if recording.planning else None
  if reason and (remedy := availability.remedy_for(reason)):
    yield f"Regions can only be interpreted, because {reason}. {remedy}."


def _explained(
  recorded: RecordedRegion, number: int, share: float, platform: str
) -> ExplainedRegion:
  region: Region = recorded.equation.params["region"]
  endings = (
    f"It {remark}, at {source}" if (source := places.source_of(chain)) else f"It {remark}."
    for remark, chain in recorded.remarks
  )
  return ExplainedRegion(
    number,
    recorded.summary,
    places.source_of(recorded.chain),
    share,
    _form_of(region),
    None if region.compiled.coverage else _why_interpreted(region, platform),
    tuple(dict.fromkeys(endings)),
    recorded.program,
  )


def _form_of(region: Region) -> str:
  compiled = region.compiled
  if compiled.coverage is None:
    return "interpreted"
  done = {*compiled.coverage.generated, *compiled.allocation.without_code}
  is_whole = done.issuperset(walk(compiled.program.instructions))
  return "machine code" if is_whole else "partly machine code"


def _why_interpreted(region: Region, platform: str) -> str:
  if reason := availability.why_interpreted(platform, is_forced=region.stretch.is_forced):
    return reason
  if not all(map(region.stretch.batch.axes.admission.may_generate, region.stretch.nodes)):
    return "machine code is turned off by jax_linalg.disabled()"
  if region.stretch.batch.axes.target.has_teams:
    return "an example is too large for one thread"
  return "machine code would not repay the time to compile it"
