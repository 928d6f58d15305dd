"""Turns the reasons that lowering gives into plain clauses, and says what a user can do."""

import re

LARGE_MATRICES = "its matrices are large, and stock JAX already has a fast library for those"
LONG_ARRAYS = "its arrays are long, so XLA already fills the processor's vectors"
FEW_EXAMPLES = "it has too few examples, or too few steps, for a region to gain"
LITTLE_WORK = "the program has too little work on small arrays to repay a region"
UNKNOWN_SHARDING = "the program does not settle how XLA splits its arrays among devices"
PART_OF_A_LOOP = "the examples must do a part of it together, and a region runs the rest"

# Routing gives its reasons in a few words. The first pattern that matches the whole of one counts.
_CLAUSES = {
  r"faster (.*)": r"stock JAX is faster than our kernel \1",
  r"no kernel for (.*)": r"jax-linalg has no kernel for \1",
  r"turned off by (.*)": r"our kernel is turned off by \1",
  r"too large to serve .* stable (\w+) need": r"the \1 of a matrix this large must be stock JAX's",
  r"too large for a region": "its matrices are too large for a region",
  r"(too \w+ .*|not batched|offloaded .*|lowered .*)": r"the call is \1",
  r"symbolic shape": "an operand has a symbolic shape",
  r"empty operand": "an operand is empty",
  r"mixed types": "its operands and its result differ in dtype",
  r"more taus than reflectors": "it has more taus than reflectors",
  r"(an unfamiliar .*|unfamiliar .*)": r"it has \1",
}

_SHARD_MAP = (
  "Wrap the work on each example in `jax.shard_map` over every axis of the mesh. Regions can then"
  " form on each device."
)
_NOTHING = "There is nothing to change: the plugin gains on many small arrays, and not on this."

# The first pattern that is found in a reason gives its advice.
_ADVICE = {
  r"turned off|is forced": "Remove that switch to let the plugin decide.",
  r"tune region": "Run that command once on this machine.",
  r"among devices|may be sharded|need shard_map": _SHARD_MAP,
  r"float16|float8": "Compute this part in float32 or float64.",
  r"u?int(4|8|16)\b": "Use 32-bit integers in this part.",
  r"key<": "Use JAX's default kind of random key, or draw the numbers beforehand.",
  r"an effect": "Remove the printing or the callback, or return its values and use them later.",
  r"adds up integers": "Convert the numbers to floating point before adding them up.",
  r"mixes the examples|sum over the whole batch|adds up some examples": (
    "A region needs examples that do not depend on each other. If your method allows it, keep a"
    " value for each example, and take the sum or the mean over the batch only at the end."
  ),
  r"runs along the batch": "If its steps do not depend on each other, use `jax.vmap` instead.",
  r"large constant of its own": "Pass that array as an argument, instead of closing over it.",
  r"subnormal constant": "Use a constant of at least `jnp.finfo(dtype).tiny`.",
  r"too few examples|too little work|size and batch|so few matrices|single product": (
    "If you have many such problems, give them to one call with `jax.vmap`."
  ),
  r"too much memory|too many entries|arrays is too large": (
    "Regions suit examples of up to a few thousand numbers. If yours consist of independent parts,"
    " make those parts an axis of the batch."
  ),
  r"matrices are (too )?large|this large|at this size|arrays are long": _NOTHING,
  r"as fast as a region|a region runs the rest": "There is nothing to change here.",
  r"asked for": "Leave that option at its default, if you can.",
}


def clause_for(reason: str) -> str:
  """The reason in a form that can follow "because"."""
  for pattern, clause in _CLAUSES.items():
    if match := re.fullmatch(pattern, reason):
      return match.expand(clause)
  return reason


def advice_for(reason: str, *, keeps_a_loop: bool) -> str:
  """`keeps_a_loop` says that one step keeps the whole loop around it out of a region."""
  for pattern, advice in _ADVICE.items():
    if re.search(pattern, reason):
      return advice
  if keeps_a_loop:
    return (
      "Move this step out of the loop, or write it with other operations. The whole loop may then"
      " run as one region."
    )
  return "Write this step with other operations if you can. Otherwise stock JAX runs it as usual."


def count_of(count: int, noun: str) -> str:
  return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def at(what: str, source: str | None) -> str:
  return f"{what} at {source}" if source else what
