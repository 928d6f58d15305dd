"""Our ops compose with JAX's linear primitives, under vmap and transposition.

Each primitive stands between two layers of kernels. The reference does the same arithmetic on one
device, with stock JAX and no collective.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from accuracy import assert_close
from hlo import collectives
from serving import served_ops
from sharded import compile_quickly, operands

pytestmark = pytest.mark.usefixtures("without_regions")

MESH = Mesh(np.array(jax.devices()), ("x",))
SPLIT = NamedSharding(MESH, P("x"))
GROUPS = {"whole mesh": None, "groups": [[0, 2, 4, 6], [1, 3, 5, 7]]}

# The axes are the device, the batch on it, and the matrix.
ARRAYS = operands((8, 16), np.complex128)
A, X = ARRAYS["square"] + np.eye(4), ARRAYS["rhs"]


def between_kernels(middle):
  """A function that is linear in `x`."""

  def f(a, x):
    y = middle(jnp.fft.fft(lax.linalg.triangular_solve(a, x, left_side=True), axis=-2))
    return jax_linalg.solve(a, y)

  return f


def transformed(middle):
  """Values, vmap, the transpose, and vmap of the transpose."""
  f = between_kernels(middle)

  def run(a, x):
    forward, xs = functools.partial(f, a), jnp.stack([x, 1j * x[:, ::-1]], axis=1)
    backward = jax.linear_transpose(forward, x)
    return forward(x), jax.vmap(forward, 1, 1)(xs), backward(x), jax.vmap(backward, 1, 1)(xs)

  return run


def assert_composes(middle, reference, collective):
  args = jax.device_put((A, X), SPLIT)
  compiled = compile_quickly(transformed(middle), *args)
  text = compiled.as_text()
  assert served_ops(text) >= {"triangular_solve", "fft", "solve"}
  assert collective in collectives(text) if collective else not collectives(text)
  with jax_linalg.disabled():
    expected = compile_quickly(transformed(reference), A, X)(A, X)
  assert_close(compiled(*args), expected)


def on_each_device(f):
  return jax.shard_map(f, mesh=MESH, in_specs=P("x"), out_specs=P("x"), check_vma=False)


def members(groups):
  """For each device, those of its group, and its own place among them."""
  rows = [next(g for g in groups or [range(8)] if device in g) for device in range(8)]
  return np.array(rows), np.array([row.index(device) for device, row in enumerate(rows)])


@pytest.mark.parametrize("place", [lax.with_sharding_constraint, jax.device_put])
def test_placement(place):
  assert_composes(lambda y: place(y, SPLIT), lambda y: y, None)


def test_placement_that_moves_the_data():
  other = NamedSharding(MESH, P(None, "x"))
  assert_composes(lambda y: lax.with_sharding_constraint(y, other), lambda y: y, "all-to-all")


@pytest.mark.parametrize("groups", GROUPS.values(), ids=GROUPS)
class TestCollectives:
  def test_psum_of_a_tree_of_mixed_dtypes(self, groups):
    def summing(total):
      def middle(y):
        whole, real, count = total((y, y.real, jnp.ones(y.shape, np.int32)))
        return (whole + real) / count

      return middle

    psum = on_each_device(lambda tree: lax.psum(tree, "x", axis_index_groups=groups))
    plain = functools.partial(jax.tree.map, lambda y: y[members(groups)[0]].sum(1))
    assert_composes(summing(psum), summing(plain), "all-reduce")

  def test_all_to_all(self, groups):
    peers, places = members(groups)

    def exchange(y):
      return lax.all_to_all(y, "x", 1, 1, axis_index_groups=groups, tiled=True)

    def plain(y):
      blocks = y.reshape(8, peers.shape[1], -1, *y.shape[2:])
      return blocks[peers, places[:, None]].reshape(y.shape)

    assert_composes(on_each_device(exchange), plain, "all-to-all")

  def test_all_gather(self, groups):
    peers, _ = members(groups)
    weights = np.arange(1, peers.shape[1] + 1).reshape(-1, 1, 1, 1)  # So that the order counts.

    def gather(y):
      return (lax.all_gather(y, "x", axis=1, axis_index_groups=groups) * weights).sum(1)

    assert_composes(on_each_device(gather), lambda y: (y[peers] * weights).sum(1), "all-gather")


@pytest.mark.parametrize(
  "window, collective",
  [((3, 1, 1, 1), "collective-permute"), ((1, 3, 1, 1), None)],
  ids=["across devices", "within each"],
)
def test_windowed_sums(window, collective):
  def sums(y):
    return lax.reduce_window(y, y.dtype.type(0), lax.add, window, (1,) * 4, "SAME")

  assert_composes(sums, sums, collective)
