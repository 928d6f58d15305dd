"""Small batched products are ours, and every other use of `dot_general` is exactly stock's."""

import collections
import functools
import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
import matrices
import ratios
from fresh_process import run_python
from serving import DTYPES, lower, run_kernel, run_stock, served_ops

pytestmark = pytest.mark.usefixtures("without_regions")

A, B = (matrices.random((64, 8, 8), np.complex64, seed) for seed in (0, 1))

# Transposes, vectors, outer and inner products, and axes in any number and order.
SPECS = [
  *(f"b{x},b{y}->bik" for x in ("ij", "ji") for y in ("jk", "kj")),
  *("bij,bj->bi", "bji,bj->bi", "bj,bjk->bk", "bj,bkj->bk", "bj,bj->b", "bi,bk->bik"),
  *("bcij,cbjk->bcik", "ijb,jbk->bik", "bijl,bljk->bik", "bijl,bkj->bilk", "bil,bk->bilk"),
]


def assert_product(result, spec, a, b):
  exact, size = (np.einsum(spec, f(ratios.widen(a)), f(ratios.widen(b))) for f in (np.array, abs))
  terms = a.size * b.size // (result.size * len(result)) + 2  # At least as many as are summed.
  assert result.shape == exact.shape
  assert (abs(result - exact) <= terms * matrices.eps(a.dtype) * size).all(), spec


@pytest.mark.parametrize("dtype", DTYPES)
def test_products_are_accurate_in_every_layout(dtype, forced):
  cases = []
  for sizes in (
    (2, 2, 2),
    (3, 3, 3),
    (4, 4, 4),
    (1, 5, 2),
    (7, 3, 9),
    (16, 17, 5),
    (9, 5, 16),
    (11, 19, 37),
  ):
    size = dict(zip("ijkbcl", (*sizes, 19, 2, 3), strict=True))
    for spec in SPECS:
      shapes = [tuple(map(size.get, axes)) for axes in re.split("[,-]", spec)[:2]]
      cases.append((spec, [matrices.random(s, dtype, seed) for seed, s in enumerate(shapes)]))

  def f(operands):
    return [jnp.einsum(spec, *pair) for (spec, _), pair in zip(cases, operands, strict=True)]

  operands = [pair for _, pair in cases]
  assert "dot_general" not in re.sub(r"loc\(.*", "", lower(f, operands).as_text())
  for (spec, pair), result in zip(cases, run_kernel("matmul", f, operands), strict=True):
    assert_product(result, spec, *pair)


def test_transposed_operands_and_gradients_need_no_copy():
  def f(a, b):
    return jnp.einsum("bji,bkj->bik", a, b)

  assert not re.search(r" (transpose|copy)\(", lower(f, A, B).compile().as_text())
  gradient = jax.grad(lambda a, b: abs(f(a, b)).sum(), (0, 1))
  np.testing.assert_allclose(
    run_kernel("matmul", gradient, A, B),
    run_stock(gradient, A, B),
    atol=300 * matrices.eps(A.dtype),
  )


def test_nan_and_infinity_stay_in_their_own_product():
  a = A.real[:, :6, :6].copy()
  a[3, 1, 2], a[4, 0, 0] = np.nan, np.inf
  result = run_kernel("matmul", jnp.matmul, a, np.ones_like(a))
  assert np.argwhere(~np.isfinite(result).all(axis=2)).tolist() == [[3, 1], [4, 0]]
  assert (result[4, 0] == np.inf).all()


REAL = A.real[:, :6, :6]


@pytest.mark.parametrize(
  "f, args",
  [
    (jnp.matmul, (A[0], B[0])),
    (jnp.matmul, (A[:1], B[:1])),
    (lambda a, b: jnp.einsum("bij,jk", a, b), (A, B[0])),
    (jnp.matmul, [np.ones((64, 4, 100), np.complex64), np.ones((64, 100, 4), np.complex64)]),
    (jnp.matmul, [REAL.astype(jnp.bfloat16)] * 2),
    (jnp.matmul, [REAL.astype(np.int32)] * 2),
    (lambda a, b: lax.dot_general(a, b, (((2,), (1,)), ((0,), (0,)))), (REAL, REAL.astype(float))),
    (lambda a: jnp.matmul(a, a, preferred_element_type=np.float64), (REAL,)),
    (lambda a: jnp.matmul(a, a, precision=lax.DotAlgorithmPreset.F32_F32_F32), (REAL,)),
  ],
)
def test_other_products_are_left_to_stock(f, args):
  assert not served_ops(lower(f, *args).as_text())


