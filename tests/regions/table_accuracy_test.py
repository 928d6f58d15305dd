"""Each primitive that a region admits means there what it means to XLA."""

import ctypes
import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.ad_checkpoint import checkpoint_name

from jax_linalg._jax.expansions import _jaxs_primitives
from jax_linalg._jax.graphs import walk
from jax_linalg._jax.reading import read_graph
from jax_linalg._regions.rules import RULES
from regions import mapped_on_copies, run_in_regions
from serving import IS_EMULATED, run_stock

REALS, COMPLEXES = ["float32", "float64"], ["complex64", "complex128"]
INTEGERS = ["int32", "uint32", "int64", "uint64"]
ALL = ["bool", *INTEGERS, *REALS, *COMPLEXES]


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


@dataclasses.dataclass
class Case:
  """Functions of one example, which all take the same operands."""

  functions: dict
  operands: list
  ulps: int = 0
  is_mapped: bool = True  # Or else they take the whole batch.

  def each(self, *example):
    return {name: f(*example) for name, f in self.functions.items()}

  @property
  def on_the_batch(self):
    return jax.vmap(self.each) if self.is_mapped else self.each

  def assert_as_xla(self):
    ours = run_in_regions(
      mapped_on_copies(self.each) if self.is_mapped else self.each, *self.operands
    )
    for name, expected in run_stock(self.on_the_batch, *self.operands).items():
      for x, y in zip(jax.tree.leaves(ours[name]), jax.tree.leaves(expected), strict=True):
        assert_same(x, y, name, self.ulps if y.dtype.kind in "fc" else 0)


MAKERS = []  # Each function that makes a case, with its first arguments.


def compared_with_xla(*arguments):
  """Makes a test of a function that gives a `Case` for each of these arguments."""

  def as_test(make):
    @pytest.mark.filterwarnings("ignore:Casting complex")
    @pytest.mark.parametrize("argument", arguments, ids=str)
    def test(argument):
      make(argument).assert_as_xla()

    MAKERS.append((make, arguments[0]))
    return test

  return as_test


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


@compared_with_xla("bool")
def test_truths(dtype):
  return Case(ORDER | BITS, all_pairs(dtype))


@compared_with_xla(*INTEGERS)
def test_integers_wrap_divide_and_shift(dtype):
  functions = binary("add sub mul div rem shift_left shift_right_logical shift_right_arithmetic")
  functions |= unary("neg sign square" + " abs" * dtype.startswith("int"))
  functions |= unary("population_count clz") | binary("mulhi" * hasattr(lax, "mulhi"))
  return Case(functions | ORDER | BITS | POWERS | WITH_CONSTANTS, all_pairs(dtype))


@compared_with_xla(*REALS)
def test_exact_operations_on_reals(dtype):
  functions = binary("add sub mul div nextafter") | unary(
    "neg sign abs square floor ceil is_finite sqrt round"
  )
  functions["to even"] = lambda x, y: lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)
  functions["bits"] = lambda x, y: lax.bitcast_convert_type(x, f"int{8 * x.dtype.itemsize}")
  functions |= binary("rem")
  return Case(functions | ORDER | POWERS | WITH_CONSTANTS, all_pairs(dtype))


@compared_with_xla(*ALL)
def test_conversions(dtype):
  functions = {to: functools.partial(lax.convert_element_type, new_dtype=to) for to in ALL}
  return Case(functions, [special_values(dtype)])


def test_constants_fold_as_they_would_run():
  def f(x, a, b, reals):
    # JAX would convert a bare constant itself, by NumPy's rules.
    return x + lax.div(a, b), x + lax.convert_element_type(lax.neg(reals), "int32")

  x, constants = np.arange(3, dtype=np.int32), (*all_pairs("int32"), special_values("float32"))
  ours = run_in_regions(mapped_on_copies(lambda x: f(x, *constants)), x)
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
  del FUNCTIONS["log2"]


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

  ours = run_in_regions(mapped_on_copies(each), operands)
  stock = run_stock(each, operands)
  for name, x in operands.items():
    exact = FUNCTIONS[name][0](x.astype(np.longdouble))
    ulp = np.spacing(abs(exact).astype(dtype))
    error, stock_error = ((abs(y[name] - exact) / ulp).max() for y in (ours, stock))
    assert error <= max(2, stock_error), name


