"""A region does no more work than its program. The tests count the IR's operations, not time."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax, vmap

from everyday_operands import advance, definite, normal, place_of
from jax_linalg._regions.ir import instructions as ir
from regions import compiled_programs, forcing_regions, operations_outside
from serving import lower

BATCH, STEPS = 64, 100
A, X = definite(BATCH, 3), normal(BATCH, 3)


def passes_of(x):
  return (x.length or STEPS) if isinstance(x, ir.Loop) else 1


def operations_in(body, counts):
  """For one example, in the instructions for which `counts` holds."""
  total = 0
  for x in body:
    if isinstance(x, ir.Product):
      operations = x.results.size * x.a.shape[2]
    else:
      operations = max(
        [x.results.size, *(cells.size for cells in x.cells_read() if not isinstance(x, ir.Map))]
      )
    inner = sum(operations_in(body, counts) for body in x.bodies)
    total += passes_of(x) * (operations * counts(x) + inner)
  return total


def work(f, *args, counts=lambda x: True, held=("while",)):
  """The operations of all regions for all examples, having checked that they hold the loops."""
  with forcing_regions():
    assert operations_outside(lower(f, *args).as_text()).isdisjoint(held)
  return sum(x.batch * operations_in(x.instructions, counts) for x in compiled_programs(f, *args))


def is_map(operation):
  return lambda x: isinstance(x, ir.Map) and x.operation == operation


def counted(step, start):
  return lax.fori_loop(0, STEPS, step, start)


def until_each_is_done(step, start):
  return lax.fori_loop(0, place_of(start[0][0], STEPS), step, start)


UPDATES = {
  "row": lambda i, x, buffer: buffer.at[i].set(x),
  "slice": lambda i, x, buffer: lax.dynamic_update_slice_in_dim(buffer, x[None], i, 0),
  "row of its own": lambda i, x, buffer: buffer.at[place_of(x[0], len(buffer))].set(x),
  "histogram": lambda i, x, buffer: buffer.at[place_of(x, len(buffer)), 0].add(1),
  "row from an earlier one": lambda i, x, buffer: buffer.at[i].set(x + buffer[i - 2]),
  "two in turn": lambda i, x, buffer: buffer.at[i].set(x).at[i + 1].max(x),
  "in a branch": lambda i, x, buffer: lax.cond(i % 3, lambda: buffer.at[i].set(x), lambda: buffer),
  "in an inner loop": lambda i, x, buffer: lax.fori_loop(
    0, 2, lambda k, b: b.at[i + k].add(x), buffer
  ),
}


@pytest.mark.parametrize(
  "name, loop",
  [
    *((name, counted) for name in UPDATES),
    ("row", until_each_is_done),
    ("histogram", until_each_is_done),
  ],
)
def test_a_loop_that_updates_a_buffer_pays_for_its_size_once(name, loop):
  def work_for(rows):
    def f(a, x):
      def step(i, carry):
        return advance(a, carry[0]), UPDATES[name](i, *carry)

      return loop(step, (x, jnp.zeros((rows, 3), x.dtype)))

    return work(vmap(f), A, X)

  assert work_for(3000) - work_for(1000) <= 4 * BATCH * 2000 * 3


LOOKUPS = {
  "entry": lambda table, i, j: table[i, j],
  "in a part": lambda table, i, j: table[1:, ::2][i, j],
  "transposed": lambda table, i, j: table.T[j, i],
  "flattened": lambda table, i, j: table.ravel()[i + j],
  "window": lambda table, i, j: lax.dynamic_slice(table, (i, j), (2, 2)),
}


@pytest.mark.parametrize("dtype", ["bool", "float32"])
def test_a_lookup_costs_the_same_in_any_shared_table(dtype):
  def f(table, a, x):
    i, j, _ = place_of(advance(a, x), 40)
    return {name: lookup(table, i, j) for name, lookup in LOOKUPS.items()}

  def work_for(size):
    return work(
      vmap(f, (None, 0, 0)), jax.ShapeDtypeStruct((size, size), dtype), A, X, held=["gather"]
    )

  assert work_for(100) == work_for(3000) < 200 * BATCH


def test_work_that_no_step_changes_is_done_once():
  def f(a, x):
    return counted(lambda i, x: advance(jnp.linalg.inv(jnp.cos(a)), x), x)

  assert work(vmap(f), A, X, counts=is_map("cos")) == BATCH * 9
  assert work(vmap(f), A, X, counts=lambda x: isinstance(x, ir.Kernel)) < BATCH * 50


def test_a_gradient_stacks_nothing_that_no_step_changes():
  def loss(a, x):
    return counted(lambda i, x: advance(jnp.cos(a) * jnp.eye(3, dtype=a.dtype), x), x).sum()

  assert work(jax.grad(loss), A, X, counts=lambda x: isinstance(x, ir.Write)) <= BATCH * (
    9 + STEPS * 9
  )


def relaxed(t, count):
  return lax.fori_loop(0, count, lambda i, s: 0.9 * s + jnp.sqrt(t + s), t)


SHARED = {
  "a function of each step's row": lambda t, count: jnp.sqrt(t + normal(40) ** 2).mean(),
  "an inner loop": lambda t, count: relaxed(t, 50),
  "an inner loop of unknown length": relaxed,
}


@pytest.mark.parametrize("name", SHARED)
def test_work_that_all_examples_share_is_done_once(name):
  def f(ts, count, a, x):
    return lax.scan(lambda x, t: (advance(a, x) * SHARED[name](t, count), None), x, ts)[0]

  def roots(batch):
    args = abs(normal(STEPS)), 50, definite(batch, 3), normal(batch, 3)
    return work(vmap(f, (None, None, 0, 0)), *args, counts=is_map("sqrt"), held=["tanh"])

  assert roots(640) == roots(64)


def test_a_large_product_that_sums_over_the_batch_stays_a_product():
  def f(a, x, w):
    def step(carry, _):
      x, total = carry
      return (advance(a, x), total + (x @ w).T @ (x @ w)), None

    return lax.scan(step, (x, jnp.zeros((w.shape[1],) * 2, x.dtype)), length=STEPS)[0][1]

  a, x, w = definite(4000, 2), normal(4000, 2), normal(2, 32)
  sums = [
    buffer
    for program in compiled_programs(f, a, x, w, forced=False)
    for buffer in program.results
    if buffer.sums != "none"
  ]
  assert all(buffer.size < 32 * 32 for buffer in sums), "it is an outer product for each example"


def test_a_scatter_into_a_shared_array_touches_only_its_updates():
  def work_for(size):
    def f(a, x):
      x = advance(a, x)
      return jax.ops.segment_sum(x, place_of(x[:, 0], size), size)

    return work(f, A, X, counts=lambda x: isinstance(x, ir.Write) and x.adds, held=["scatter"])

  assert work_for(50) == work_for(50_000) == 3 * BATCH
