"""Draws programs from what regions admit, and compares each with stock JAX.

  build/run stress regions [--count N] [--seed S]

A step usually treats the first axis as a batch, but now and then mixes along it. All sizes are
small, so the batch often has the size of another axis, or size one.
"""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import jax_linalg
from jax_linalg._plugin import failure
from regions import count_regions, forcing_regions
from serving import lower

STEPS = []


def step(weight):
  def enter(f):
    STEPS.extend([f] * weight)
    return f

  return enter


class Drawing:
  """A program in the making: it holds the arrays so far, and adds one with each step."""

  def __init__(self, seed, arrays, depth, may_use_while):
    self.rng = np.random.default_rng(seed)
    self.arrays = list(arrays)
    self.depth = depth
    self.may_use_while = may_use_while  # It has no reverse derivative.

  def run(self, count):
    for _ in range(count):
      x = self.pick(self.arrays[-2:] if self.chance(0.7) else self.arrays)
      self.arrays.append(self.pick(STEPS)(self, at_least(x, 2)))
    return self.arrays[-1]

  def pick(self, options):
    return options[self.rng.integers(len(options))]

  def chance(self, probability):
    return self.rng.random() < probability

  def axis(self, x):
    return 0 if self.chance(0.08) else int(self.rng.integers(1, x.ndim))

  def like(self, x):
    """Another array, in the shape and dtype of x."""
    return fit(self.pick(self.arrays), x)

  def matrices(self, x, rows, columns):
    x = at_least(x, 3)
    return reshape_to(x, (*x.shape[:-2], rows, columns))

  def size(self):
    return int(self.rng.integers(1, 5))

  def body(self):
    """A function that is the same each time that JAX traces it, and may use the arrays so far."""
    seed, count, outer = self.rng.integers(2**32), self.size(), self.arrays[-3:]
    return lambda *own: Drawing(seed, [*outer, *own], self.depth + 1, self.may_use_while).run(count)

  def integers(self, x, limit):
    """From -1 to `limit`, away from the values at which rounding could decide."""
    return jnp.floor((jnp.sin(7 * x.real + 0.1) + 1) * (limit + 1.9) / 2 - 0.97).astype("int32")


def at_least(x, rank):
  return x.reshape(x.shape + (1,) * (rank - x.ndim))


