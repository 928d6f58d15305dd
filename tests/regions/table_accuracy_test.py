"""Each primitive that a region admits means there what it means to XLA."""

import ctypes
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jax_linalg._regions.rules import RULES
from regions import mapped_on_copies, run_in_one_region
from serving import IS_EMULATED, run_stock

REALS, COMPLEXES = ["float32", "float64"], ["complex64", "complex128"]
INTEGERS = ["int32", "uint32", "int64", "uint64"]
ALL = ["bool", *INTEGERS, *REALS, *COMPLEXES]



def unless_emulated(functions):
  """For those of the C library, which end a region on a GPU."""
  return {} if IS_EMULATED else functions


def special_values(dtype):
  dtype = np.dtype(dtype)
  if dtype.kind == "b":
    return np.array([False, True])
  if dtype.kind in "iu":
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    small = np.array([0, 1, 2, 3, 7, 31, 32, 33, 63, 64, 65, -1, -2, -7, 2**24 + 1]).astype(dtype)
    return np.concatenate([small, np.array([least, least + 1, most - 1, most], dtype)])
  if dtype.kind == "c":
    parts = np.array([0, 1, -2.5, 0.3, 7])
    return (parts[:, None] + 1j * parts).ravel().astype(dtype)
  info = np.finfo(dtype)
  positive = [0, 0.3, 0.5, 1, 1.5, 2.5, 3, 2**23 + 1, 2**31, 2**32, 2**63, 2**64, np.inf]
  positive = np.array([*positive, info.max, info.tiny, np.nextafter(dtype.type(0.5), 0)], dtype)
  return np.concatenate([positive, -positive, np.array([np.nan], dtype)])


def all_pairs(dtype):
  return [x.ravel() for x in np.meshgrid(special_values(dtype), special_values(dtype))]


def assert_same(actual, expected, name, ulps=0):
  """Equal in type, in NaN and in the sign of zero, and otherwise to within so many roundings."""
  assert actual.dtype == expected.dtype, name
  if IS_EMULATED and actual.dtype.kind == "f":  # Unlike XLA on a CPU, it keeps subnormal numbers.
    is_flushed = (abs(actual) < np.finfo(actual.dtype).tiny) & (expected == 0)
    actual = np.where(is_flushed, np.copysign(0, actual), actual)
  if not ulps:
    np.testing.assert_array_equal(actual, expected, err_msg=name)
  else:
    tolerance = ulps * np.finfo(actual.dtype).eps
    np.testing.assert_allclose(actual, expected, rtol=tolerance, err_msg=name)
  if actual.dtype.kind == "f":
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual)[numbers], np.signbit(expected)[numbers], name)


def assert_as_xla(functions, *operands, ulps=0):
  def each(*example):
    return {name: f(*example) for name, f in functions.items()}

  ours = run_in_one_region(mapped_on_copies(each), *operands)
  for name, expected in run_stock(jax.vmap(each), *operands).items():
    for x, y in zip(jax.tree.leaves(ours[name]), jax.tree.leaves(expected), strict=True):
      assert_same(x, y, name, ulps if y.dtype.kind in "fc" else 0)


def unary(names):
  return {name: lambda x, y, name=name: getattr(lax, name)(x) for name in names.split()}


def binary(names):
  return {name: getattr(lax, name) for name in names.split()}


ORDER = binary("eq ne lt le gt ge max min")
ORDER |= {p.name: p.bind for p in (lax.eq_to_p, lax.lt_to_p, lax.le_to_p)}
BITS = binary("bitwise_and bitwise_or bitwise_xor") | unary("bitwise_not")
POWERS = {f"power {y}": lambda x, _, y=y: lax.integer_pow(x, y) for y in (0, 1, 2, 3, 6)}
WITH_CONSTANTS = {
  "plus zero": lambda x, y: x + 0,
  "times one": lambda x, y: x * 1,
  "times zero": lambda x, y: x * 0,
  "halved": lambda x, y: lax.div(x, lax.full_like(x, 2)),
  "clamp": lambda x, y: lax.clamp(y, x, lax.full_like(x, 3)),
}


