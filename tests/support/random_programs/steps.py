"""The steps on one example. Each takes a scope, and adds a few statements to it.

Most keep their results near the size of their operands, so that long programs stay finite.
"""

import jax
import numpy as np

STEPS = []


def step(weight, steps=STEPS):
  def enter(f):
    steps.extend([f] * weight)
    return f

  return enter


def options(text):
  """Those of a table that has semicolons or line ends between them."""
  return [x.strip() for x in text.replace("\n", ";").split(";") if x.strip()]


def axis_of(scope, x):
  return int(np.argmax(x.shape)) if scope.chance(0.5) else scope.between(0, x.rank - 1)


def companion(scope, x):
  """An array that broadcasts to x."""
  shape = x.shape
  if scope.chance(0.3):
    shape = tuple(scope.pick([1, size]) for size in shape)[scope.between(0, len(shape)) :]
  return scope.shaped(shape, x.dtype, other_than=x)


def mask(scope, shape):
  if (known := scope.find(lambda x: x.kind == "bool" and x.shape == shape)) and scope.chance(0.5):
    return known
  if scope.chance(0.15):
    return scope.fresh(shape, np.dtype(bool))
  x = scope.shaped(shape)
  tests = options(
    "{x} > 0.1; {x} <= -0.3; jnp.abs({x}) < 0.8; "
    "({x} > -1) & ~({x} >= 0.7); ~jnp.isnan({x}) & ({x} < 1)"
  )
  return scope.let(scope.pick(tests).format(x=x))


def index(scope, limit, shape=(), *, may_stray=False):
  """Integers below the limit. Those that stray lie up to two beyond either end."""
  span, shift = (limit + 4, " - 2") if may_stray else (limit, "")
  if scope.counters and scope.chance(0.4):
    source = f"{scope.pick(scope.counters)}"
    if shape:
      source = f"({source} + 3 * jnp.arange({int(np.prod(shape))}).reshape({shape}))"
  elif (known := scope.find(lambda x: x.kind == "integer" and x.shape == shape)) and scope.chance(
    0.5
  ):
    source = f"{known}.astype(int)"
  elif scope.chance(0.3):
    source = scope.fresh(shape, np.dtype("int32"))
  else:
    dtype = scope.pick(["int", "'int32'", "'int32'"])
    source = f"(jnp.abs({scope.shaped(shape)}) * {1.37 * span:.2f} + 0.31).astype({dtype})"
  return scope.let(f"{source} % {span}{shift}")


def key(scope):
  known = scope.find(lambda x: x.kind == "key" and not x.shape)
  if known is None and scope.chance(0.2):
    known = scope.let(f"random.key({index(scope, 1000)})")
  known = known or scope.fresh((), jax.eval_shape(jax.random.key, 0).dtype)
  if scope.chance(0.5):
    return scope.let(f"random.fold_in({known}, {index(scope, 1000)})")
  return scope.let(f"tuple(random.split({known}))")[0] if scope.chance(0.6) else known


def finite(scope, x):
  """For a factorisation or a transform, which spreads NaN in its own way."""
  return scope.let(f"jnp.tanh(jnp.nan_to_num({x}))")


