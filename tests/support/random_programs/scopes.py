"""Drawing one function of a program: the variables that it sees, and what it may still cost."""

import dataclasses
import itertools
import math

import jax
import numpy as np

from random_programs import arguments
from random_programs.source import Function, Statement, Variable, define

_ENTRIES_FOR_ANY_STEP = 50  # What XLA's launch of a step costs, in entries.


@dataclasses.dataclass(frozen=True)
class Sizes:
  """What a program's sizes are drawn from.

  Attributes:
    batches: the numbers of examples.
    lengths: those of loops.
    long_axes: the sizes of an example's long axes.
    most_entries: how many one statement may go through, in all examples and passes together.
    special_share: that of the programs whose arguments have special values.
    has_subnormals: whether those include subnormal numbers.
  """

  batches: tuple
  lengths: tuple
  long_axes: tuple = (33, 40, 64, 65, 100, 257, 300, 600, 1100, 2400, 4097, 5000, 20_000)
  most_entries: int = 400_000
  special_share: float = 0.25
  has_subnormals: bool = True


FOR_VALUES = Sizes(
  (1, 2, 3, 4, 4, 9, 16, 17, 17, 35, 35, 70, 300), (1, 2, 3, 3, 4, 5, 7, 12, 40, 300)
)
FOR_SHARDING = dataclasses.replace(FOR_VALUES, batches=(4, 8, 16, 40, 72))
# A GPU keeps subnormal numbers, and its emulator is slow.
FOR_A_GPU = dataclasses.replace(FOR_VALUES, most_entries=30_000, has_subnormals=False)
FOR_TIMING = Sizes(
  (1, 2, 4, 8, 16, 30, 64, 100, 256, 1000, 4096, 10_000),
  (2, 5, 10, 20, 50, 100, 300, 1000, 3000, 10_000),
  most_entries=3_000_000,
  special_share=0.05,
)


class Unsuitable(Exception):
  """The step that is being drawn does not fit here. Another is drawn instead."""


class Drawing:
  """What all functions of a program share."""

  def __init__(self, seed, sizes):
    self.rng = np.random.default_rng(seed)
    self.sizes = sizes
    self.has_x64 = bool(self.rng.random() < 0.45)
    self.real = np.dtype("float64" if self.has_x64 and self.rng.random() < 0.8 else "float32")
    self.special_values = ()
    if self.rng.random() < sizes.special_share:
      tiny = f"{np.finfo(self.real).tiny / 100:.0e}"
      kinds = [
        ("nan",),
        ("inf", "-inf"),
        ("0.0", "-0.0"),
        (tiny, f"-{tiny}") * sizes.has_subnormals,
      ]
      self.special_values = sum((x for x in kinds if self.rng.random() < 0.5), ())
    self.arguments = {}
    self.variables = {}
    self.unread = set()
    self._numbers = itertools.count()

  def variable(self, shape, dtype, batch_axis=None):
    x = Variable(f"v{next(self._numbers)}", tuple(map(int, shape)), dtype, batch_axis)
    self.variables[x.name] = x
    self.unread.add(x.name)
    return x

  def argument(self, shape, dtype, batch_axis):
    x = self.variable(shape, dtype, batch_axis)
    among = self.special_values if self.rng.random() < 0.6 else ()
    self.arguments[x] = arguments.call_for(x, int(self.rng.integers(1000)), among)
    return x

  def function_name(self):
    return f"f{next(self._numbers)}"