def test_truths():
  assert_as_xla(ORDER | BITS, *all_pairs("bool"))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_divide_and_shift(dtype):
  functions = binary("add sub mul div rem shift_left shift_right_logical shift_right_arithmetic")
  functions |= unary("neg sign square" + " abs" * dtype.startswith("int"))
  assert_as_xla(functions | ORDER | BITS | POWERS | WITH_CONSTANTS, *all_pairs(dtype))


@pytest.mark.parametrize("dtype", REALS)
def test_exact_operations_on_reals(dtype):
  functions = binary("add sub mul div") | unary(
    "neg sign abs square floor ceil is_finite sqrt round"
  )
  functions["to even"] = lambda x, y: lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)
  functions["bits"] = lambda x, y: lax.bitcast_convert_type(x, f"int{8 * x.dtype.itemsize}")
  functions |= unless_emulated(binary("rem"))
  assert_as_xla(functions | ORDER | POWERS | WITH_CONSTANTS, *all_pairs(dtype))


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize("dtype", ALL)
def test_conversions(dtype):
  functions = {to: functools.partial(lax.convert_element_type, new_dtype=to) for to in ALL}
  assert_as_xla(functions, special_values(dtype))


def test_constants_fold_as_they_would_run():
  def f(x, a, b, reals):
    # JAX would convert a bare constant itself, by NumPy's rules.
    return x + lax.div(a, b), x + lax.convert_element_type(lax.neg(reals), "int32")

  x, constants = np.arange(3, dtype=np.int32), (*all_pairs("int32"), special_values("float32"))
  ours = run_in_one_region(mapped_on_copies(lambda x: f(x, *constants)), x)
  # As arguments, since JAX 0.10 crashes when it folds such a division.
  expected = run_stock(jax.vmap(f, (0, None, None, None)), x, *constants)
  for folded, run in zip(ours, expected, strict=True):
    assert_same(folded, run, "constants")


def in_extended_precision(name):
  """SciPy's `erfc` is only as accurate as XLA's, whose method it shares."""
  f = getattr(ctypes.CDLL("libm.so.6"), f"{name}l")
  f.argtypes, f.restype = [ctypes.c_longdouble], ctypes.c_longdouble
  return lambda x: np.array([f(own) for own in x.astype(float).tolist()])


# For each function: a reference in higher precision, and the range of its arguments.
FUNCTIONS = {
  "exp": (np.exp, -80, 88.7),
  "expm1": (np.expm1, -80, 88.7),
  "log": (np.log, 0, 1e38),
  "log1p": (np.log1p, -1, 1e38),
  "sin": (np.sin, -1e9, 1e9),
  "cos": (np.cos, -1e9, 1e9),
  "tanh": (np.tanh, -50, 50),
  "logistic": (lambda x: 1 / (1 + np.exp(-x)), -80, 80),
  "rsqrt": (lambda x: 1 / np.sqrt(x), 0, 1e38),
}
IN_THE_LIBRARY = {
  "exp2": (np.exp2, -100, 100),
  "log2": (np.log2, 0, 1e38),
  "tan": (np.tan, -1e9, 1e9),
  "cbrt": (np.cbrt, -1e38, 1e38),
  "asin": (np.arcsin, -1, 1),
  "acos": (np.arccos, -1, 1),
  "atan": (np.arctan, -1e9, 1e9),
  "sinh": (np.sinh, -80, 80),
  "cosh": (np.cosh, -80, 80),
  "asinh": (np.arcsinh, -1e38, 1e38),
  "acosh": (np.arccosh, 1, 1e38),
  "atanh": (np.arctanh, -1, 1),
  "erf": (in_extended_precision("erf"), -5, 5),
  "erfc": (in_extended_precision("erfc"), -5, 8),
}
if not hasattr(lax, "log2"):
  del IN_THE_LIBRARY["log2"]
FUNCTIONS |= unless_emulated(IN_THE_LIBRARY)


