"""Dependencies run one way, and generic modules know neither ops nor JAX's internals."""

import ast
import graphlib
import inspect
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_linalg
from jax_linalg.ops import BY_PRIMITIVE, OPS

ROOT = Path(jax_linalg.__file__).parent
SOURCES = {
  ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path.read_text()
  for path in ROOT.rglob("*.py")
}

ARCHITECTURE = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
_, _TABLE = ARCHITECTURE.split("| In `jax_linalg` |")
LAYERS = re.findall(r"^\| `(\w+)` \|", _TABLE.partition("\n\n")[0], re.MULTILINE)


def is_within(module, *packages):
  return module.partition(".")[0] in packages


def layer_of(module):
  return LAYERS.index(module.partition(".")[0])


def imports_of(module):
  """The package's modules that one names anywhere, be it in a string for `importlib`."""
  names = set()
  for node in ast.walk(ast.parse(SOURCES[module])):
    if isinstance(node, ast.Import):
      names.update(alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
      assert node.level == 0
      for whole in (f"{node.module}.{alias.name}" for alias in node.names):
        names.add(whole if whole.removeprefix("jax_linalg.") in SOURCES else node.module)
    elif isinstance(node, ast.Constant) and str(node.value).startswith("jax_linalg."):
      names.add(node.value)
  ours = (name.partition(".")[2] or "__init__" for name in names if is_within(name, "jax_linalg"))
  return {name for name in ours if name in SOURCES}


def test_the_docs_list_every_part_once():
  assert sorted(LAYERS) == sorted({module.partition(".")[0] for module in SOURCES})


def test_no_module_imports_a_later_layer():
  pairs = ((module, other) for module in SOURCES for other in imports_of(module))
  assert [pair for pair in pairs if layer_of(pair[0]) < layer_of(pair[1])] == []


def test_no_imports_form_a_cycle():
  graphlib.TopologicalSorter({module: imports_of(module) for module in SOURCES}).prepare()


def test_one_package_holds_jaxs_internals_and_versions():
  private = re.compile(r"jax\._src|jaxlib\.[a-z]|__version_info__|(has|get)attr\(jax\b")
  outside = (module for module in SOURCES if not is_within(module, "_jax"))
  assert [module for module in outside if private.search(SOURCES[module])] == []


def test_generic_modules_name_no_op():
  names = {*OPS, *BY_PRIMITIVE, *(f"{name}_p" for name in BY_PRIMITIVE)}
  generic = ("_jax", "_plugin", "gpu", "_routing", "_lowering", "_explain", "_loading")
  found = {
    (module, word)
    for module in SOURCES
    for node in ast.walk(ast.parse(SOURCES[module]))
    if is_within(module, *generic) and isinstance(node, ast.Constant | ast.Attribute)
    if (word := node.attr if isinstance(node, ast.Attribute) else node.value) in names
  }
  # These are about JAX's own code: a result that it once had, a function, and a solver's jaxpr.
  about_jax = {"tridiagonal_p", "sqrtm", "solve"}
  assert [(m, w) for m, w in found if not (is_within(m, "_jax") and w in about_jax)] == []


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="they are not yet marked")
def test_uses_nothing_that_jax_has_marked_for_deletion(monkeypatch):
  assert not [m for m, text in SOURCES.items() if re.search(r"\bprimitive_batchers", text)]

  def only_for_jax(self):
    assert not inspect.currentframe().f_back.f_code.co_filename.startswith(str(ROOT))
    return self

  @jax_linalg.fusion
  def f(a):
    return jax_linalg.hermitian_function(jnp.linalg.cholesky(a) @ a, jnp.exp)

  monkeypatch.setattr(jax._src.core.Jaxpr, "jaxpr", property(only_for_jax), raising=False)
  assert jax_linalg.explain(jax.vmap(f), np.ones((64, 3, 3)))