class Scope:
  """A function in the making.

  Attributes:
    batch: the number of examples, or None if the function is written for one.
    mapping: "vmap" or "scan", if one of these gives the function parts of arrays.
    mapped: for each parameter that is such a part, the whole array and its axis.
    examples, passes: over how many it is mapped, and how often it runs.
    may_loop_on: whether it may have a `while`, which has no reverse derivative.
    counters: those of the loops around it.
  """

  def __init__(self, drawing, batch=None, outer=None, mapping=None, size=1):
    self.drawing, self.rng, self.outer = drawing, drawing.rng, outer
    self.batch, self.mapping, self.size = batch, mapping, size
    self.parameters, self.statements, self.visible, self.mapped = [], [], [], {}
    self.depth = outer.depth + 1 if outer else 0
    self.examples = (outer.examples if outer else 1) * (size if mapping == "vmap" else 1)
    self.passes = (outer.passes if outer else 1) * (1 if mapping == "vmap" else size)
    self.may_loop_on = outer.may_loop_on if outer else True
    self.counters = list(outer.counters) if outer else []
    self.splits_batch = mapping == "vmap" and batch is None and outer.batch == size

  def inner(self, mapping=None, size=1):
    return Scope(self.drawing, self.batch, self, mapping, size)

  def pick(self, options):
    if not len(options):
      raise Unsuitable
    return options[self.rng.integers(len(options))]

  def chance(self, probability):
    return bool(self.rng.random() < probability)

  def between(self, least, most):
    return int(self.rng.integers(least, most + 1))

  def affords(self, entries):
    work = self.passes * (self.examples * entries + _ENTRIES_FOR_ANY_STEP)
    return work <= self.drawing.sizes.most_entries

  def affordable(self, sizes, entries_each=1):
    return self.pick([size for size in sizes if self.affords(size * entries_each)])

  def short_size(self):
    return self.pick([1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 6, 7, 8, 12, 17])

  def short_shape(self, least_rank=0):
    rank = max(self.pick([0, 1, 1, 1, 1, 2, 2, 3]), least_rank)
    return tuple(min(self.short_size(), 17 if rank < 3 else 4) for _ in range(rank))

  def let(self, text, *functions, batch_axis=None, entries=None):
    """Adds a statement, and returns its variable, or tuples of them.

    Args:
      entries: how many it goes through. By default, those of its largest array.
    """
    statement = Statement("result", text, functions)
    read = [self.drawing.variables[name] for name in sorted(statement.names_read())]
    head = f"def f({', '.join(x.name for x in read)}):"
    f = define([head, *(f"  {line}" for line in statement.lines()), "  return result"], "f")
    try:
      types = jax.eval_shape(f, *(x.type for x in read))
    except (NotImplementedError, TypeError, ValueError, IndexError, ZeroDivisionError) as error:
      raise Unsuitable(text) from error
    sizes = [x.size for x in jax.tree.leaves(types)]
    if entries is None:
      entries = 0 if functions else max([*sizes, *(x.size for x in read)])
    if 0 in sizes or not self.affords(entries) or max(x.ndim for x in jax.tree.leaves(types)) > 5:
      raise Unsuitable

    def variables(part):
      if isinstance(part, tuple | list):
        return tuple(map(variables, part))
      return self.drawing.variable(part.shape, part.dtype, batch_axis)

    statement = Statement(variables(types), text, functions)
    self.drawing.unread -= {x.name for x in read}
    self.statements.append(statement)
    self.visible += statement.variables
    return statement.targets

  def parameter(self, like, *, is_visible=True):
    self.parameters.append(self.drawing.variable(like.shape, like.dtype, like.batch_axis))
    self.visible += self.parameters[-1:] * is_visible
    return self.parameters[-1]

  def part_of(self, whole, axis):
    """A new parameter, which is mapped along an axis of an array outside."""
    batch_axis = (
      None if whole.batch_axis in (None, axis) else whole.batch_axis - (axis < whole.batch_axis)
    )
    shape = whole.shape[:axis] + whole.shape[axis + 1 :]
    part = self.parameter(Variable("", shape, whole.dtype, batch_axis))
    self.mapped[part] = whole, axis
    return part

  def fresh(self, shape, dtype=None, *, batch_axis=None, is_shared=False):
    """New data. It usually differs among examples, and may differ among the steps of a scan."""
    dtype = self.drawing.real if dtype is None else dtype
    if self.outer is None:
      self.visible.append(self.drawing.argument(shape, dtype, batch_axis))
      return self.visible[-1]
    share = {"vmap": 0.75, "scan": 0.4, None: 0}[self.mapping]
    if is_shared or not (self.chance(share) and self.affords(math.prod(shape))):
      return self.outer.fresh(shape, dtype, batch_axis=batch_axis, is_shared=is_shared)
    axis = self.between(0, len(shape)) if self.mapping == "vmap" and self.chance(0.2) else 0
    if batch_axis is not None:
      batch_axis += axis <= batch_axis
    shape = (*shape[:axis], self.size, *shape[axis:])
    whole = self.outer.fresh(shape, dtype, batch_axis=axis if self.splits_batch else batch_axis)
    return self.part_of(whole, axis)

  def in_sight(self):
    return [*(self.outer.in_sight() if self.outer else ()), *self.visible]

  def find(self, suits, *, is_batched=False):
    """A variable for which `suits` holds, or None. Recent and unread ones are likeliest."""
    found = [x for x in self.in_sight() if (x.batch_axis is not None) == is_batched and suits(x)]
    unread = [x for x in found if x.name in self.drawing.unread and x in self.visible]
    if unread and self.chance(0.6):
      return unread[-1]
    return self.pick(found[-2:] if self.chance(0.6) else found) if found else None

  def real(self, least_rank=0):
    def suits(x):
      return x.kind == "real" and x.rank >= least_rank and self.affords(x.size)

    return self.find(suits) or self.fresh(self.short_shape(least_rank))

  def fitted(self, x, shape, dtype):
    """An array of this shape and dtype that is made of x."""
    if x.shape != tuple(shape):
      options = [f"jnp.resize({x}, {shape})"] if x.size <= 4 * math.prod(shape) else []
      if x.rank == 0:
        options = [
          f"{x} + jnp.linspace(0, 1, {math.prod(shape)}, dtype='{x.dtype}').reshape({shape})"
        ]
      if x.rank and (not options or self.chance(0.3)):
        return self.fitted(self.let(f"{x}.mean({int(np.argmax(x.shape))})"), shape, dtype)
      x = self.let(self.pick(options))
    return x if x.dtype == dtype else self.let(f"{x}.astype('{dtype}')")

  def shaped(self, shape, dtype=None, *, other_than=None):
    """Real numbers in this shape: some that are at hand, or new ones."""
    dtype = self.drawing.real if dtype is None else dtype
    same = self.find(lambda x: (x.shape, x.dtype) == (shape, dtype) and x is not other_than)
    if same and self.chance(0.7):
      return same
    return self.fitted(self.real(), shape, dtype) if self.chance(0.55) else self.fresh(shape, dtype)

  def outcome(self, shape, dtype):
    """An array of this shape that depends on the latest work of this function."""
    reals = [x for x in self.visible if x.kind == "real" and x.batch_axis is None]
    latest = [x for x in reals if x.name in self.drawing.unread and x not in self.parameters][-2:]
    terms = [self.fitted(x, shape, dtype) for x in latest or reals[-1:] or [self.real()]]
    return self.let(" + ".join(map(str, terms))) if len(terms) > 1 else terms[0]

  def take_steps(self, steps, count):
    """Each step is a function of the scope, which adds statements."""
    for _ in range(count):
      for _ in range(10):
        statements, visible = len(self.statements), len(self.visible)
        try:
          self.pick(steps)(self)
          break
        except Unsuitable:
          del self.statements[statements:], self.visible[visible:]

  def finish(self, results):
    self.drawing.unread -= {x.name for x in jax.tree.leaves(results)}
    name = self.drawing.function_name()
    return Function(name, tuple(self.parameters), tuple(self.statements), results)