@pytest.mark.parametrize("dtype", DTYPES)
def test_products_that_xla_fuses_or_compiles_into_a_loop_lower_as_in_stock(dtype):
  products = [
    ("i,i->i", (8,), (8,)),
    ("bi,bi->bi", (20_000, 8), (20_000, 8)),
    ("bi,bi->b", (100_000, 8), (100_000, 8)),
    ("ib,ib->b", (4, 200_000), (4, 200_000)),
    ("bi,bj->bij", (20_000, 16), (20_000, 16)),
    ("bij,bjk->bik", (20_000, 8, 1), (20_000, 1, 8)),
    ("bij,bjk->bik", (20_000, 1, 8), (20_000, 8, 1)),
    ("bij,bjk->bik", (1, 8, 8), (1, 8, 8)),
    ("bij,bjk->bik", (2, 3, 3), (2, 3, 3)),
  ]
  for spec, *shapes in products:
    args = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
    assert not served_ops(lower(functools.partial(jnp.einsum, spec), *args).as_text()), spec


def test_complex_products_with_a_vector_are_served():
  assert served_ops(lower(jax.vmap(jnp.dot), A, B[:, 0]).as_text()) == {"matmul"}


TRANSFORMER = """
  import hashlib, jax, jax.numpy as jnp, numpy as np

  def block(w, x):
    q, k, v = (jnp.einsum("btd,dhe->bhte", x, m.reshape(64, 4, 16)) for m in w[:3])
    x += (jax.nn.softmax(q @ k.mT / 4) @ v).swapaxes(1, 2).reshape(x.shape) @ w[3]
    return (jax.nn.gelu(x @ w[4]) @ w[5]).var()

  for tokens in 16, 32:
    args = np.ones((6, 64, 64), np.float32), np.ones((8, tokens, 64), np.float32)
    print(hashlib.sha256(jax.jit(jax.grad(block)).lower(*args).as_text().encode()).hexdigest())
  a = np.ones((64, 6, 6), np.float32)
  print("@jax_linalg_" in jax.jit(jnp.matmul).lower(a, a).as_text())
"""


def test_a_transformer_lowers_exactly_as_in_stock_and_the_switches_work():
  on, skipped, off = (
    run_python(TRANSFORMER, **switch)[0].split()
    for switch in (
      {"JAX_LINALG_SKIP": "region"},  # A region may hold the softmax.
      {"JAX_LINALG_SKIP": "region,matmul"},
      {"JAX_LINALG": "0"},
    )
  )
  assert on[:2] == skipped[:2] == off[:2]
  assert (on[2], skipped[2], off[2]) == ("True", "False", "False")


def compiled(f, args):
  text = lower(f, *args).compile().as_text()
  found = re.findall(r" (all-\w+|all-to-all|collective-\w+|reduce-scatter)\(", text)
  return served_ops(text), collections.Counter(found)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_no_sharding_gains_a_collective(axis_type):
  mesh = jax.make_mesh((2,), ("x",), axis_types=(axis_type,))
  batch, rows, columns = P("x"), P(None, "x"), P(None, None, "x")
  for specs in (batch, batch), (rows, P()), (P(), columns), (columns, rows):
    args = [jax.device_put(x, NamedSharding(mesh, s)) for x, s in zip((A, B), specs, strict=True)]
    wanted = P() if axis_type == AxisType.Explicit and specs == (columns, rows) else None

    def f(a, b, wanted=wanted):
      return jnp.einsum("bij,bjk->bik", a, b, out_sharding=wanted)

    with jax.set_mesh(mesh):
      served, collectives = compiled(f, args)
      with jax_linalg.disabled():
        assert collectives == compiled(f, args)[1]
    assert bool(served) == (axis_type == AxisType.Explicit and specs == (batch, batch))


def test_shard_map_gets_the_kernel_unless_an_axis_is_left_to_the_compiler():
  mesh = jax.make_mesh((2, 2), ("x", "y"), axis_types=(AxisType.Auto,) * 2)
  for manual in map(set, itertools.accumulate("xy")):
    f = jax.shard_map(jnp.matmul, mesh=mesh, in_specs=P("x"), out_specs=P("x"), axis_names=manual)
    assert compiled(f, (A, B)) == ({"matmul"} if "y" in manual else set(), {})
    assert bool(jax_linalg.explain(f, A, B)[0].kernel) == ("y" in manual)
