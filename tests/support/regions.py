"""Running a function in regions, with proof that they ran it."""

import contextlib
import re

import jax
import numpy as np

import jax_linalg
from jax_linalg._plugin import failure, platforms
from serving import lower


def forcing_regions():
  return jax_linalg.forced("region")


@contextlib.contextmanager
def observing(observer):
  """Shows the function each program, after its translation and after every pass."""
  from jax_linalg._regions.compile import observers

  observers.append(observer)
  try:
    yield
  finally:
    observers.remove(observer)


def verifying():
  if not platforms.loaded or not platforms.can_form_regions():
    return contextlib.nullcontext()
  from jax_linalg._regions.ir.verifier import verify

  return observing(verify)


@contextlib.contextmanager
def without_fallback():
  """Raises if a program is lowered as it came, because of a fault in forming its regions."""
  earlier = set(failure._causes_warned_of)
  yield
  faults = [cause for cause in failure._causes_warned_of - earlier if cause[:1] == ("region",)]
  failure._causes_warned_of.difference_update(faults)  # So that the fault shows again next time.
  if faults:
    raise RuntimeError(f"jax-linalg formed no regions in a program: {faults[0][1]}")


def count_regions(text):
  return len(re.findall(r"custom_call @jax_linalg_region\b", text))


def operations_outside(text):
  """What a StableHLO text does besides calling regions."""
  names = re.findall(r"= \"?(?:stablehlo|chlo)\.(custom_call @\w+|\w+)", text)
  return set(names) - {"custom_call @jax_linalg_region", "constant"}


def mapped_on_copies(f):
  """`vmap(f)` between computed copies, since XLA keeps what only rearranges a region's arrays."""

  def example(*operands):
    either = jax.tree.leaves(operands)[0].ravel()[0] == 0

    def copied(tree):
      return jax.tree.map(lambda x: jax.lax.select(either, x, x), tree)

    return copied(f(*copied(operands)))

  return jax.vmap(example)


def compiled_programs(f, *args):
  """The IR of each forced region, as the last pass leaves it."""
  latest = {}
  with forcing_regions(), observing(lambda program: latest.update({program.cells: program})):
    regions = count_regions(lower(f, *args).as_text())
  assert len(latest) == regions, "a region was compiled and then dropped"
  return list(latest.values())


def run_with_regions(f, *args):
  """`f(*args)` as NumPy arrays, and the text of its program, in which regions are forced."""
  with forcing_regions():
    lowered = lower(f, *args)
  text = lowered.as_text()
  assert count_regions(text)
  return jax.tree.map(np.asarray, lowered.compile()(*args)), text


def run_in_regions(f, *args):
  """`f(*args)` as NumPy arrays, having checked that regions do all of it."""
  results, text = run_with_regions(f, *args)
  assert not operations_outside(text), operations_outside(text)
  return results


def run_in_one_region(f, *args):
  results, text = run_with_regions(f, *args)
  found = count_regions(text), operations_outside(text)
  assert found == (1, set()), found
  return results
