"""A program for each public function of JAX, which calls it beside and inside a batched solve.

The arguments are found by trial, from the names of the parameters. `CALLS` has the rest.
"""

import dataclasses
import functools
import importlib
import inspect
import itertools
import re
import warnings

import jax
import numpy as np

import jax_linalg
from random_programs import control
from random_programs.scopes import FOR_VALUES, Drawing, Scope
from random_programs.source import Program
from random_programs.steps import options
from regions import forcing_regions

_MODULES = {"jnp": "jax.numpy", "jsp": "jax.scipy", "nn": "jax.nn", "random": "jax.random"}
_SUBMODULES = [
  "jnp.linalg",
  "jnp.fft",
  "jsp.cluster.vq",
  "jsp.fft",
  "jsp.integrate",
  "jsp.linalg",
  "jsp.ndimage",
  "jsp.signal",
  "jsp.sparse.linalg",
  "jsp.special",
  "jsp.stats",
]
_MOST_TRIALS = 150
_BATCH = 19
_IN_SINGLE_PRECISION = {"nn.dot_product_attention"}  # It rounds to that, whatever it is given.

# In these texts, x and y are vectors of 4 between 0 and 1, w is one above 1, z one of any sign, s a
# scalar, m a definite matrix, and i and j are vectors of indices.
_ANYTHING = [
  "{x}",
  "{m}",
  "{i}",
  "2",
  "[{x}, {y}]",
  "{s}",
  "{x}[:3]",
  "{m}[None] + {x}[:, None, None]",
]
_BY_NAME = {
  "key keys": ["{key}"],
  "axis axis1 source start": ["0"],
  "axis2 destination": ["-1"],
  "shape new_shape": ["(4,)", "(2, 2)"],
  "dtype": ["'float32'"],
  "n N M d k num_classes repeats reps shift pad_width indices_or_sections": ["2", "{i}"],
  "indices ind obj": ["{i}", "({i}, {j})"],
  "condition mask": ["{z} > 0"],
  "condlist": ["[{z} > 0, {x} > 0.5]"],
  "q p": ["{y}", "{s}", "0.3"],
  "df alpha b upper maxval high right stop": ["{w}", "{m}", "9", "{j}"],
  "cov": ["{m}"],
  "size": ["3"],
  "func func1d": ["jnp.sin", "lambda x, axis: x.sum(axis)"],
}
_OPTIONAL = (
  "size",
  "length",
  "total_repeat_length",
)  # Without these, a shape would depend on data.