def arguments(rng, low, high, dtype, count=6000):
  """Of every magnitude in the range, and near the multiples of π/2."""
  magnitudes = np.concatenate([10 ** rng.uniform(-30, 38, count), rng.uniform(0, 9, count)])
  x = np.concatenate([magnitudes, -magnitudes, np.arange(-400, 400) * np.pi / 2]).astype(dtype)
  x = np.concatenate([x, rng.uniform(low, high, count).astype(dtype)])
  return rng.choice(x[(x > low) & (x < high) & (x != 0)], 2 * count)


@pytest.mark.parametrize("dtype", REALS)
def test_functions_are_within_two_ulps_or_as_accurate_as_xla(dtype):
  rng = np.random.default_rng(0)
  operands = {name: arguments(rng, *own[1:], dtype) for name, own in FUNCTIONS.items()}

  def each(operands):
    return {name: getattr(lax, name)(x) for name, x in operands.items()}

  ours = run_in_one_region(mapped_on_copies(each), operands)
  stock = run_stock(each, operands)
  for name, x in operands.items():
    exact = FUNCTIONS[name][0](x.astype(np.longdouble))
    ulp = np.spacing(abs(exact).astype(dtype))
    error, stock_error = ((abs(y[name] - exact) / ulp).max() for y in (ours, stock))
    assert error <= max(2, stock_error), name


@pytest.mark.parametrize("dtype", REALS)
def test_functions_at_special_values(dtype):
  x, y = all_pairs(dtype)
  x = np.where(abs(x) == np.finfo(dtype).tiny, x * 2**20, x)  # XLA flushes some on their way.
  functions = unary(" ".join(FUNCTIONS))
  in_the_library = binary("pow atan2")
  functions["slope of tanh"] = lambda x, y: jax.grad(jnp.tanh)(jnp.clip(x, -1, 1))
  in_the_library["integer exponent"] = lambda x, y: lax.pow(x, jnp.int32(3) + (y > 0))
  functions["reciprocal"] = lambda x, y: lax.integer_pow(x, -2)
  assert_as_xla(functions | unless_emulated(in_the_library), x, y, ulps=40)


def test_no_lane_affects_another():
  x = np.linspace(-3, 3, 48, dtype=np.float32)
  wild = np.where(np.arange(48) % 2, x, np.resize(np.float32([np.nan, 1e30, -np.inf]), 48))
  f = mapped_on_copies(lambda x: [getattr(lax, name)(x) for name in FUNCTIONS])
  for alone, mixed in zip(run_in_one_region(f, x), run_in_one_region(f, wild), strict=True):
    np.testing.assert_array_equal(alone[1::2], mixed[1::2])


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_numbers(dtype):
  functions = binary("add sub mul eq ne") | POWERS
  functions |= unary("neg abs sign square real imag conj exp")
  functions["div"] = lambda x, y: x / (y + 9)
  functions["complex"] = lambda x, y: lax.complex(x.real, y.imag)
  in_the_library = unary("log sqrt sin cos tanh") | {
    "pow": lambda x, y: (x + 9) ** (y / 4),
    "zero to a power": lambda x, y: (x * 0) ** jnp.complex_(abs(y)).astype(dtype),
    "below the cut": lambda x, y: [f(jnp.conj(x)) for f in (jnp.sqrt, jnp.log)],
  }
  assert_as_xla(functions | unless_emulated(in_the_library), *all_pairs(dtype), ulps=40)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_numbers_are_finite_where_xlas_are(dtype):
  huge = float(np.finfo(dtype).max) / 4
  values = [0, 1 + 2j, huge + huge * 1j, 8 / huge * 1j, np.inf, complex(1, np.inf), np.nan]
  x, y = (z.ravel().astype(dtype) for z in np.meshgrid(values, values))
  functions = binary("div") | unary("abs") | unless_emulated(unary("sqrt log"))
  finite = {name: lambda x, y, f=f: jnp.isfinite(f(x, y)) for name, f in functions.items()}
  assert_as_xla(finite, x, y)