def reshape_to(x, shape):
  while x.ndim > len(shape):
    x = x.mean(-1)
  x = at_least(x, len(shape))
  for axis, size in enumerate(shape):
    if x.shape[axis] < size:
      x = jnp.concatenate([x * (1 - 0.3 * i) for i in range(-(-size // x.shape[axis]))], axis)
    x = lax.slice_in_dim(x, 0, size, axis=axis)
  return x


def fit(x, like):
  return reshape_to(x if jnp.iscomplexobj(like) else x.real, like.shape).astype(like.dtype)


def bounded(x):
  return x / (1 + 0.25 * (x * x.conj()).real.astype(x.dtype))


@step(5)
def function(d, x):
  options = [jnp.sin, jnp.cos, jnp.exp, jnp.negative, jnp.square, jnp.conj, lambda x: 2 - x / 3]
  options += [lambda x: jnp.log(3 + x), lambda x: jnp.sqrt(2 + x), lambda x: 1 / (2 + x) ** 2]
  if not jnp.iscomplexobj(x):
    options += [jnp.tanh, jnp.arctan, jax.nn.softplus, jax.nn.sigmoid, lambda x: (2 + x) ** x]
  return d.pick(options)(bounded(x))


@step(5)
def arithmetic(d, x):
  y = d.like(x)
  if d.chance(0.3):
    y = lax.slice_in_dim(y, 0, 1, axis=d.axis(x))
  options = [jnp.add, jnp.subtract, jnp.multiply, lambda x, y: x / (2 + bounded(y))]
  options.append(lambda x, y: jnp.where(d.integers(x, 1) > 0, x, y))
  return d.pick(options)(x, y)


@step(1)
def conversion(d, x):
  dtype = d.pick(["float32", "float64", "complex64", "complex128"])
  if dtype.startswith("complex"):
    return (x + 0.5j * d.like(x)).astype(dtype)
  return x.real.astype(dtype) + d.integers(x, 3) % d.pick([2, 3]) / 4


@step(5)
def rearrangement(d, x):
  axis, other = d.axis(x), d.axis(x)
  padding = [(1, -1, 1) if i == axis else (0, 0, 0) for i in range(x.ndim)]
  options = [
    lambda: x.swapaxes(axis, other),
    lambda: jnp.flip(x, axis),
    lambda: jnp.roll(x, 1, axis),
    lambda: x.reshape(*x.shape[:axis], -1)[..., :9],
    lambda: jnp.stack([x, d.like(x)], axis) if x.ndim < 4 else x,
    lambda: jnp.concatenate([d.like(x), x], axis).take(np.arange(x.shape[axis]) * 2, axis),
    lambda: lax.pad(x, jnp.ones((), x.dtype), padding)[(slice(0, 19),) * x.ndim],
    lambda: jnp.tril(at_least(x, 3)) + jnp.arange(x.shape[-1], dtype=x.dtype).sum(),
    lambda: x + lax.broadcasted_iota(x.dtype, x.shape, axis) / 8,
  ]
  return d.pick(options)()


@step(4)
def reduction(d, x):
  axis = d.axis(x) if d.chance(0.8) else 0
  distinct = x.real + 1e-2 * jnp.sqrt(lax.broadcasted_iota(x.real.dtype, x.shape, axis))
  options = [
    lambda: x - x.mean(axis, keepdims=True) / 2,
    lambda: x.sum(axis, keepdims=axis == 0),
    lambda: bounded(x).prod(axis, keepdims=True),
    lambda: jnp.cumsum(x, axis) / 2,
    lambda: distinct.max(axis, keepdims=True),
    lambda: x * distinct.argmin(axis, keepdims=True) / 4,
    lambda: jnp.sort(distinct, axis),
  ]
  return d.pick(options)()


@step(3)
def indexing(d, x):
  axis = d.axis(x)
  indices = d.integers(d.like(x), x.shape[axis])
  one = lax.slice_in_dim(indices, 0, 1, axis=axis)
  each = indices.reshape(len(x), -1)[:, 0]
  options = [
    lambda: jnp.take_along_axis(x, indices, axis, mode="clip"),
    lambda: jnp.put_along_axis(x, one, 0.5, axis, inplace=False),
    lambda: jax.vmap(lambda x, i: x.at[i].add(x[0]))(x, each),
    lambda: jax.vmap(lambda x, i: lax.dynamic_slice_in_dim(x, i, 1))(x, each),
    lambda: x.at[each].get(mode="fill", fill_value=1),
    lambda: x.at[:, np.array([0, 0, -1])].add(0.25 * x[:, :1]),
    lambda: lax.dynamic_update_index_in_dim(x, d.like(x)[:, 0], each[0], 1),
  ]
  return d.pick(options)()


@step(1)
def noise(d, x):
  keys = jax.random.split(jax.random.key(d.size()), len(x))
  keys = jax.vmap(jax.random.fold_in)(keys, d.integers(x.reshape(len(x), -1)[:, 0], 2) + 1)
  return x + jax.vmap(lambda key: jax.random.uniform(key, x.shape[1:], x.real.dtype))(keys)


@step(6)
def product(d, x):
  rows, depth, columns = d.size(), d.size(), d.size()
  a = d.matrices(x, rows, depth)
  b = reshape_to(d.like(a), (*a.shape[:-2], depth, columns))
  if d.chance(0.2):
    return a @ b.reshape(-1, depth, columns)[0]
  if d.chance(0.15):
    return jnp.einsum("b...ij,b...jk->...ik", a, b)[None] / len(a)
  return a @ b / 2


@step(6)
def factorisation(d, x):
  n = d.size()
  a = bounded(d.matrices(x, n, n))
  b = reshape_to(d.like(a), (*a.shape[:-1], d.size()))
  spread = jnp.diag(jnp.arange(n, dtype=a.dtype) * 9 + 5)
  general, definite = jnp.flip(a + spread, -2), a @ a.conj().mT / 4 + spread
  options = [
    lambda: jnp.linalg.cholesky(definite) / 4,
    lambda: jnp.linalg.solve(general, b) * 9,
    lambda: jnp.linalg.inv(general) * 9,
    lambda: jnp.linalg.slogdet(general)[1] / 9,
    lambda: jax.scipy.linalg.solve_triangular(
      definite, b, lower=d.chance(0.5), trans=d.pick("NTC")
    ),
    lambda: jnp.linalg.eigvalsh(definite) / 30,
    lambda: jnp.linalg.svdvals(general) / 30,
    lambda: abs(jnp.linalg.qr(general, mode="r") * jnp.eye(n, dtype=a.dtype) + 50) / 50,
    lambda: jnp.fft.fft(x) / 2,
    lambda: jax_linalg.solve(general, b) * 9,
  ]
  return d.pick(options)()


@step(4)
def control(d, x):
  if d.depth > 1:
    return x
  body, limit = d.body(), d.size()

  def update(x, *others):
    return bounded(fit(body(*others, x), x))

  def scan():
    def once(carry, row):
      return (update(carry[0] + fit(row, x)), carry[1] + carry[0].sum(0) / 8), carry[0]

    xs = jnp.moveaxis(d.like(x), d.axis(x), 0)[:5]
    (last, total), ys = lax.scan(once, (x, x[0]), xs, reverse=d.chance(0.5))
    return d.pick([last, total[None], ys.mean(0)])

  def each_until_done():
    def one(x, count):
      state = lax.while_loop(
        lambda s: s[1] < count, lambda s: (update(s[0]), s[1] + 1), (x[None], 0)
      )
      return state[0][0]

    return jax.vmap(one)(x, d.integers(x.reshape(len(x), -1)[:, 0], 2))

  def masked_until_all_are_done():
    """As libraries write such a loop, but now and then with a gap in its mask."""
    counts, gap = d.integers(x.reshape(len(x), -1)[:, 0], 2), d.pick([None] * 4 + [0, 1, 2])

    def once(state):
      flag, count, y = state
      masked = jnp.where(at_least(flag, x.ndim), update(y), y / 2 if gap == 0 else y)
      wants = count + 1 < counts
      return flag & (wants | (gap == 1)), jnp.where(flag, count + 1, count), masked

    start = jnp.zeros_like(counts)
    first = (start < counts) | (gap == 2)
    return lax.while_loop(lambda state: jnp.any(state[1] < counts), once, (first, start, x))[2]

  options = [
    scan,
    scan,
    lambda: lax.fori_loop(0, limit, lambda i, x: lax.cond(i % 2, update, jnp.cos, x), x),
    lambda: lax.cond(d.integers(x.ravel()[0], 1) > 0, update, jnp.sin, x),
    lambda: jax.vmap(lambda x: update(x[None])[0], d.pick([0, 1]))(x),
    lambda: jax.checkpoint(update)(x),
    lambda: jax.jit(update)(jax.jit(update)(x)),
  ]
  if d.may_use_while:
    options += [each_until_done, masked_until_all_are_done] * 2
  return d.pick(options)()


def draw(seed):
  """A function and its arguments."""
  rng = np.random.default_rng(seed)
  batch, dtype = rng.choice([1, 2, 3, 4, 4, 9, 17, 35]), rng.choice(["float32", "float64"])
  shapes = [(batch, *rng.integers(1, 5, rng.integers(1, 4))) for _ in range(3)]
  shapes[0] = (1, *shapes[0][1:])  # The examples share this one.
  args = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
  is_differentiated = rng.random() < 0.35

  def program(*args):
    drawing = Drawing(seed, args, depth=0, may_use_while=not is_differentiated)
    drawing.arrays.append(args[1] * fit(args[0], args[1][:1]))
    drawing.arrays.append(drawing.pick([product, factorisation])(drawing, drawing.arrays[-1]))
    return drawing.run(3 if is_differentiated else 7), drawing.pick(drawing.arrays[3:])

  def loss(*args):
    return sum(jnp.sin(x.real).sum() for x in program(*args))

  return jax.value_and_grad(loss, (0, 1, 2)) if is_differentiated else program, args


def check(seed):
  """Raises if the program's results are not stock's. Returns how many regions it has."""
  f, args = draw(seed)
  with forcing_regions():
    lowered = lower(f, *args)
  regions = count_regions(lowered.as_text())
  if not regions:
    return 0
  with jax_linalg.disabled():
    stock = lower(f, *args).compile()
  try:
    expected = jax.tree.leaves(jax.block_until_ready(stock(*args)))
  except jax.errors.JaxRuntimeError as error:
    if "fft_thunk" not in str(error):
      raise
    return 0  # XLA sometimes gives its own FFT a layout that it cannot run.
  ours = jax.tree.leaves(lowered.compile()(*args))
  # Any step may be in single precision. How far stock moves with its inputs shows what that costs.
  rng = np.random.default_rng(seed)
  nudged = [
    jax.tree.leaves(stock(*((x * rng.normal(1, 2e-6, x.shape)).astype(x.dtype) for x in args)))
    for _ in range(6)
  ]
  for i, (x, y) in enumerate(zip(ours, expected, strict=True)):
    movement = max(abs(np.asarray(own[i]) - y).max() for own in nudged)
    tolerance = 4 * movement + 3e-5 * (1 + abs(y).max())
    np.testing.assert_allclose(x, y, rtol=0, atol=tolerance, err_msg=f"seed {seed}", strict=True)
  return regions


def run(first, count):
  """Checks the programs of these seeds, prints each that fails, and returns how many do."""
  failures = with_regions = 0
  for done, seed in enumerate(range(first, first + count), 1):
    try:
      with warnings.catch_warnings():
        warnings.filterwarnings("always", "jax-linalg")
        with_regions += bool(check(seed))
      assert not failure.problems, failure.problems
    except Exception as error:
      failures += 1
      failure.problems.clear()
      print(f"FAILED: seed {seed}: {type(error).__name__}: {error}", flush=True)
    if done % 100 == 0 or done == count:
      print(f"{done} programs, {with_regions} with regions, {failures} failed", flush=True)
      jax.clear_caches()
  return failures
