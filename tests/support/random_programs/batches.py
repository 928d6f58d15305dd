"""The steps on a whole batch, and drawing a program."""

import jax

import jax_linalg
from random_programs import control, steps
from random_programs.control import Carry, latest
from random_programs.scopes import FOR_VALUES, Drawing, Scope, Unsuitable
from random_programs.source import Program, Statement
from random_programs.steps import STEPS, options, step

BATCH_STEPS = []


def batched(scope):
  """Real numbers for each example."""
  known = scope.find(lambda x: x.kind == "real" and scope.affords(x.size), is_batched=True)
  return known or scope.fresh((scope.batch, *scope.short_shape()), batch_axis=0)


def _batch_first(scope, x):
  return scope.let(f"jnp.moveaxis({x}, {x.batch_axis}, 0)", batch_axis=0) if x.batch_axis else x


def _for_each_example(scope, x, draw_results):
  """The `vmap` of a function of x, and perhaps of other arrays of the batch."""
  body = Scope(scope.drawing, None, scope, "vmap", scope.batch)
  if (other := scope.find(lambda y: y is not x, is_batched=True)) and scope.chance(0.5):
    body.part_of(other, other.batch_axis)
  results, axis = control.mapped(scope, body, draw_results(body, body.part_of(x, x.batch_axis)))
  for result in results:
    result.batch_axis = axis
  return results


@step(8, BATCH_STEPS)
def each_example(scope):
  def results(body, _):
    body.take_steps(STEPS, body.between(2, 7 if scope.depth == 0 else 4))
    return latest(body, 3)

  _for_each_example(scope, batched(scope), results)


@step(1, BATCH_STEPS)
def shared_work(scope):
  scope.take_steps(STEPS, 1)


SUMS = options("""
  {x}.sum(0) / {n}; {x}.mean(0); {x}.mean(); jnp.sum({x} ** 2) / {n}; {x}.mean(0) - 1
  jnp.var({x}, 0); jnp.tensordot({x}, jnp.cos({x}), (0, 0)) / {n}; jnp.sum({x} > 0, dtype={x}.dtype)
  {x}.reshape({n}, -1)[:, 0] @ {x}.reshape({n}, -1) / {n}
""")
OTHER_SUMMARIES = options(
  "{x}.max(0); {x}[0]; jsp.special.logsumexp({x}, 0); jnp.tanh({x}).prod(0)"
)
ON_THE_BATCH = options("""
  {x} - {x}.mean(0); nn.softmax({x}, 0); jnp.roll({x}, 1, 0); {x}[::-1]; jnp.cumsum({x}, 0) / {n}
  {x}.at[0].set(1); ({x}.T + jnp.arange({n}) / {n}).T.astype({x}.dtype)
  jnp.sin({x}.ravel()).reshape({x}.shape); {x}.reshape({n}, -1)
  jnp.tanh({x}.reshape(2, -1, *{x}.shape[1:])).reshape({x}.shape)
  {x}[jnp.argsort({x}.reshape({n}, -1)[:, 0])]
  {x} + random.uniform(random.key(0), {x}.shape, {x}.dtype)
  {x}[jnp.arange({n}), jnp.arange({n}) % {x}.shape[1]]
""")


def summary(scope):
  """An array without the batch, which is usually a sum over it."""
  x = _batch_first(scope, batched(scope))
  if scope.chance(0.25):
    bins = scope.pick([3, 20, 500, 6000])
    (i,) = _for_each_example(scope, x, lambda body, _: (steps.index(body, bins, may_stray=True),))
    start = scope.fresh((bins, *x.shape[1:]), x.dtype, is_shared=True)
    texts = [f"jax.ops.segment_sum({x}, {i}, {bins})", f"{start}.at[{i}].add({x})"]
    return scope.let(scope.pick(texts))
  text = scope.pick(SUMS if scope.chance(0.85) else OTHER_SUMMARIES)
  entries = x.size**2 // scope.batch // 4 + x.size if "tensordot" in text else None
  return scope.let(text.format(x=x, n=scope.batch), entries=entries)


step(3, BATCH_STEPS)(summary)


@step(2, BATCH_STEPS)
def on_the_batch(scope):
  x = _batch_first(scope, batched(scope))
  scope.let(scope.pick(ON_THE_BATCH).format(x=x, n=scope.batch), batch_axis=0)


def _fill(scope):
  scope.take_steps(BATCH_STEPS, scope.between(1, 2))


def _next_state(scope, x):
  def results(body, example):
    body.take_steps(STEPS, body.between(1, 3))
    y = body.outcome(example.shape, example.dtype)
    return (body.let(f"0.5 * {example} + 0.4 * jnp.tanh({y})"),)

  (new,) = _for_each_example(scope, x, results)
  if new.batch_axis == x.batch_axis:
    return new
  return scope.let(
    f"jnp.moveaxis({new}, {new.batch_axis}, {x.batch_axis})", batch_axis=x.batch_axis
  )