FUNCTIONS = options("""
  jnp.tanh({x}); jnp.tanh({x}); jnp.sin({x}); jnp.cos({x}); -{x}; jnp.abs({x}); 2 - {x} / 3
  jnp.exp(-{x} ** 2); jnp.exp({unit}); jnp.expm1({unit}); jnp.exp2({unit}); jnp.log({positive})
  jnp.log1p({x} * {x}); jnp.log2({positive}); jnp.log10({positive}); jnp.sqrt({positive})
  lax.rsqrt({positive}); jnp.cbrt({positive}); 1 / ({positive}); ({positive}) ** -1.5
  ({unit}) ** 2.0; ({unit}) ** 3; ({positive}) ** 0.37; 2 ** ({unit}); jnp.tan({unit})
  jnp.arcsin({unit}); jnp.arccos({unit}); jnp.arctan({x}); jnp.sinh({unit}); jnp.cosh({unit})
  jnp.arcsinh({x}); jnp.arctanh({unit}); jnp.arccosh(1 + {positive}); jnp.sin(300 * {x})
  jnp.sign({x}); jnp.floor(2.3 * {x}); jnp.ceil({x} + 0.37); jnp.round({x}, 1); jnp.trunc(1.7 * {x})
  {x} % 0.7; {x} // 0.7; jnp.clip({x}, -0.5, 1); jnp.maximum({x}, 0)
  jnp.nan_to_num({x}, posinf=3, neginf=-3); jnp.sinc({x}); jnp.deg2rad({x}); jnp.heaviside({x}, 0.5)
  jnp.polyval(jnp.array([0.3, -1, 0.5, 2], {x}.dtype), {unit})
  jnp.frexp({x})[0]; jnp.ldexp({x}, -1); lax.stop_gradient({x}) * {x}; jnp.i0({unit})
  nn.relu({x}); nn.sigmoid({x}); nn.softplus({x}); nn.gelu({x}); nn.gelu({x}, False); nn.silu({x})
  nn.elu({x}); nn.leaky_relu({x}); nn.log_sigmoid({x}); nn.hard_tanh({x}); nn.selu({x})
  nn.mish({x}); nn.soft_sign({x})
  jsp.special.erf({x}); jsp.special.erfc({x}); jsp.special.erfinv({unit}); jsp.special.ndtr({x})
  jsp.special.gammaln(2.5 + {positive}); jsp.special.digamma(2 + {positive})
  jsp.special.logit(0.5 + {unit} / 2); jsp.special.entr({positive}); jsp.special.i1e({x})
  jsp.special.log_ndtr({unit}); jsp.special.ndtri(0.5 + {unit} / 2)
  jsp.stats.norm.logpdf({x}, 0.3, 2); jsp.stats.norm.cdf({x}); jsp.stats.cauchy.pdf({x})
  jsp.stats.laplace.logpdf({x})
""")
AT_SPECIAL_VALUES = options("""
  jnp.log({x}); jnp.sqrt({x}); 1 / {x}; jnp.exp({x}); jnp.log1p({x}); lax.rsqrt({x}); {x} * 0
  {x} - {x}; jnp.arctan2({x}, -1); jnp.copysign(1, jnp.nan_to_num({x}))
  jnp.where(jnp.isfinite({x}), {x}, 0); {x} ** 0.5
""")


@step(9)
def function(scope):
  x = scope.real()
  is_raw = scope.drawing.special_values and scope.chance(0.25)
  text = scope.pick(AT_SPECIAL_VALUES if is_raw else FUNCTIONS)
  scope.let(text.format(x=x, unit=f"0.9 * jnp.tanh({x})", positive=f"0.5 + jnp.abs({x})"))


ARITHMETIC = options("""
  {x} + {y}; {x} - {y}; {x} * {y}; {x} + 0.1 * {y}; 0.5 * {x} * {y} - {x}; {x} / (1 + {y} ** 2)
  jnp.maximum({x}, {y}); jnp.minimum({x}, {y}); jnp.fmax({x}, {y}); jnp.hypot({x}, {y})
  jnp.logaddexp({x}, {y})
  jnp.arctan2({x}, {y}); (0.5 + jnp.abs({x})) ** jnp.tanh({y}); jnp.fmod({x}, 0.5 + jnp.abs({y}))
  jnp.where({x} > {y}, {x}, 0.5 * {y}); jsp.special.xlogy({x}, 1 + {y} ** 2)
  jsp.stats.norm.logpdf({x}, {y})
""")


@step(9)
def arithmetic(scope):
  x = scope.real()
  scope.let(scope.pick(ARITHMETIC).format(x=x, y=companion(scope, x)))


MASKED = options("""
  jnp.where({m}, {x}, {y}); jnp.where({m}, {x}, 0); {m} * {x}; {x} * {m} + {y} * ~{m}
  jnp.sum({x}, where={m})
  jnp.where({m}, jnp.log(jnp.where({m}, 1 + {x} ** 2, 1)), {y}); {m}.astype({x}.dtype) - {x}
  jnp.max({x}, where={m}, initial=-2); {x} / (1 + {m}.sum()); jnp.where({m}.any(), {x}, {y})
  jnp.select([{m}, {x} > {y}], [{x}, -{x}], 0.5); lax.select({m}.all(), {x}, 2 * {x})
""")