def drawn(dtype, *shape):
  """Small integers, so that sums are exact in any order. Reals have special values in places."""
  rng = np.random.default_rng(len(shape))
  x = rng.integers(-3, 4, (2, 37, *shape))
  x = (x[0] + 1j * x[1] if dtype.startswith("complex") else x[0]).astype(dtype)
  if dtype in REALS:
    x[rng.random(x.shape) < 0.03] = np.nan
    x[rng.random(x.shape) < 0.03] = np.inf
    x[rng.random(x.shape) < 0.1] = -0.0
  return x


@pytest.mark.parametrize("dtype", ["bool", "int32", "float32", "complex128"])
def test_rearranging(dtype):
  functions = {
    "transpose": lambda x: x.transpose(2, 0, 1),
    "reshape": lambda x: (x.reshape(6, 1, 4), lax.reshape(x, (4, 6), (2, 0, 1))),
    "squeeze": lambda x: x[:1].squeeze(0),
    "broadcast": lambda x: jnp.broadcast_to(x[:, :1], (5, 2, 3, 4))[3],
    "slice": lambda x: lax.slice(x, (1, 0, 1), (2, 3, 4), (1, 2, 2)),
    "reverse": lambda x: lax.rev(x, (0, 2)),
    "concatenate": lambda x: jnp.concatenate([x, x[:, :0], x[:, 1:]], 1)[:, 1:4],
    "split": lambda x: jnp.split(x, [1, 3], 2),
    "stack": lambda x: jnp.stack(jnp.unstack(x, axis=1)[::-1], 2),
    "tile": lambda x: jnp.tile(x, (1, 2, 1))[:, 2:5],
    "pad": lambda x: lax.pad(x, x[0, 0, 0], [(1, -1, 0), (-1, 0, 1), (0, -3, 0)]),
    "triangle": lambda x: jnp.tril(x),
    "select": lambda x: lax.select_n((x[0] != 0) + jnp.int32(x[1] != 0), x[0], x[1], x[0, ::-1]),
    "copy": lambda x: lax.stop_gradient(jnp.copy(jax.device_put(x))),
  }
  assert_as_xla(functions, drawn(dtype, 2, 3, 4))


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float32", "float64", "complex64"])
def test_reductions(dtype):
  functions = {
    "sum": lambda x: (x.sum(0), x.sum(), x[:0].sum(0), jnp.tile(x, (9, 1)).sum()),
    "product": lambda x: x.prod(1),
    "cumsum": lambda x: [jnp.cumsum(x, 1) + 1, lax.cumsum(x, 0, reverse=True) + 1],
    "cumprod": lambda x: jnp.cumprod(x, 1),
    "dot": lambda x: [y + 1 for y in (x @ x.T, x[0] @ x[1], x.T @ x[:, 0], x[:1].T @ x[:1])],
    "all": lambda x: [(x != 0).all(0), (x == 0).any(1), jnp.logical_xor.reduce(x == 1, 1)],
  }
  if dtype not in COMPLEXES:
    functions |= {
      "extremes": lambda x: (x.max(0), x.min(1), lax.cummax(x, 1), lax.cummin(x, 0)),
      "their places": lambda x: (x.argmax(1), x.argmin(0), x.argmax()),
      "sort": lambda x: (jnp.sort(x), jnp.argsort(x, 0), jnp.argsort(x, descending=True)),
      "two keys": lambda x: lax.sort((x[0], x[1], x[2]), num_keys=2),
    }
  x = drawn(dtype, 3, 7)
  assert_as_xla(functions, x + 0.5j if dtype in COMPLEXES else x, ulps=dtype in COMPLEXES and 4)


