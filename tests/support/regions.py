"""Running a function in regions, with proof that they ran it."""

import contextlib
import re

import jax
import jax.numpy as jnp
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


def words_of_region(text):
  """Those of the first one's program, as a list in print."""
  (words,) = re.findall(r"program = dense<(.*?)>", text)[:1]
  is_hex = words.startswith('"0x')
  return str(np.frombuffer(bytes.fromhex(words[3:-1]), np.int32).tolist()) if is_hex else words


def operations_outside(text):
  """What a StableHLO text does besides calling regions."""
  names = re.findall(r"= \"?(?:stablehlo|chlo)\.(custom_call @\w+|\w+)", text)
  return set(names) - {"custom_call @jax_linalg_region", "constant"}


def mapped_on_copies(f):
  """`vmap(f)` on computed copies of the operands, since XLA keeps what only rearranges one."""

  def example(*operands):
    either = jax.tree.leaves(operands)[0].ravel()[0] == 0
    return f(*jax.tree.map(lambda x: jnp.where(either, x, x), operands))

  return jax.vmap(example)


def run_in_one_region(f, *args):
  """`f(*args)` as NumPy arrays, having checked that one region does all of it."""
  with forcing_regions():
    lowered = lower(f, *args)
  text = lowered.as_text()
  found = count_regions(text), operations_outside(text)
  assert found == (1, set()), found
  return jax.tree.map(np.asarray, lowered.compile()(*args))