@step(4)
def masking(scope):
  x = scope.real()
  scope.let(scope.pick(MASKED).format(x=x, y=companion(scope, x), m=mask(scope, x.shape)))


ON_INTEGERS = options("""
  {i} // 3 - {i} % 5; ({i} << 3 ^ {i} >> 1) & 15; lax.population_count({i}); jnp.abs({i} - 9) * -2
  {i}.sum() % 7; jnp.clip({i}, 2, 5) ** 2; ({i}.astype('uint32') * jnp.uint32(2654435761)) >> 28
  jnp.cumsum({i}.ravel()) % 9
""")


@step(1)
def integers(scope):
  x = scope.real()
  result = scope.let(scope.pick(ON_INTEGERS).format(i=index(scope, 20, x.shape, may_stray=True)))
  scope.let(f"{result}.astype('{x.dtype}') / 8")


@step(1)
def precision(scope):
  x = scope.real()
  other = scope.pick(["float32", "float64"]) if scope.drawing.has_x64 else "float32"
  converted = scope.let(f"{x}.astype('{other}')")
  scope.let(f"{scope.let(f'jnp.sin({converted})')}.astype('{x.dtype}')")


AWKWARD = options("""
  lax.optimization_barrier({x}); lax.optimization_barrier({x})
  (9.5 * jnp.tanh({x})).astype('int8').astype({x}.dtype) / 9
  jnp.tanh({x}).astype('float16').astype({x}.dtype); lax.reduce_precision({x}, 8, 10)
  jnp.concatenate([{x}[:0], {x}]); {x}[:0].sum(0) + {x}; {x}[:0].T @ {x}[:0] + {x}.sum()
  lax.scan(lambda c, y: (c + y, c), {x}[0], {x}[:0])[0]
  lax.scan(lambda c, y: ((c[0] + y, c[1]), (c[1], y)), ({x}[0], {x}[:0]), {x}[:4])[0][0]
  jnp.pad({x}[:0], 1) + {x}.sum()
""")


@step(2)
def awkward(scope):
  """What no region holds, and empty arrays."""
  scope.let(scope.pick(AWKWARD).format(x=scope.real(least_rank=1)))


ON_COMPLEX_NUMBERS = options("""
  {z} * {z}.conj() + {z}; jnp.exp({z}); 1 / (3 + {z}); jnp.sqrt(2 + {z}); jnp.log(3 + {z}); {z} ** 3
  jnp.tanh({z}); {z}.sum(); jnp.fft.fft({z}); jnp.fft.ifft({z}); jnp.outer({z}, {z}) @ {z}.ravel()
  jnp.cumprod({z}, -1); {z}[::-1] * 1j
  jnp.fft.rfft({z}.real); {z}.at[0].add({z}[-1]); jnp.where({z}.real > 0, {z}, 2j)
""")


@step(2)
def complex_numbers(scope):
  x = scope.real(least_rank=1)
  z = scope.let(f"{finite(scope, x)} + 1j * {finite(scope, companion(scope, x))}")
  for _ in range(scope.between(1, 2)):
    text = scope.pick(ON_COMPLEX_NUMBERS)
    z = scope.let(text.format(z=z), entries=z.size**2 if "outer" in text else None)
  scope.let(scope.pick(["jnp.abs({z})", "{z}.real - {z}.imag", "{z}.imag"]).format(z=z))


