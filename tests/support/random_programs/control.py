"""The steps that have a body: loops, branches, derivatives, calls and `vmap`."""

import dataclasses
from collections.abc import Callable

import numpy as np

from random_programs import steps
from random_programs.scopes import Scope, Unsuitable
from random_programs.source import Variable
from random_programs.steps import STEPS, index, mask, step

_DEEPEST = 3
COUNTER = Variable("", (), np.dtype("int32"))


def nested(scope, mapping=None, size=1):
  if scope.depth >= _DEEPEST + (scope.batch is not None) or not scope.chance(
    0.7**scope.depth + 0.3
  ):
    raise Unsuitable
  return scope.inner(mapping, size)


def fill(scope):
  """Draws the statements of a body."""
  scope.take_steps(STEPS, scope.between(1, max(5 - scope.depth, 2)))


def latest(scope, most):
  """The variables that the function has computed and not read."""
  made = [x for statement in scope.statements for x in statement.variables if x.kind != "key"]
  return tuple([x for x in made if x.name in scope.drawing.unread][-most:] or made[-1:])


@dataclasses.dataclass
class Carry:
  """Attributes:
  update: takes the body's scope and the present value, and gives the next.
  is_read: whether the other steps of the body may read it.
  """

  initial: Variable
  update: Callable
  is_read: bool = True


def state(scope):
  def update(body, x):
    texts = [
      "0.5 * {x} + 0.4 * jnp.tanh({y})",
      "jnp.tanh({y})",
      "{x} + 0.01 * (jnp.sin({y}) - {x})",
    ]
    return body.let(body.pick(texts).format(x=x, y=body.outcome(x.shape, x.dtype)))

  return Carry(scope.real(), update)


def _total(scope):
  x = scope.real()
  start = x if scope.chance(0.3) else scope.let(f"jnp.zeros({x.shape}, '{x.dtype}')")
  return Carry(start, lambda body, x: body.let(f"{x} + {body.outcome(x.shape, x.dtype)}"), False)


def _delayed(scope):
  """It takes over another value as it is, which may be another carried one."""

  def update(body, x):
    return body.find(lambda y: (y.shape, y.dtype) == (x.shape, x.dtype) and y is not x) or x

  return Carry(scope.real(), update)


def _key(scope):
  return Carry(steps.key(scope), lambda body, key: body.let(f"random.split({key})[1]"))


def _buffer(scope, length):
  rows = scope.pick([length, length, length + 1, 8, 40, 300, 3000])
  row, dtype = scope.short_shape()[:2], scope.drawing.real
  is_row_first = scope.chance(0.8)
  shape, skip = ((rows, *row), "") if is_row_first else ((*row, rows), "..., ")
  if not scope.affords(int(np.prod(shape))):
    raise Unsuitable
  start = (
    scope.let(f"jnp.full({shape}, 0.5, '{dtype}')") if scope.chance(0.7) else scope.fresh(shape)
  )

  def update(body, x):
    i = body.counters[-1] if body.chance(0.5) else index(body, rows, may_stray=body.chance(0.2))
    y, entries = body.outcome(row, dtype), int(np.prod(row))
    if body.chance(0.4):
      y = body.let(f"jnp.tanh({y} + {x}[{skip}{i} - {body.between(0, 2)}])", entries=entries)
    texts = [f"{x}.at[{skip}{i}].set({y})"] * 3 + [f"{x}.at[{skip}{i}].add({y})"] * 2
    texts += [f"lax.dynamic_update_index_in_dim({x}, {y}, {i}, {0 if is_row_first else len(row)})"]
    texts += [
      f"{x}.at[{skip}{i}].max({y})",
      f"{x}.at[{skip}{i}].set({y}).at[{skip}0].add({x}[{skip}{i}])",
    ]
    text = body.pick(texts)
    if body.chance(0.2) and body.affords(x.size):
      wanted = mask(body, ())
      text = body.pick(
        [f"jnp.where({wanted}, {text}, {x})", f"lax.cond({wanted}, lambda: {text}, lambda: {x})"]
      )
    return body.let(text, entries=entries)

  return Carry(start, update, scope.chance(0.3))


def _counts(scope):
  bins = scope.affordable([4, 40, 500])

  def update(body, x):
    return body.let(f"{x}.at[{index(body, bins, body.pick([(), (3,)]))}].add(1)", entries=3)

  return Carry(scope.let(f"jnp.zeros({bins}, 'int32')"), update, False)


def other_carries(scope, length):
  kinds = [state, _total, _delayed, _key, _counts, *[lambda scope: _buffer(scope, length)] * 3]
  return [scope.pick(kinds)(scope) for _ in range(scope.pick([0, 1, 1, 2, 3]))]


def loop_length(scope):
  entries = 8 * (scope.batch or 1)
  return scope.pick(
    [n for n in scope.drawing.sizes.lengths if scope.inner(size=n).affords(entries)]
  )