CALLS = {
  call.split("(")[0].strip(): call
  for call in options("""
  jnp.einsum('ij,j,k->ki', {m}, {z}, {x}); jnp.where({z} > 0, {x}, {y}); jnp.clip({z}, -0.5, {x})
  jnp.block([[{m}, -{m}]]); jnp.meshgrid({x}, {z}); jnp.broadcast_arrays({x}, {m})
  jnp.ix_({i}, {j}); jnp.atleast_1d({s}); jnp.atleast_2d({x}); jnp.atleast_3d({m})
  jnp.piecewise({z}, [{z} > 0], [jnp.sin, 2.0]); jnp.repeat({z}, 2)
  jnp.choose({i}, {m}, mode='clip'); jnp.put({z}, {i}[0], {s}, inplace=False)
  jnp.place({z}, {z} > 0, {x}, inplace=False); jnp.fill_diagonal({m}, {z}, inplace=False)
  jnp.put_along_axis({z}, {i}[:1], {s}, 0, inplace=False)
  jnp.ravel_multi_index(({i}, {j}), (4, 4), 'clip'); jnp.roots({w}, strip_zeros=False).sum()
  jnp.polyfit({z}, {y}, 1); jnp.unpackbits({i}.astype('uint8')); jnp.linspace({s}, {w}, 5)
  jnp.linalg.multi_dot([{m}, {m}, {z}]); jnp.linalg.tensorinv({m}, 1)
  jnp.interp({z}, jnp.sort({x}), {y}); jnp.histogram({z}, 3, (-1, 1))
  jnp.searchsorted(jnp.sort({x}), {y}); jnp.digitize({y}, jnp.sort({x})); jnp.lexsort(({x}, {i}))
  jnp.vectorize(jnp.dot, signature='(n),(n)->()')({m}, {z})
  jsp.linalg.cho_solve(jsp.linalg.cho_factor({m}), {z})
  jsp.linalg.lu_solve(jsp.linalg.lu_factor({m}), {z}); jsp.linalg.block_diag({m}, {z})
  jsp.linalg.eigh_tridiagonal({w}, {z}[1:], eigvals_only=True)
  jsp.ndimage.map_coordinates({m}, [3 * {x}, 3 * {y}], 1)
  jsp.sparse.linalg.cg({m}, {z}, tol=0, maxiter=2)
  jsp.sparse.linalg.bicgstab({m}, {z}, tol=0, maxiter=1)
  jsp.sparse.linalg.gmres({m}, {z}, restart=2, maxiter=1)
  jsp.stats.dirichlet.logpdf({x}[:3] / 3, {w}); jsp.stats.dirichlet.pdf({x}[:3] / 3, {w})
  jsp.stats.gaussian_kde({z})({x})
  jsp.optimize.minimize(lambda v: v @ {m} @ v - {z} @ v, {x}, \
    method='BFGS', options=dict(maxiter=2)).x
  jsp.interpolate.RegularGridInterpolator((jnp.arange(4.0),) * 2, {m})(3 * {x}.reshape(2, 2))
  jsp.spatial.transform.Rotation.from_quat({z}).apply({x}[:3])
  nn.one_hot({i}, 4); nn.dot_product_attention({m}[:, None], {m}[:, None] / 9, {m}[:, None])
  random.key({i}[0]); random.PRNGKey({i}[0]); random.fold_in({key}, {i}[0])
  random.wrap_key_data({i}[:2].astype('uint32'))
  random.uniform({key}, (5,), 'float32').view('int32')
  random.randint({key}, (5,), -3, 1000 + {i}[0]); random.bits({key}, (3,))
  random.normal({key}, (5,)); random.categorical({key}, {z}, shape=(3,))
  random.choice({key}, {z}, (2,), replace=False, p={x} / {x}.sum())
  random.binomial({key}, 40 * {i}, {x}); random.poisson({key}, 9 * {w})
  random.multinomial({key}, 9, {x} / {x}.sum()); random.truncated_normal({key}, -{x}, {w})
  random.triangular({key}, -{x}, {y}, {w}); random.double_sided_maxwell({key}, {z}, {w})
  """)
}
_SPARSE = "sparse.{}.fromdense({{m}} * (jnp.abs({{m}}) > 0.3), nse=16)"
_COO, _CSR = _SPARSE.format("BCOO"), _SPARSE.format("BCSR")
_ROWS = "dimension_numbers=(([1], [0]), ([], []))"
CALLS |= {
  f"sparse.{name}": call
  for name, call in {
    "BCOO": f"{_COO} @ {{z}}",
    "BCSR": f"{_CSR} @ {{z}}",
    "bcoo_broadcast_in_dim": (
      f"sparse.bcoo_broadcast_in_dim({_COO}, shape=(2, 4, 4), broadcast_dimensions=(1, 2))"
      ".todense()"
    ),
    "bcoo_concatenate": f"sparse.bcoo_concatenate([{_COO}] * 2, dimension=1).todense()",
    "bcoo_dot_general": f"sparse.bcoo_dot_general({_COO}, {{m}}, {_ROWS})",
    "bcoo_dot_general_sampled": (
      f"sparse.bcoo_dot_general_sampled({{m}}, {{m}}, jnp.stack([{{i}}, {{j}}], 1), {_ROWS})"
    ),
    "bcoo_dynamic_slice": (
      f"sparse.bcoo_dynamic_slice({_COO}, ({{i}}[0], {{j}}[0]), (2, 2)).todense()"
    ),
    "bcoo_extract": f"sparse.bcoo_extract({_COO}, 2 * {{m}})",
    "bcoo_gather": f"{_COO}[{{i}}].todense()",
    "bcoo_multiply_dense": f"sparse.bcoo_multiply_dense({_COO}, {{m}})",
    "bcoo_multiply_sparse": f"sparse.bcoo_multiply_sparse({_COO}, {_COO}).todense()",
    "bcoo_reduce_sum": f"sparse.bcoo_reduce_sum({_COO}, axes=(0,)).todense()",
    "bcoo_reshape": f"sparse.bcoo_reshape({_COO}, new_sizes=(2, 8)).todense()",
    "bcoo_rev": f"sparse.bcoo_rev({_COO}, (0,)).todense()",
    "bcoo_slice": (
      f"sparse.bcoo_slice({_COO}, start_indices=(1, 0), limit_indices=(3, 4)).todense()"
    ),
    "bcoo_sort_indices": f"sparse.bcoo_sort_indices({_COO}.T)",
    "bcoo_squeeze": f"sparse.bcoo_squeeze({_COO}[None], dimensions=(0,)).todense()",
    "bcoo_sum_duplicates": f"sparse.bcoo_sum_duplicates({_COO} + {_COO}.T, nse=16).todense()",
    "bcoo_transpose": f"sparse.bcoo_transpose({_COO}, permutation=(1, 0)).todense()",
    "bcoo_update_layout": (
      f"sparse.bcoo_update_layout({_COO}, n_batch=1, on_inefficient=None).todense()"
    ),
    "bcsr_concatenate": f"sparse.bcsr_concatenate([{_CSR}] * 2, dimension=0).todense()",
    "bcsr_dot_general": f"sparse.bcsr_dot_general({_CSR}, {{m}}, {_ROWS})",
    "bcsr_todense": f"sparse.bcsr_todense({_CSR})",
    "coo_matmat": "sparse.coo_matmat(sparse.coo_fromdense({m}, nse=16), {m})",
    "coo_matvec": "sparse.coo_matvec(sparse.coo_fromdense({m}, nse=16), {z})",
    "csr_matmat": "sparse.csr_matmat(sparse.csr_fromdense({m}, nse=16), {m})",
    "csr_matvec": "sparse.csr_matvec(sparse.csr_fromdense({m}, nse=16), {z})",
    "eye": "sparse.eye(4, dtype={z}.dtype) @ {z}",
    "grad": f"sparse.grad(lambda a: jnp.sin(a @ {{z}}).sum())({_COO}).todense()",
    "jacfwd": f"sparse.jacfwd(lambda a: jnp.sin(a @ {{z}}))({_COO})",
    "random_bcoo": "sparse.random_bcoo({key}, (4, 4), nse=5, dtype={z}.dtype) @ {z}",
    "sparsify": f"sparse.sparsify(lambda a, v: jnp.sin(2 * a).T @ v + a.sum())({_COO}, {{z}})",
  }.items()
}