@pytest.mark.parametrize(
  "dtype, index",
  [("float32", "int32"), ("complex128", "int64"), ("int32", "uint32"), ("bool", "int32")],
)
@pytest.mark.parametrize("mode", ["clip", "fill", "promise_in_bounds"])
def test_indices_in_and_out_of_range(dtype, index, mode):
  constant = np.array([3, 0, 9, 3, -9])
  updates = ["max", "min"] * (dtype not in COMPLEXES)
  updates += ["add", "subtract", "multiply"] * (dtype != "bool")

  def with_indices(x, i):
    u = x[::-1, 1][: len(i)]
    return {
      "rows": x.at[i].get(mode=mode),
      "entries": x.at[i, i[::-1]].get(mode=mode),
      "set": x.at[i[0], 1:].set(x[0, :-1], mode=mode),
      **{name: getattr(x.at[i, 2], name)(u, mode=mode) for name in updates},
    }

  functions = {
    "own": with_indices,
    "constant": lambda x, i: with_indices(x, constant),
    "slice": lambda x, i: lax.dynamic_slice(x, (i[0], i[1]), (2, 3)),
    "update": lambda x, i: lax.dynamic_update_slice(x, x[:2, :3], (i[0], i[1])),
    "table": lambda x, i: jnp.asarray(drawn(dtype, 4)).at[i].get(mode=mode),
  }
  indices = np.random.default_rng(0).integers(-8, 9, (37, 4)).astype(index)
  indices[:2] = [[np.iinfo(index).max], [np.iinfo(index).min]]
  x = drawn(dtype, 5, 4)
  assert_as_xla(functions, np.where(x == 0, 1, x).astype(dtype), indices)


def test_pivots_out_of_range():
  pivots = np.random.default_rng(0).integers(-7, 8, (37, 4), dtype=np.int32)
  assert_as_xla({"pivots": lambda x: lax.linalg.lu_pivots_to_permutation(x, 5)}, pivots)


def test_loops_and_branches():
  def swap(carry, x):
    return (carry[1] + x, carry[0]), (carry[0], x[:1])

  def halve_until_small(x):
    return lax.while_loop(lambda s: abs(s[0]).max() > 1, lambda s: (s[0] / 2, s[1] + 1), (x, 0))

  def branch(i, x):
    x = lax.dynamic_update_index_in_dim(x, x[i] - x[0], i + 1, 0)
    return lax.switch(i - 1, [lambda x: x + 1, jnp.negative, lambda x: x[::-1]], x)

  functions = {
    "scan": lambda x: lax.scan(swap, (x[0], x[1]), x),
    "backwards": lambda x: lax.scan(swap, (x[0], x[1]), x[::-1], reverse=True),
    "wide rows": lambda x: lax.scan(lambda c, y: (c + y, c), x.ravel(), jnp.stack([x.ravel()] * 3)),
    "while": lambda x: halve_until_small(x * 9),
    "nested": lambda x: lax.map(lambda y: jax.vmap(halve_until_small)(y * 5), x),
    "switch": lambda x: lax.fori_loop(0, 6, branch, x),
  }
  assert_as_xla(functions, drawn("int32", 5, 4).astype(np.float32))


def test_every_entry_of_the_table_is_tested_here():
  tested = """
    abs acos acosh add and argmax argmin asin asinh atan atan2 atanh bitcast_convert_type
    broadcast_in_dim cbrt ceil clamp complex concatenate cond conj convert_element_type copy cos
    cosh cummax cummin cumprod cumsum device_put div dot_general dynamic_slice
    dynamic_update_slice eq eq_to le_to lt_to erf erfc exp exp2 expm1 floor gather ge gt imag
    integer_pow iota is_finite le log log1p log2 logistic lt lu_pivots_to_permutation max min mul
    ne neg not or pad pow real reduce_and reduce_max reduce_min reduce_or reduce_prod reduce_sum
    reduce_xor rem reshape rev round rsqrt scan scatter scatter-add scatter-max scatter-min
    scatter-mul scatter-sub select_n shift_left shift_right_arithmetic shift_right_logical sign
    sin sinh slice sort split sqrt square squeeze stack stop_gradient sub tan tanh tile transpose
    unstack while xor
  """
  made_by_transformations = {
    "add_any",
    "empty",
    "empty2",
    "name",
    "one_minus_square",
    "pvary",
    "remat2",
    "stage",
  }
  in_expanding_test = {"iota_2x32_shape", "random_unwrap", "random_wrap", "threefry2x32"}
  assert RULES.keys() == set(tested.split()) | made_by_transformations | in_expanding_test