def loop(scope, length, carries, fill_body, stacked):
  """Adds a loop of any form. `stacked` takes the body's scope, and gives what a scan stacks."""
  forms = ["scan"] * 4 + ["fori"] * 2 + ["counted", "while"] * scope.may_loop_on
  form = scope.pick(forms)
  body = nested(scope, "scan" if form == "scan" else None, length)
  body.counters.append(body.parameter(COUNTER, is_visible=False))
  current = [body.parameter(x.initial, is_visible=x.is_read) for x in reversed(carries)][::-1]
  fill_body(body)
  updated = [carry.update(body, x) for carry, x in zip(carries, current, strict=True)][::-1]
  initial = tuple(x.initial for x in reversed(carries))
  if form == "scan":
    rows = stacked(body)
    f, series = body.finish((tuple(updated), rows)), [whole for whole, _ in body.mapped.values()]
    flags = scope.pick(["", "", "", ", reverse=True", ", unroll=2"])
    xs = f"(jnp.arange({length}, dtype='int32'), {series})"
    last, stacks = scope.let(
      f"lax.scan(lambda c, x: {f}(x[0], *c, *x[1]), {initial}, {xs}{flags})", f
    )
    for stack, row in zip(stacks, rows, strict=True):
      stack.batch_axis = None if row.batch_axis is None else row.batch_axis + 1
  elif form == "while":
    f, bound = body.finish(tuple(updated)), scope.pick([0.05, 0.2, 0.45])
    goes_on = f"lambda c: (c[0] < {length}) & (jnp.abs(c[-1]).mean() > {bound})"
    text = f"lax.while_loop({goes_on}, lambda c: (c[0] + 1, *{f}(*c)), (jnp.int32(0), *{initial}))"
    last = scope.let(text, f)[1:]
  else:
    f = body.finish(tuple(updated))
    end = length if form == "fori" else f"{index(scope, length + 1)}.astype('int32')"
    last = scope.let(f"lax.fori_loop(0, {end}, lambda i, c: {f}(jnp.int32(i), *c), {initial})", f)
  for x, start in zip(last, initial, strict=True):
    x.batch_axis = start.batch_axis


@step(9)
def loop_on_an_example(scope):
  def stacked(body):
    small = [
      x for x in body.visible if x.kind != "key" and x.batch_axis is None and body.affords(x.size)
    ]
    return tuple(body.pick(small) for _ in range(body.pick([0, 1, 1, 2])))

  length = loop_length(scope)
  loop(scope, length, [state(scope), *other_carries(scope, length)], fill, stacked)


def _function_like(scope, x):
  body = nested(scope)
  body.parameter(x)
  fill(body)
  return body.finish(body.outcome(x.shape, x.dtype))


@step(3)
def branch(scope):
  x = scope.real()
  f, other = _function_like(scope, x), scope.pick(["lambda x: x", "jnp.cos", "jnp.zeros_like"])
  if scope.chance(0.7):
    scope.let(f"lax.cond({mask(scope, ())}, {f}, {other}, {x})", f)
  else:
    g = _function_like(scope, x)
    scope.let(f"lax.switch({index(scope, 3, may_stray=True)}, [{f}, {other}, {g}], {x})", f, g)


@step(1)
def call(scope):
  x = scope.real()
  f = _function_like(scope, x)
  texts = [f"jax.checkpoint({f})({x})", f"jax.jit({f})(jnp.tanh(jax.jit({f})({x})))"]
  scope.let(scope.pick([*texts, f"jax.jvp({f}, ({x},), (jnp.cos({x}),))"]), f)


def gradient(scope, x, fill_body):
  body = nested(scope)
  body.may_loop_on = False
  body.parameter(x)
  fill_body(body)
  terms = [f"jnp.sin({y}).sum()" for y in latest(body, 3) if y.kind == "real"]
  if not terms:
    raise Unsuitable
  f = body.finish(body.let(" + ".join(terms)))
  texts = [f"jax.value_and_grad({f})({x})"] * 3 + [f"jax.value_and_grad(jax.checkpoint({f}))({x})"]
  if x.size <= 6 and x.batch_axis is None:
    texts += [f"(jax.jacfwd({f})({x}), jax.hessian({f})({x}))"]
  scope.let(scope.pick(texts), f)[1].batch_axis = x.batch_axis


@step(2)
def gradient_on_an_example(scope):
  gradient(scope, scope.real(), fill)


def mapped(scope, body, results):
  """Adds the `vmap` of a body, and returns its results with the axis along which they lie."""
  if not body.mapped or not results:
    raise Unsuitable
  f, (operands, axes) = body.finish(results), zip(*body.mapped.values(), strict=True)
  axis = scope.between(0, min(x.rank for x in results)) if scope.chance(0.15) else 0
  settings = f", {axes}" * any(axes) + f", out_axes={axis}" * bool(axis)
  return scope.let(f"vmap({f}{settings})({', '.join(map(str, operands))})", f), axis


@step(3)
def inner_map(scope):
  nested(scope)
  x = scope.real(least_rank=1)
  axis = steps.axis_of(scope, x)
  if scope.chance(0.3):
    x, axis = scope.fresh((scope.affordable([2, 5, 20, 40], 20), *scope.short_shape())), 0
  body = Scope(scope.drawing, None, scope, "vmap", x.shape[axis])
  body.splits_batch = False
  body.part_of(x, axis)
  fill(body)
  mapped(scope, body, latest(body, 2))