@compared_with_xla(*REALS)
def test_functions_at_special_values(dtype):
  x, y = all_pairs(dtype)
  x = np.where(abs(x) == np.finfo(dtype).tiny, x * 2**20, x)  # XLA flushes some on their way.
  functions = unary(" ".join(FUNCTIONS)) | binary("pow atan2")
  functions["slope of tanh"] = lambda x, y: jax.grad(jnp.tanh)(jnp.clip(x, -1, 1))
  functions["integer exponent"] = lambda x, y: lax.pow(x, jnp.int32(3) + (y > 0))
  functions["reciprocal"] = lambda x, y: lax.integer_pow(x, -2)
  return Case(functions, [x, y], ulps=40)


def test_no_lane_affects_another():
  x = np.linspace(-3, 3, 48, dtype=np.float32)
  wild = np.where(np.arange(48) % 2, x, np.resize(np.float32([np.nan, 1e30, -np.inf]), 48))
  f = mapped_on_copies(lambda x: [getattr(lax, name)(x) for name in FUNCTIONS])
  for alone, mixed in zip(run_in_regions(f, x), run_in_regions(f, wild), strict=True):
    np.testing.assert_array_equal(alone[1::2], mixed[1::2])


@compared_with_xla(*COMPLEXES)
def test_complex_numbers(dtype):
  functions = binary("add sub mul eq ne") | POWERS
  functions |= unary("neg abs sign square real imag conj exp")
  functions["div"] = lambda x, y: x / (y + 9)
  functions["complex"] = lambda x, y: lax.complex(x.real, y.imag)
  functions |= unary("log sqrt sin cos tanh") | {
    "pow": lambda x, y: (x + 9) ** (y / 4),
    "zero to a power": lambda x, y: (x * 0) ** jnp.complex_(abs(y)).astype(dtype),
    "below the cut": lambda x, y: [f(jnp.conj(x)) for f in (jnp.sqrt, jnp.log)],
  }
  return Case(functions, all_pairs(dtype), ulps=40)


@compared_with_xla(*COMPLEXES)
def test_complex_numbers_are_finite_where_xlas_are(dtype):
  huge = float(np.finfo(dtype).max) / 4
  values = [0, 1 + 2j, huge + huge * 1j, 8 / huge * 1j, np.inf, complex(1, np.inf), np.nan]
  x, y = (z.ravel().astype(dtype) for z in np.meshgrid(values, values))
  functions = binary("div") | unary("abs") | unary("sqrt log")
  finite = {name: lambda x, y, f=f: jnp.isfinite(f(x, y)) for name, f in functions.items()}
  return Case(finite, [x, y])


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


@compared_with_xla("float32", "bool", "int32", "complex128")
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
    "copy": lambda x: lax.stop_gradient(jnp.copy(jax.device_put(checkpoint_name(x, "x")))),
  }
  return Case(functions, [drawn(dtype, 2, 3, 4)])


@compared_with_xla("float32", "int32", "uint64", "float64", "complex64")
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
      "top": lambda x: lax.top_k(x, 3),
      "two keys": lambda x: lax.sort((x[0], x[1], x[2]), num_keys=2),
    }
  x = drawn(dtype, 3, 7)
  return Case(functions, [x + 0.5j], ulps=4) if dtype in COMPLEXES else Case(functions, [x])


@compared_with_xla(
  "float32 int32 clip",
  "float32 int32 fill",
  "float64 int64 promise_in_bounds",
  "complex128 int64 fill",
  "complex64 uint32 clip",
  "int32 uint32 fill",
  "bool int32 promise_in_bounds",
)
def test_indices_in_and_out_of_range(settings):
  dtype, index, mode = settings.split()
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
  return Case(functions, [np.where(x == 0, 1, x).astype(dtype), indices])