REARRANGEMENTS = options("""
  {x}.T; jnp.moveaxis({x}, {axis}, 0); jnp.flip({x}, {axis}); jnp.roll({x}, 1, {axis}); {x}.ravel()
  {x}.T.ravel(); jnp.expand_dims({x}, {axis}); jnp.squeeze({x}); {x}.reshape(-1, {n})
  {x}.reshape(2, -1); {x}[{skip}1:]; {x}[{skip}::2]; {x}[{skip}::-3]; {x}[{skip}0]; {x}[{skip}-1]
  {x}[{skip}:3]; {x}[{skip}1:] - {x}[{skip}:-1]; jnp.repeat({x}, 2, {axis})
  jnp.stack([{x}, -{x}], {axis}); jnp.concatenate([{x}, jnp.cos({x})], {axis}); jnp.tile({x}, 2)
  jnp.tril({x}); jnp.triu({x}, 1); jnp.pad({x}, 1); jnp.pad({x}, (0, 2), 'edge')
  jnp.pad({x}, 1, 'wrap'); jnp.diagonal({x}); jnp.diag({x}[:5]); jnp.trace({x})
  tuple(jnp.array_split({x}, 2, {axis})); jnp.broadcast_to({x}, (3, *{x}.shape))
  {x}.at[{skip}0].set(1); {x}.at[{skip}::2].multiply(-2)
  {x} + lax.broadcasted_iota({x}.dtype, {x}.shape, {axis}) / {n}; {x}[{skip}jnp.array([0, -1, 0])]
  jnp.append({x}, 1)
  lax.pad({x}, {x}.dtype.type(1), [(1, -1, 1)] * {x}.ndim); {x}.at[{skip}1:].add({x}[{skip}:-1])
""")
ALONG_AN_AXIS = options("""
  {x}.sum({axis}); {x}.sum({axis}); {x}.mean({axis}); {x}.mean(); {x}.max({axis}); {x}.min()
  jnp.tanh({x}).prod({axis}); {x} - {x}.mean({axis}, keepdims=True); jnp.var({x}, {axis})
  jnp.sqrt(1 + ({x} ** 2).sum({axis})); jnp.nansum({x}, {axis})
  {x} / (1 + jnp.linalg.norm({x}, axis={axis}, keepdims=True)); jnp.cumsum({x}, {axis}) / {n}
  lax.cummax({x}, {axis}); jnp.cumprod(jnp.cos({x}), {axis})
  lax.cumlogsumexp({x}, {axis}, reverse=True); nn.softmax({x}, {axis}); nn.log_softmax({x}, {axis})
  jsp.special.logsumexp({x}, {axis}); nn.standardize({x}, {axis}, epsilon=1); jnp.sort({x}, {axis})
  jnp.median({x}, {axis}); jnp.argmax({x}, {axis}); jnp.argmin({x}, {axis})
  jnp.argsort({x}, {axis}); lax.top_k({x}, 1)[0]; jnp.diff({x}, axis={axis})
  jnp.trapezoid({x}, axis={axis}) / {n}; ({x} > 0).sum({axis}); ({x} > 1).any({axis})
  jnp.ptp({x}, {axis}); jnp.nanmax({x}, {axis}); lax.associative_scan(jnp.maximum, {x}[:9])
  jnp.convolve({x}, {x}[:3], 'same'); nn.one_hot(jnp.argmax({x}), 4, dtype={x}.dtype)
""")


def _along_an_axis(scope, table):
  x = scope.real(least_rank=1)
  axis = axis_of(scope, x)
  scope.let(scope.pick(table).format(x=x, axis=axis, n=x.shape[axis], skip=":, " * axis))


@step(7)
def rearrangement(scope):
  _along_an_axis(scope, REARRANGEMENTS)


@step(8)
def reduction(scope):
  _along_an_axis(scope, ALONG_AN_AXIS)


@step(3)
def long_axis(scope):
  x = scope.real()
  x = x if x.size <= 12 else scope.fitted(x, scope.short_shape()[:1], x.dtype)
  n = scope.affordable(scope.drawing.sizes.long_axes, x.size)
  source = scope.pick(["own", "own", "shared", "grid"])
  if source == "grid":
    series = scope.let(f"jnp.linspace(-1, 2, {n}, dtype='{x.dtype}')")
  else:
    series = scope.fresh((n,), is_shared=source == "shared")
  texts = ["{x}[..., None] * {y}", "jnp.add.outer({y}, {x})", "{x}.mean() + {y}"]
  scope.let(scope.pick(texts).format(x=x, y=series))


@step(4)
def gather(scope):
  x = scope.real(least_rank=1)
  axis = axis_of(scope, x)
  n, skip = x.shape[axis], ":, " * axis
  shape = scope.pick([(), (), (), (scope.short_size(),), (2, 2), (n,)])
  i = index(scope, n, shape, may_stray=scope.chance(0.3))
  texts = [f"{x}[{skip}{i}]", f"jnp.take({x}, {i}, {axis}, mode='{scope.pick(['clip', 'wrap'])}')"]
  texts += [
    f"{x}.at[{skip}{i}].get(mode='fill', fill_value=0.5)",
    f"{x}[{i} % {x.shape[0]}, ..., {i} % {x.shape[-1]}]",
  ]
  if not shape:
    texts += [
      f"lax.dynamic_slice_in_dim({x}, {i}, {scope.between(1, n)}, {axis})",
      f"jnp.roll({x}, {i}, {axis})",
    ]
  if scope.chance(0.15):
    texts = [f"jnp.take_along_axis({x}, {index(scope, n, x.shape)}, {axis})"]
  scope.let(scope.pick(texts))


