"""Compares a program's results with stock JAX's, allowing for what rounding can do to them.

Most results agree to a few roundings of their own dtype. If one does not, stock's program is run
again with every variable moved by a few roundings. How far that moves each entry shows what may
be blamed on rounding: cancellation, a step in lower precision, or a comparison that was close.
"""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import jax_linalg
from generated_code import assert_same_numbers, count_generated, doubling_small_batches, loading
from hlo import collectives
from random_programs.source import define
from regions import count_regions, forcing_regions

_ROUNDINGS_ALLOWED = 40
_ROUNDINGS_IN_A_NUDGE = 12
_NUDGED_RUNS = 24
# XLA merges the all-reduces that are ready together, so their number would depend on its schedule.
_UNCOMBINED = {"xla_disable_hlo_passes": "cpu-all-reduce-combiner"}


class WrongResult(AssertionError):
  pass


def check(program, *, forced=(True,)):
  """Raises if the results are not stock's. Returns the most regions that the program had.

  Args:
    forced: for each run, whether regions are forced.
  """
  reference, texts = Reference(program), {}
  for is_forced in forced:
    with forcing_regions() if is_forced else contextlib.nullcontext():
      lowered = program.lower()
    text = lowered.as_text()
    if count_regions(text) and text not in texts and reference.results is not None:
      reference.assert_agrees(program.run(lowered.compile()))
    texts[text] = count_regions(text)
  return max(texts.values())


def check_back_ends(program):
  """Raises unless machine code gives the interpreter's bits. Returns whether any of it ran."""
  has_run = _check_back_ends(program)
  with doubling_small_batches():
    return _check_back_ends(program) or has_run


def _check_back_ends(program):
  with forcing_regions():
    generated = program.lower()
    if not count_generated(generated.as_text()):
      return False
    with jax_linalg.disabled("machine_code"):
      interpreted = program.lower()
  assert not count_generated(interpreted.as_text())
  if count_regions(generated.as_text()) != count_regions(interpreted.as_text()):
    return False  # Other regions may add in another order.
  with loading() as loaded:
    results = program.run(generated.compile())
  assert_same_numbers(results, program.run(interpreted.compile()))
  return bool(loaded)


def check_sharded(program):
  """As `check`, with the batch split among four devices. It must gain no collective either."""
  mesh = jax.make_mesh((4,), ("x",), axis_types=(jax.sharding.AxisType.Auto,))

  def placed(x, axis):
    return jax.device_put(
      x, jax.NamedSharding(mesh, jax.P() if axis is None else jax.P(*[None] * axis, "x"))
    )

  with program.settings():
    args = [
      placed(x, variable.batch_axis)
      for x, variable in zip(program.args, program.arguments, strict=True)
    ]
  with forcing_regions():
    lowered = program.lower(args)
  reference = Reference(program)
  if (regions := count_regions(lowered.as_text())) and reference.results is not None:
    ours, stock = (x.compile(_UNCOMBINED) for x in (lowered, program.lower_as_stock(args)))
    gained = collectives(ours.as_text()) - collectives(stock.as_text())
    assert not gained, f"it gains {dict(gained)}"
    reference.assert_agrees(program.run(ours, args))
  return regions


class Reference:
  """Stock JAX's results. Each program that this takes is compiled when it is first needed."""

  def __init__(self, program):
    self._program = program
    self._results = self._nudged = None

  @property
  def results(self):
    """None if XLA gives its own FFT a layout that it cannot run, as it sometimes does."""
    try:
      self._results = self._results or self._program.run(self._program.lower_as_stock().compile())
    except jax.errors.JaxRuntimeError as error:
      if "fft_thunk" not in str(error):
        raise
    return self._results

  def assert_agrees(self, results):
    for i, (x, y) in enumerate(zip(results, self.results, strict=True)):
      assert (x.shape, x.dtype) == (y.shape, y.dtype), f"result {i} has another type"
      if differences(x, y).any():
        self._nudged = self._nudged or _nudged_runs(self._program)
        wrong = differences(x, y, [run[i] for run in self._nudged])
        if wrong.any():
          place = np.argwhere(wrong)[0].tolist()
          raise WrongResult(
            f"result {i} is wrong in {wrong.sum()} of {wrong.size} entries, from {place} on: "
            f"got {x[wrong][:4]}, expected {y[wrong][:4]}"
          )


@np.errstate(all="ignore")
def differences(x, y, nudged=()):
  """The entries of x that are further from y than rounding, and than the nudged ys explain."""

  def differs(x):
    return (x != y) & ((x == x) | (y == y))

  if y.dtype.kind not in "fc":
    return differs(x) & ~np.any([differs(z) for z in nudged], 0)
  info, magnitudes = np.finfo(y.dtype), abs(y[np.isfinite(y)])
  # A factorisation's errors follow the largest entry, but an outlier must not hide the others'.
  usual = min(magnitudes.max(), 10 * np.quantile(magnitudes, 0.9)) if magnitudes.size else 0
  tolerance = (
    _ROUNDINGS_ALLOWED * info.eps * (np.where(np.isfinite(y), abs(y), 0) + usual) + info.tiny
  )
  for z in nudged:
    moved = np.where(differs(z), np.nan_to_num(abs(z - y), nan=np.inf), 0)
    tolerance = np.maximum(tolerance, 4 * moved)
  return differs(x) & ~(abs(x - y) <= tolerance) & (tolerance < np.inf)


def nudge(x, salt):
  """Moves each number by a few roundings. Zeros, infinities and equal numbers stay as they are."""
  if not jnp.issubdtype(x.dtype, jnp.inexact):
    return x
  if jnp.iscomplexobj(x):
    return lax.complex(nudge(x.real, salt), nudge(x.imag, salt + 1))
  mixed = lax.bitcast_convert_type(lax.stop_gradient(x).astype("float32"), "uint32") + salt
  for _ in range(2):
    mixed = (mixed ^ mixed >> 15) * np.uint32(2654435761)
  noise = (mixed >> 8).astype(x.dtype) / 2**23 - 1
  return x * (1 + _ROUNDINGS_IN_A_NUDGE * float(jnp.finfo(x.dtype).eps) * noise)


def _nudged_runs(program):
  def nudged(salt, *args):
    def nudge_variable(x, number):
      return nudge(x, salt + np.uint32(7919 * number))

    return define(program.main.lines("nudge"), "program", nudge=nudge_variable)(*args)

  salts = np.random.default_rng(0).integers(2**32, size=_NUDGED_RUNS, dtype="uint32")
  with program.settings(), jax_linalg.disabled():
    compiled = jax.jit(nudged).lower(salts[0], *program.args).compile()
  return [program.run(compiled, [salt, *program.args]) for salt in salts]
