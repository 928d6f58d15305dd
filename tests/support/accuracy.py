"""The checks that the accuracy tests of all ops share.

Each runs all of its cases in one program, since compiling takes longer than computing.
"""

import dataclasses
import math
import re
import warnings
from collections.abc import Callable, Sequence

import jax
import numpy as np

import ratios
from jax_linalg import explain
from jax_linalg.gpu.launch import NO_ROOM
from serving import assert_calls_kernel, lower, run_kernel, run_stock, served_ops


@dataclasses.dataclass
class Case:
  """`f(*operands)` on a batch of these `kinds`. `ratio(results)` measures each matrix's error."""

  name: object
  f: Callable
  operands: Sequence[np.ndarray]
  kinds: np.ndarray
  ratio: Callable


def spectral_case(name, f, check, a, kinds, operand=None):
  """A case that a function of `spectral_checks` judges. `f` is given `operand`, or else `a`."""
  operands = [a if operand is None else operand]
  return Case(name, f, operands, kinds, lambda results: check(a, results).checked_ratio())


def each(f):
  """`f` for each of several first arguments."""
  return lambda arguments: [f(argument) for argument in arguments]


def _program(cases):
  def f(operands):
    return [case.f(*given) for case, given in zip(cases, operands, strict=True)]

  return f, [case.operands for case in cases]


def _lacks_room(case):
  """Whether a GPU cannot hold the case, which is allowed only beyond the order that it promises."""
  if all(call.reason != NO_ROOM for call in explain(case.f, *case.operands)):
    return False
  assert max(max(x.shape[1:]) for x in case.operands) > 32, f"{case.name} must fit on a GPU"
  return True


def _run_cases(op, cases):
  """Each case's results. LAPACK does those for which a GPU has no room, with a warning."""
  fits = [not _lacks_room(case) for case in cases]
  ours, others = (
    [c for c, fit in zip(cases, fits, strict=True) if fit == x] for x in (True, False)
  )
  results, other_results = run_kernel(op, *_program(ours)), []
  if others:
    names = [case.name for case in others]
    warnings.warn(f"{op}: no room on this GPU, so LAPACK stands in for {names}", stacklevel=3)
    other_results = run_stock(*_program(others))
  return [(results if fit else other_results).pop(0) for fit in fits]


def assert_accurate(op, cases):
  """Holds every matrix to LAPACK's threshold, and random ones to 2 or four times stock's worst.

  Returns each case's results.
  """
  results = _run_cases(op, cases)
  doubtful, worst, worst_random = [], 0, 0
  for case, result in zip(cases, results, strict=True):
    ratio = case.ratio(result)
    failed = ~(ratio < ratios.THRESHOLD)
    assert not failed.any(), f"{case.name}: {case.kinds[failed]} have ratios {ratio[failed]}"
    on_random = ratio[case.kinds == "random"].max()
    if on_random >= 2:
      doubtful.append((case, on_random))
    worst, worst_random = max(worst, ratio.max()), max(worst_random, on_random)
  print(f"{op}: worst ratio {worst:.2f}, on random matrices {worst_random:.2f}")  # See -rP.

  if doubtful:
    stock_results = run_stock(*_program([case for case, _ in doubtful]))
    for (case, ours), result in zip(doubtful, stock_results, strict=True):
      stock = case.ratio(result)[case.kinds == "random"].max()
      assert ours <= 4 * stock, f"{case.name}: ratio {ours} on random matrices; stock has {stock}"
  return results


def assert_same_bits(actual, expected, message=""):
  for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
    x_bits, y_bits = (np.ascontiguousarray(z).view(np.uint32) for z in (x, y))
    assert x.dtype == y.dtype, message
    np.testing.assert_array_equal(x_bits, y_bits, err_msg=message, strict=True)


def assert_close(
  actual, expected, tolerance=None, message="", *, allow_non_finite=False, same_dtype=True
):
  """Compares two trees of arrays, whose shapes must be the same, and by default their dtypes.

  Integers must be equal, and other numbers within `tolerance` times the largest of their array.
  The default allows for a few steps on small, well-conditioned matrices. NaN and infinities fail,
  unless they are allowed and lie in the same places.
  """
  for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
    dtype = None if same_dtype else np.result_type(x, y)
    x, y = np.asarray(x, dtype), np.asarray(y, dtype)
    if not np.issubdtype(y.dtype, np.inexact):
      np.testing.assert_array_equal(x, y, err_msg=message, strict=True)
      continue
    assert allow_non_finite or np.isfinite(y).all(), f"expected NaN or infinity. {message}"
    relative = 120 * np.finfo(y.dtype).eps if tolerance is None else tolerance
    atol = relative * abs(y[np.isfinite(y)]).max(initial=0)
    np.testing.assert_allclose(x, y, rtol=0, atol=atol, err_msg=message, strict=True)


def assert_any_batch_shape_works(op, f, *operands):
  """Ranks 0 to 3, in full and partly filled packs, give the bits that one flat batch does."""
  shapes = [(), (1,), (2,), (7,), (4, 4), (17, 1), (2, 3, 3)]

  def regroup(tree, shape):
    return jax.tree.map(lambda x: x[: math.prod(shape)].reshape(shape + x.shape[1:]), tree)

  batches = [operands, *(regroup(operands, shape) for shape in shapes)]
  flat, *results = run_kernel(op, each(lambda batch: f(*batch)), batches)
  for shape, result in zip(shapes, results, strict=True):
    assert_same_bits(result, regroup(flat, shape), f"batch shape {shape}")


def assert_batch_size_changes_no_choice(op, f, a):
  """With the real routes, signs and order are the same alone, in a small batch and in a large one.

  The spectra must be well separated, so that rounding cannot be taken for another choice.
  """
  batches = [a[0], a[:1], a[:3], a, np.concatenate([a] * 8)]
  # Stock JAX may serve some sizes, as long as this cannot be told from the results.
  lone, *results = jax.tree.map(np.asarray, lower(each(f), batches).compile()(batches))
  tolerance = np.finfo(a.dtype).eps ** 0.5 * 10
  for result in results:
    assert_close(jax.tree.map(lambda x: x[0], result), lone, tolerance, f"{op} of {a.shape}")
  assert_close(jax.tree.map(lambda x: x[: len(a)], results[-1]), results[-2], tolerance)
  if max(a.shape[1:]) <= 32:
    assert_calls_kernel(op, f, batches[-1])


def assert_left_to_stock(f, *args):
  text = lower(f, *args).as_text()
  assert re.search(r"custom_call @(lapack_|cu|hip)", text) and not served_ops(text)