@step(3)
def table(scope):
  n = scope.pick([5, 40, 200, 1000, 5000, 20_000])
  shape = scope.pick([(n,), (n,), (n, 3), (2, n), (min(n, 200),) * 2])
  dtype = scope.pick([scope.drawing.real] * 4 + [np.dtype(bool), np.dtype("int32")])
  entries = scope.fresh(shape, dtype, is_shared=True)
  picked = scope.pick([(), (), (3,)])
  i, j = (index(scope, size, picked) for size in (shape[0], shape[-1]))
  texts = [f"{entries}[{i}]", f"{entries}[..., {j}]", f"{entries}[{i}, {j}]", f"{entries}[1:][{i}]"]
  texts += [f"{entries}.T[{j}]", f"{entries}[::-1][{i}]", f"{entries}.ravel()[{i} + {j}]"]
  found = scope.let(scope.pick(texts), entries=20 * 3)
  if found.kind != "real":
    scope.let(f"jnp.cos({found}.astype('{scope.drawing.real}'))")


@step(1)
def interpolation(scope):
  x, n = scope.real(), scope.pick([3, 10, 50, 1000])
  knots = f"jnp.linspace(-2.03, 2.1, {n}, dtype='{x.dtype}')"
  values = scope.fresh((n,), x.dtype, is_shared=scope.chance(0.7))
  texts = [f"jnp.interp({x}, {knots}, {values})", f"{values}[jnp.searchsorted({knots}, {x})]"]
  scope.let(scope.pick([*texts, f"jnp.digitize({x}, {knots})"]), entries=20 * x.size)


@step(4)
def scatter(scope):
  x = scope.real(least_rank=1)
  axis = axis_of(scope, x)
  n, skip = x.shape[axis], ":, " * axis
  shape = scope.pick([(), (), (scope.short_size(),)])
  i = index(scope, n, shape, may_stray=scope.chance(0.3))
  update = scope.shaped(scope.pick([(), (*x.shape[:axis], *shape, *x.shape[axis + 1 :])]), x.dtype)
  method = scope.pick(["set", "set", "add", "add", "subtract", "multiply", "max", "min"])
  texts = [
    f"{x}.at[{skip}{i}].{method}({update}{scope.pick(['', '', ', mode=' + repr('clip')])})"
  ] * 3
  if not shape:
    texts.append(
      f"lax.dynamic_update_slice_in_dim({x}, 2 * {x}[{skip}:{scope.between(1, n)}], {i}, {axis})"
    )
  scope.let(scope.pick(texts))


@step(1)
def histogram(scope):
  x, bins = scope.real(least_rank=1), scope.pick([3, 10, 50, 300, 5000])
  i = index(scope, bins, x.shape, may_stray=scope.chance(0.3))
  texts = [
    f"jnp.zeros({bins}, '{x.dtype}').at[{i}].add({x})",
    f"jnp.bincount({i}.ravel(), length={bins})",
  ]
  texts += [f"jax.ops.segment_max({x}.ravel(), {i}.ravel(), {bins}).clip(-9)"]
  scope.let(scope.pick(texts))


