"""Which architectures a GPU wheel is built for, by `build/run` and by pip."""

import importlib
import runpy
import sys
import tomllib
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "build"
sys.path.insert(0, str(BUILD))
architectures = importlib.import_module("driver.architectures")
package = importlib.import_module("driver.package")


def compiled_for(platform, chosen=()):
  return architectures.variables([platform], chosen)[f"JL_{platform[:4].upper()}_ARCHITECTURES"]


@pytest.mark.parametrize("platform", architectures.DEFAULTS)
def test_the_defaults_may_be_chosen_too(platform):
  defaults = architectures.DEFAULTS[platform]
  assert compiled_for(platform) == compiled_for(platform, reversed(defaults)) == " ".join(defaults)


def test_the_lowest_comes_first_since_the_ptx_is_for_that():
  assert compiled_for("cuda12", ["sm_120", "gfx1030", "sm_86"]) == "sm_86 sm_120"


def test_a_choice_for_one_vendor_leaves_the_others_defaults():
  assert compiled_for("rocm60", ["sm_90"]) == "gfx90a gfx942 gfx1100"


@pytest.mark.parametrize("name", ["sm_70", "sm_9", "90", "gfx803", "gfx11", ""])
def test_an_unknown_architecture_is_refused(name):
  with pytest.raises(SystemExit, match=repr(name)):
    compiled_for("cuda12", ["sm_90", name])


@pytest.fixture
def machine(tmp_path, monkeypatch):
  """A directory that stands for the PATH, and for the nodes of AMD's driver."""
  monkeypatch.setenv("PATH", str(tmp_path))
  monkeypatch.setattr(architectures, "_AMD_NODES", tmp_path)
  return tmp_path


def add_nvidia_smi(machine, script):
  (machine / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
  (machine / "nvidia-smi").chmod(0o755)


def test_local_cards_are_found(machine):
  assert architectures.local() == []
  add_nvidia_smi(machine, "echo 'no driver'; exit 9")
  assert architectures.local() == []
  add_nvidia_smi(machine, r"printf '12.0\n7.0\n8.9\n8.9\n'")
  for node, version in enumerate([0, 90010, 120001]):  # The first is the CPU.
    (machine / str(node)).mkdir()
    (machine / f"{node}/properties").write_text(f"simd_count 4\ngfx_target_version {version}\n")
  assert architectures.local() == ["sm_89", "sm_120", "gfx90a", "gfx1201"]


@pytest.mark.parametrize("platform", architectures.DEFAULTS)
@pytest.mark.parametrize(
  "settings, expected",
  [
    (None, ["sm_89"]),
    ({"arch": "sm_80,gfx942"}, ["sm_80", "gfx942"]),
    ({"arch": ["sm_80", "sm_90"]}, ["sm_80", "sm_90"]),
  ],
)
def test_pip_builds_the_projects_own_wheel(platform, settings, expected, machine, monkeypatch):
  def build_wheels(destination, platforms, gpus):
    assert (platforms, gpus) == ([platform], expected)
    return [destination / "the.whl"]

  add_nvidia_smi(machine, "echo 8.9")
  monkeypatch.setattr(package, "build_wheels", build_wheels)
  system = tomllib.loads((BUILD / platform / "pyproject.toml").read_text())["build-system"]
  backend = runpy.run_path(str(BUILD / platform / f"{system['build-backend']}.py"))
  assert backend["build_wheel"](str(machine), settings) == "the.whl"