def _accumulator(scope):
  """It gathers sums over the batch, which the examples may then read."""

  def update(body, total):
    term = body.fitted(summary(body), total.shape, total.dtype)
    texts = options(
      "{x} + {y}; {x} + {y}; {x} - 0.1 * {y}; "
      "{y} / 3 + {x} + 1; 0.9 * {x} + {y}; jnp.maximum({x}, {y})"
    )
    return body.let(body.pick(texts).format(x=total, y=term))

  x = batched(scope)
  shape = scope.pick([(), x.shape[: x.batch_axis] + x.shape[x.batch_axis + 1 :]])
  start = (
    scope.shaped(shape) if scope.chance(0.4) else scope.let(f"jnp.zeros({shape}, '{x.dtype}')")
  )
  return Carry(start, update, is_read=scope.chance(0.25))


def _history(scope):
  """A buffer for the whole batch, of which each step writes one part."""
  x = _batch_first(scope, batched(scope))
  axis, rows = scope.between(0, 1), scope.affordable([3, 12, 40, 700], x.size)
  shape = (*x.shape[:axis], rows, *x.shape[axis:])

  def update(body, buffer):
    i, new = (
      steps.index(body, rows, may_stray=True),
      body.find(lambda y: y.shape == x.shape, is_batched=True),
    )
    old = f"lax.dynamic_index_in_dim({buffer}, {i} - 1, {axis}, False)"
    row = f"({old} / 2 + {new or x}).astype('{x.dtype}')"
    text = f"lax.dynamic_update_index_in_dim({buffer}, {row}, {i}, {axis})"
    return body.let(text, batch_axis=1 - axis, entries=x.size)

  return Carry(
    scope.let(f"jnp.ones({shape}, '{x.dtype}')", batch_axis=1 - axis), update, is_read=False
  )


@step(5, BATCH_STEPS)
def loop_on_the_batch(scope):
  def stacked(body):
    return tuple(
      body.pick([summary, summary, batched])(body) for _ in range(body.pick([0, 1, 1, 2]))
    )

  length = control.loop_length(scope)
  kinds = [_accumulator, _accumulator, _accumulator, _history, control.state]
  others = [scope.pick(kinds)(scope) for _ in range(scope.between(0, 2))]
  carries = [Carry(batched(scope), _next_state), *others]
  control.loop(
    scope, length, carries, lambda body: body.take_steps(BATCH_STEPS, body.between(0, 1)), stacked
  )


@step(1, BATCH_STEPS)
def masked_until_all_are_done(scope):
  """As libraries write such a loop, but now and then with a gap in its mask."""
  if not scope.may_loop_on:
    raise Unsuitable
  x, length = _batch_first(scope, batched(scope)), control.loop_length(scope)
  (ends,) = _for_each_example(scope, x, lambda body, _: (steps.index(body, length + 1),))
  body = control.nested(scope, size=length)
  new = _next_state(body, body.parameter(x))
  f, gap = body.finish(new), scope.pick([None] * 4 + ["update", "flag", "start"])
  flag = f"c[0] & (c[1] + 1 < {ends})" if gap != "flag" else "c[0]"
  update = f"jnp.where(c[0], {f}(c[2]).T, c[2].T{' / 2' * (gap == 'update')}).T"
  once = f"lambda c: ({flag}, jnp.where(c[0], c[1] + 1, c[1]), {update})"
  start = f"({ends} > {-1 if gap == 'start' else 0}, jnp.zeros_like({ends}), {x})"
  scope.let(
    f"lax.while_loop(lambda c: jnp.any(c[1] < {ends}), {once}, {start})[2]", f, batch_axis=0
  )


@step(3, BATCH_STEPS)
def gradient_on_the_batch(scope):
  control.gradient(scope, batched(scope) if scope.chance(0.3) else scope.real(), _fill)


def draw(seed, sizes=FOR_VALUES):
  """The same program each time, for one version of JAX."""
  drawing = Drawing(seed, sizes)
  has_batch = drawing.rng.random() < 0.88
  scope = Scope(drawing, int(drawing.rng.choice(sizes.batches)) if has_batch else None)
  with jax.enable_x64(drawing.has_x64), jax_linalg.disabled():
    while not latest(scope, 1):
      if has_batch:
        scope.take_steps(BATCH_STEPS, scope.pick([1, 1, 2, 2, 3]))
      else:
        scope.take_steps([control.loop_on_an_example] * 50 + STEPS, scope.between(1, 4))
  results = latest(scope, 5)
  if scope.chance(0.3):  # The program closes over some of its arrays.
    for x in [x for x in drawing.arguments if scope.chance(0.3)]:
      scope.statements.insert(0, Statement(x, f"jnp.asarray({drawing.arguments.pop(x)})"))
  return Program(scope.finish(results), drawing.arguments, drawing.has_x64).pruned()
