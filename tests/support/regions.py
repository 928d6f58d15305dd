"""Running a function in regions, with proof that they ran it."""

import re

import jax
import jax.numpy as jnp
import numpy as np

import jax_linalg
from serving import lower


def forcing_regions():
  return jax_linalg.forced("region")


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


def after_a_factorisation(f):
  """`vmap(f)`, whose operands seem to come from a factorisation, so that a region holds it."""

  def example(*operands):
    is_zero = jax.tree.leaves(operands)[0].ravel()[:1, None] == 0
    holds = jax.lax.linalg.cholesky(jnp.float32(is_zero), symmetrize_input=False)[0, 0] > 0
    return f(*jax.tree.map(lambda x: jnp.where(holds, x, x), operands))

  return jax.vmap(example)


def run_in_one_region(f, *args):
  """`f(*args)` as NumPy arrays, having checked that one region does all of it."""
  with forcing_regions():
    lowered = lower(f, *args)
  text = lowered.as_text()
  found = count_regions(text), operations_outside(text)
  assert found == (1, set()), found
  return jax.tree.map(np.asarray, lowered.compile()(*args))