# The signs of their vectors and the order of their values are not defined, so stock's may differ.
CALLS |= {
  "jnp.linalg.eig": "[jnp.sort(jnp.abs(x), None) for x in jnp.linalg.eig({m})]",
  "jnp.linalg.eigvals": "jnp.sort(jnp.linalg.eigvals({m}).real)",
  **{
    f"{module}.linalg.{name}": f"[jnp.abs(x) for x in {module}.linalg.{name}({{m}})]"
    for module in ("jnp", "jsp")
    for name in ("eigh", "svd")
  },
  "jsp.linalg.schur": "jnp.sort(jsp.linalg.schur({m})[0].diagonal())",
}


@functools.cache
def _public_functions():
  """By the names that a program's text has for them."""

  def imported(name):
    first, *rest = name.split(".")
    return importlib.import_module(".".join([_MODULES[first], *rest]))

  modules = {name: imported(name) for name in (*_MODULES, *_SUBMODULES)}
  modules |= {
    f"jsp.stats.{name}": x for name, x in vars(modules["jsp.stats"]).items() if inspect.ismodule(x)
  }
  return {
    f"{prefix}.{name}": f
    for prefix, module in modules.items()
    for name, f in vars(module).items()
    if callable(f)
    and not inspect.isclass(f)
    and not name.startswith("_")
    # These take no array, or touch files and settings.
    and not re.match("load|save|from|.*printoptions|finfo|iinfo|empty", name)
  }


def sample(count, seed):
  """The names of so many functions, or of all."""
  names = sorted({*_public_functions(), *CALLS})
  return sorted(np.random.default_rng(seed).permutation(names)[:count].tolist())


