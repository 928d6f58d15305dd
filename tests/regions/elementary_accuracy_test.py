"""At zeros, infinities, NaN, poles and cuts, a region's functions give what jitted XLA gives.

kernels/regions/tracing/accuracy_test.cc measures their errors elsewhere.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from regions import mapped_on_copies, run_in_one_region
from serving import IS_EMULATED, run_stock

pytestmark = pytest.mark.skipif(
  jax.__version_info__ < (0, 12, 2), reason="Earlier XLA mistreats subnormal operands."
)

UNARY = """exp exp2 expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
  erf erfc erf_inv lgamma digamma"""


# A GPU keeps subnormal numbers, and the CPU that it is compared with does not.
FLUSHES = not IS_EMULATED


def special_values(dtype, subnormal=FLUSHES):
  limits = np.finfo(dtype)
  tiny = [0, limits.tiny / 4 if subnormal else 0, limits.tiny * 2, 1e-20]
  huge = [2**24 + 2, 1e30, limits.max, np.inf, np.nan]
  positive = np.array([*tiny, 0.5, 1, 1.5, 2, 2.5, 3, 100, *huge], dtype)
  return np.concatenate([positive, -positive])


def all_pairs(dtype):
  return [x.ravel() for x in np.meshgrid(special_values(dtype), special_values(dtype))]


def flushed(x):
  return np.where(abs(x) < np.finfo(x.dtype).tiny, np.copysign(0, x), x)


def assert_as_stock(f, *operands):
  ours = run_in_one_region(mapped_on_copies(f), *operands)
  stock = run_stock(jax.vmap(f), *operands)
  for name in stock:
    for part in (np.real, np.imag):
      actual, expected = flushed(part(ours[name])), flushed(part(np.asarray(stock[name])))
      tolerance = 16 * np.finfo(actual.dtype).eps
      np.testing.assert_allclose(actual, expected, rtol=tolerance, err_msg=name)
      is_zero = expected == 0
      np.testing.assert_equal(np.signbit(actual[is_zero]), np.signbit(expected[is_zero]), name)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_of_one_number(dtype):
  assert_as_stock(
    lambda x: {name: getattr(lax, name)(x) for name in UNARY.split()},
    special_values(dtype),
  )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_that_xla_leaves_to_the_c_library(dtype):
  x = special_values(dtype, subnormal=False)  # It gets those wrong while they are flushed.
  assert_as_stock(lambda x: {"cbrt": lax.cbrt(x), "log2": jnp.log2(x)}, x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_of_two_numbers(dtype):
  def f(x, y):
    modulus = abs(lax.complex(x, y))
    return {"pow": x**y, "atan2": lax.atan2(x, y), "rem": lax.rem(x, y), "modulus": modulus}

  assert_as_stock(f, *all_pairs(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_of_a_complex_number(dtype):
  names = ["sqrt", "log", "sin", "cos", "tanh"]
  assert_as_stock(
    lambda x, y: {name: getattr(lax, name)(lax.complex(x, y)) for name in names}, *all_pairs(dtype)
  )