@step(9)
def product(scope):
  x = scope.real(least_rank=1)
  depth, other = x.shape[-1], scope.short_size()
  if scope.chance(0.06):
    other = scope.pick([33, 50, 64, 130])
  text, shape = scope.pick(
    [
      ("{y} @ {x}[..., None] / {n}", (other, depth)),
      ("{x} @ {y} / {n}", (depth, other)),
      ("{x} @ {y}.T / {n}", (other, depth)),
      ("{x} @ {y} / {n}", (depth,)),
      ("{y} @ {x}.T", (depth, depth)),
      ("{x} @ {y} @ {x}.T / {n}", (depth, depth)),
      ("jnp.einsum('...i,...i->...', {x}, {y}) / {n}", x.shape),
      ("jnp.einsum('...i,j->...ji', {x}, {y})", (other,)),
      ("jnp.tensordot({y}, {x}, (0, 0)) / 3", (x.shape[0], other)),
      ("{x}.T @ {x} / {n} + {y}", ()),
      ("jnp.cross({x}, {y})", (3,)),
      ("jnp.kron({y}, {x})", (2,)),
    ]
  )
  work = x.size * max(shape, default=depth) // 4
  if not scope.affords(max(work, int(np.prod(shape)))):
    shape, text = x.shape, "jnp.vdot({x}, {y}) / {n}"
  scope.let(text.format(x=x, y=scope.shaped(shape, x.dtype), n=round(depth**0.5, 1)))


ON_GENERAL_MATRICES = options("""
  {n} * jnp.linalg.solve({a}, {b}); {n} * jnp.linalg.solve({a}, {b}); {n} * jnp.linalg.inv({a})
  jnp.linalg.slogdet({a})[1] / {n}; jnp.linalg.det({a} / {n} / 2); jnp.linalg.svdvals({a}) / {n}
  jnp.abs(jnp.linalg.qr({a})[1].diagonal()) / {n}
  jsp.linalg.lu_solve(jsp.linalg.lu_factor({a}), {b}); jax_linalg.solve({a}, {b})
  jsp.linalg.expm({a} / {n} / 9)
""")
ON_DEFINITE_MATRICES = options("""
  jnp.linalg.cholesky({a}) / {n}; jsp.linalg.cho_solve(jsp.linalg.cho_factor({a}), {b})
  jnp.linalg.eigvalsh({a}) / {n}; jsp.linalg.solve_triangular({a}, {b}, lower=True)
  jsp.linalg.solve_triangular({a}, {b}, trans='T'); jsp.linalg.solve({a}, {b}, assume_a='pos')
  jsp.stats.multivariate_normal.logpdf({b}.T, {a}[0] / {n}, {a}) / {n}
  jsp.sparse.linalg.cg({a}, {b}, tol=0, maxiter=2)[0]
""")


@step(5)
def factorisation(scope):
  n = min(scope.short_size(), 8)
  x = finite(scope, scope.shaped((n, n)))
  spread = f"jnp.diag({n} + 1 + jnp.arange({n}, dtype='{x.dtype}'))"
  if scope.chance(0.5):
    a, texts = scope.let(f"({x} + {spread})[::-1]"), ON_GENERAL_MATRICES
  else:
    a, texts = scope.let(f"{x} @ {x}.T / {n} + {spread}"), ON_DEFINITE_MATRICES
  text, b = scope.pick(texts), None
  if "{b}" in text:
    b = finite(scope, scope.shaped(scope.pick([(n,), (n,), (n, scope.short_size())])))
  scope.let(text.format(a=a, b=b, n=n), entries=2 * n**3 + 50)


DRAWS = options("""
  {x} + random.normal({key}, {shape}, {dtype}); {x} + random.normal({key}, {shape}, {dtype}) / 9
  {x} * random.uniform({key}, {shape}, {dtype}); random.uniform({key}, {shape}, {dtype}, -1, 2)
  random.bernoulli({key}, nn.sigmoid({x})); random.randint({key}, {shape}, 0, 50)
  random.categorical({key}, {x}); random.exponential({key}, {shape}, {dtype}) - {x}
  random.gumbel({key}, {shape}, {dtype}); random.truncated_normal({key}, -1, 2, {shape}, {dtype})
  random.laplace({key}, {shape}, {dtype}); random.permutation({key}, {x}); random.choice({key}, {x})
  random.rademacher({key}, {shape}, {dtype}) * {x}; random.bits({key}, {shape}, 'uint32') >> 20
  random.gamma({key}, 1.5 + jnp.tanh(jnp.nan_to_num({x})))
""")


@step(3)
def noise(scope):
  x = scope.real()
  text = scope.pick(DRAWS).format(x=x, key=key(scope), shape=x.shape, dtype=repr(str(x.dtype)))
  scope.let(text, entries=x.size * (100 if "gamma" in text else 5))