def _calls_to_try(name):
  if name in CALLS:
    return [CALLS[name]]
  f, choices = _public_functions()[name], []
  if isinstance(f, jax.numpy.ufunc):
    choices = [["{z}", "{i}"], ["{y}", "{j}"]][: f.nin]
  for parameter in () if choices else inspect.signature(f).parameters.values():
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    is_optional = parameter.default is not parameter.empty
    if is_variadic or (is_optional and parameter.name not in _OPTIONAL):
      continue
    # Later parameters get other arrays than the first.
    others = (
      [text.replace("{x}", "{y}").replace("{i}", "{j}") for text in _ANYTHING]
      if choices
      else _ANYTHING
    )
    texts = [
      text for names, texts in _BY_NAME.items() if parameter.name in names.split() for text in texts
    ]
    keyword = (
      f"{parameter.name}=" if is_optional or parameter.kind is parameter.KEYWORD_ONLY else ""
    )
    choices.append([keyword + text for text in (*texts, *others)])
  # Those that need the fewest unlikely choices come first.
  picks = sorted(
    itertools.islice(itertools.product(*(range(len(x)) for x in choices)), 10**5), key=sum
  )
  calls = (
    ", ".join(texts[i] for texts, i in zip(choices, pick, strict=True))
    for pick in picks[:_MOST_TRIALS]
  )
  return [f"{name}({call})" for call in calls if "{" in call]


def _operands(scope, source, has_any_sign):
  z = scope.let(f"3 * {source}")
  x, y = (scope.let(f"0.5 + 0.4 * jnp.{f}(3 * {z})") for f in ("sin", "cos"))
  return {
    "x": z if has_any_sign else x,
    "y": y,
    "z": z,
    "w": scope.let(f"1.2 + 3 * {y}[::-1]"),
    "s": scope.let(f"{x}[0]"),
    "m": scope.let(f"jnp.outer({x}, {x}) + jnp.diag(jnp.arange(1, 8, 2, dtype={x}.dtype))"),
    "i": scope.let(f"({x} * 4.4).astype('int32')"),
    "j": scope.let(f"({y} * 4.4).astype('int32')"),
    "key": scope.fresh((), jax.eval_shape(jax.random.key, 0).dtype),
  }


def _first_that_works(scope, calls, operands):
  for call in calls:
    try:
      return call, scope.let(f"arrays_in({call.format(**operands)})")
    except Exception:  # JAX refuses arguments with errors of every type.
      continue
  return None, ()


def program_for(name, seed=0):
  """None if no arguments were found. The seed decides the dtype, and whether they stay positive."""
  drawing = Drawing([seed, *name.encode()], dataclasses.replace(FOR_VALUES, special_share=0))
  if name in _IN_SINGLE_PRECISION:
    drawing.real = np.dtype("float32")
  top = Scope(drawing, _BATCH)
  with jax.enable_x64(drawing.has_x64), jax_linalg.disabled(), warnings.catch_warnings():
    warnings.simplefilter("ignore")
    has_any_sign = seed % 2 == 1
    operands = _operands(top, top.fresh((4,)), has_any_sign)
    call, beside = _first_that_works(top, _calls_to_try(name), operands)
    if not beside:
      return None

    try:
      results = _batched_solve(drawing, top, [call], has_any_sign)
    except control.Unsuitable:  # It has no rule for `vmap`.
      results = _batched_solve(drawing, top, [], has_any_sign)
  return Program(top.finish((*beside, *results)), drawing.arguments, drawing.has_x64).pruned()


def _batched_solve(drawing, top, calls, has_any_sign):
  """If one of the calls works on the solution, a second solve takes its result."""
  body = Scope(drawing, None, top, "vmap", _BATCH)
  a, b = (body.part_of(top.fresh((_BATCH, *shape), batch_axis=0), 0) for shape in ((4, 4), (4,)))
  a = body.let(f"jnp.tanh({a}) / 2 + 3 * jnp.eye(4, dtype={a}.dtype)")
  solved = body.let(f"jnp.linalg.solve({a}, {b})")
  operands = _operands(body, solved, has_any_sign)
  operands["key"] = body.part_of(top.fresh((_BATCH,), operands["key"].dtype, batch_axis=0), 0)
  _, inside = _first_that_works(body, calls, operands)
  if inside:
    first = f"jnp.tanh(jnp.nan_to_num({inside[0]}.real.astype({b}.dtype)))"
    inside = (*inside, body.let(f"jnp.linalg.solve({a}, jnp.resize({first}, 4))"))
  return control.mapped(top, body, (solved, *inside))[0]


def endings_of(program):
  """Each primitive that no region can hold, with the reason."""
  with program.settings(), forcing_regions():
    text = str(jax_linalg.explain(program.function, *program.args))
  found = set(re.findall(r"ends at (.*?)(?:, at .*)?$", text, re.MULTILINE))
  return sorted(x for x in found if not re.search("another region|XLA is expected| the batch", x))
