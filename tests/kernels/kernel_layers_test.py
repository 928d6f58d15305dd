"""The dependencies of the C++ layers run one way, by includes, by names and by macros."""

import re
from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[2] / "kernels"

# What each layer may use, besides itself.
BELOW = {
  "algorithms": set(),
  "ops": {"algorithms"},
  "ffi": {"algorithms", "ops"},
  "cpu": {"algorithms", "ops", "ffi"},
  "gpu": {"algorithms", "ops", "ffi"},
  "regions": {"algorithms", "ops", "ffi"},
  "regions/cpu": {"algorithms", "ops", "ffi", "regions", "cpu"},
  "regions/gpu": {"algorithms", "ops", "ffi", "regions", "gpu"},
}
PORTABLE = ["algorithms", "ops"]


def layer_of(path):
  return max((layer for layer in BELOW if path.startswith(f"{layer}/")), key=len, default=None)


def code_of(layer):
  """The layer's text without its comments and tests."""
  paths = [path for path in (KERNELS / layer).rglob("*") if path.suffix in (".h", ".cc")]
  paths = [path for path in paths if layer_of(str(path.relative_to(KERNELS))) == layer]
  assert paths
  text = "".join(path.read_text() for path in paths if not path.stem.endswith("_test"))
  return re.sub(r"//.*|/\*.*?\*/", "", text)


def names_defined_in(layer):
  """Its classes and free functions, which start a line."""
  found = re.findall(r"^(?:class|struct) (\w+)|^\w[^(\n=]*? ([A-Z]\w+)\(", code_of(layer), re.M)
  return {name for pair in found for name in pair if name}


@pytest.mark.parametrize("layer", BELOW)
def test_includes_lead_down(layer):
  included = re.findall(r'#include "kernels/(.+)"', code_of(layer))
  assert set(map(layer_of, included)) <= {layer, *BELOW[layer]}


@pytest.mark.parametrize("layer", PORTABLE)
def test_no_function_of_a_later_layer_is_called(layer):
  # A template can call one without including it.
  allowed = {name for known in (layer, *BELOW[layer]) for name in names_defined_in(known)}
  later = {name for other in BELOW if layer in BELOW[other] for name in names_defined_in(other)}
  code = code_of(layer)
  members = set(re.findall(r"^ +JL_INLINE [^(]*?(\w+)\(", code, re.M))
  called = set(re.findall(r"(?<![.\w])([A-Z]\w+)\(", code))
  assert called & later <= allowed | members


@pytest.mark.parametrize("layer", PORTABLE)
def test_nothing_is_declared_for_a_platform_to_define(layer):
  assert not re.findall(r"^JL_(?:INLINE|ROUTINE) [^{;]*;", code_of(layer), re.M)


@pytest.mark.parametrize("layer", PORTABLE)
def test_no_platform_is_named(layer):
  platform = r"\b(?:JL_GPU|JL_VENDOR|JL_VECTOR_BYTES|cpu::|gpu::|xla::|pybind11)"
  assert not re.findall(platform, code_of(layer))


def test_a_call_knows_no_op():
  assert "fft" not in (KERNELS / "ops/call.h").read_text().lower()
