"""Running a function in regions, with proof that they ran it."""

import contextlib
import re
from unittest import mock

import jax
import numpy as np

import jax_linalg
from accuracy import assert_close
from jax_linalg._plugin import failure, platforms
from serving import lower, run_stock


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
  causes = failure._causes_warned_of - earlier
  faults = [cause for cause in causes if isinstance(cause, tuple) and cause[0] == "region"]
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

    def copied(x):
      return jax.lax.select(either, x, jax.lax.select(either, jax.lax.full_like(x, 0), x))

    return jax.tree.map(copied, f(*jax.tree.map(copied, operands)))

  return jax.vmap(example)


def compiled_programs(f, *args, forced=True):
  """The IR of each region that the program has."""
  from jax_linalg._regions.call import Region

  programs, as_node = {}, Region.as_node

  def noting(region):
    programs[region.compiled.program.cells] = region.compiled.program
    return as_node(region)

  with (
    mock.patch.object(Region, "as_node", noting),
    forcing_regions() if forced else contextlib.nullcontext(),
  ):
    assert count_regions(lower(f, *args).as_text()) == len(programs)
  return list(programs.values())


def run_with_regions(f, *args):
  """`f(*args)` as NumPy arrays, and the text of its program, in which regions are forced."""
  with forcing_regions():
    lowered = lower(f, *args)
  text = lowered.as_text()
  assert count_regions(text)
  return jax.tree.map(np.asarray, lowered.compile()(*args)), text


def assert_like_stock(f, *args, tolerance=None, held="while"):
  """Compares the results of forced regions with stock's, NaN and infinities included.

  Args:
    held: the names of operations that regions must not leave to XLA, with spaces between.
  """
  results, text = run_with_regions(f, *args)
  assert_close(results, run_stock(f, *args), tolerance, allow_non_finite=True)
  left = operations_outside(text).intersection(held.split())
  assert not left, f"{left} are left to XLA"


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