@compared_with_xla("float32", "complex128")
def test_slices_that_all_examples_take_at_one_place(dtype):
  """`vmap` would make gathers and scatters of these."""

  def each_place(f):
    return lambda x, places: lax.map(lambda place: f(x, (np.int32(0), *place)), places)

  functions = {
    "slice": each_place(lambda x, start: lax.dynamic_slice(x, start, (37, 2, 3))),
    "update": each_place(lambda x, start: lax.dynamic_update_slice(x, -x[:, :2, :3], start)),
  }
  places = np.int32([[0, 0], [3, 1], [-2, 5], [99, -99]])
  return Case(functions, [drawn(dtype, 15, 4), places], is_mapped=False)


@compared_with_xla("int32")
def test_pivots_out_of_range(dtype):
  pivots = np.random.default_rng(0).integers(-7, 8, (37, 4), dtype=dtype)
  return Case({"pivots": lambda x: lax.linalg.lu_pivots_to_permutation(x, 5)}, [pivots])


@compared_with_xla("float32")
def test_loops_and_branches(dtype):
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
  return Case(functions, [drawn("int32", 5, 4).astype(dtype)])


@compared_with_xla(*REALS)
def test_formulas_and_what_transformations_make(dtype):
  def squares(x):
    return lax.scan(lambda c, y: (c * y, c), x[0], x)[1].sum()

  functions = {
    "polynomials": lambda x: [jnp.polyval(x[:n, 0], x[4]) for n in (1, 3, 5)],
    "long polynomial": lambda x: jnp.polyval(x.ravel(), x[0]),
    "logarithms of sums": lambda x: lax.cumlogsumexp(x, 1),
    "gamma": lambda x: (lax.lgamma(x + 2), lax.digamma(x + 2), lax.erf_inv(x / 3)),
    "gradient": jax.grad(lambda x: jax.checkpoint(squares)(x) + (x * x).sum()),
    "unwritten": lambda x: lax.empty(x.shape, x.dtype).at[:].set(x),
  }
  for name in "fma", "fmuladd":
    if hasattr(lax, name):
      functions[name] = lambda x, name=name: getattr(lax, name)(*x[:3])
  return Case(functions, [abs(drawn("int32", 5, 4)).astype(dtype) / 2 + 1], ulps=40)


@compared_with_xla(*REALS)
def test_primitives_that_jax_lowers_to_a_formula(dtype):
  names = "bessel_i0e sinpi cospi tanpi asinpi acospi atanpi exp2m1 log2p1"
  if jax.__version_info__ >= (0, 12, 2):  # Earlier, XLA had this formula.
    names += " bessel_i1e"
  functions = unary(" ".join(name for name in names.split() if hasattr(lax, name)))
  if hasattr(lax, "atan2pi"):
    functions["atan2pi"] = lambda x, y: lax.atan2pi(x, y[0])
  x = np.concatenate([special_values(dtype), np.linspace(-3, 3, 25, dtype=dtype)])
  x = np.where(abs(x) == np.finfo(dtype).tiny, 0, x).reshape(-1, 2)
  return Case(functions, [x, x[::-1]], ulps=8)


@compared_with_xla("uint32")
def test_random_bits(dtype):
  def draws(data):
    key = jax.random.clone(jax.random.wrap_key_data(data))
    return jax.random.bits(key, (2, 3), dtype), jax.random.key_data(jax.random.split(key, 3))

  return Case(
    {"draws": draws}, [np.random.default_rng(0).integers(2**32, size=(37, 2), dtype=dtype)]
  )


# Primitives that no plain function traces to. Each must have the very rule of the other.
ALIASES = {
  "empty2": "empty",
  "pvary": "copy",
  "stage": "copy",
}


@pytest.mark.skipif(IS_EMULATED, reason="the same cases serve a CPU")
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_the_cases_use_every_primitive_that_has_a_rule():
  used = set()
  for make, argument in MAKERS:
    case = make(argument)
    jaxpr = jax.make_jaxpr(case.on_the_batch)(*case.operands)
    used.update(
      node.name for node in walk(read_graph(jaxpr, "cpu", is_split=False, screen=print).nodes)
    )
  in_this_jax = {primitive.name for primitive in _jaxs_primitives()}
  used.update(
    name for name, other in ALIASES.items() if other in used and RULES[name] is RULES[other]
  )
  assert RULES.keys() & in_this_jax <= used
