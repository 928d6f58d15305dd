"""Timing for the commands and the benchmarks. `_explain/turns.py` keeps it fair."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

import jax_linalg
from jax_linalg._explain.turns import Contender, take_turns, time_call, usual_time

__all__ = ["Contender", "compiled", "race", "stock_and_plugin", "time_call"]


def compiled(f: Callable[..., Any], operands: Sequence[Any]) -> Contender:
  """`f(*operands)`, with the compilation and the transfers done beforehand."""
  operands = jax.device_put(list(operands))
  executable = jax.jit(functools.partial(f)).lower(*operands).compile()
  return lambda: jax.block_until_ready(executable(*operands))


def stock_and_plugin(f: Callable[..., Any], operands: Sequence[Any]) -> dict[str, Contender]:
  with jax_linalg.disabled():
    stock = compiled(f, operands)
  return {"stock": stock, "plugin": compiled(f, operands)}


def race(contenders: Mapping[str, Contender], seconds: float) -> dict[str, float]:
  """Each contender's seconds per call, measured in about `seconds` altogether."""
  return {name: usual_time(turns) for name, turns in take_turns(contenders, seconds).items()}
