"""What the GPU wheels hold, and that they load on a machine with no GPU."""

import importlib.metadata
import importlib.util
import os
import re
import subprocess
from pathlib import Path

import pytest
from packaging.metadata import Metadata
from packaging.requirements import Requirement

from fresh_process import run_python
from jax_linalg import __version__

PLATFORMS = ["cuda12", "cuda13", "rocm60", "rocm7"]
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s)\.so\.\d|ld-linux.*")


def modules(package):
  (directory,) = importlib.util.find_spec(package).submodule_search_locations
  return {file.name.split(".")[0]: file for file in Path(directory).glob("*.so")}


KERNEL_MODULES = sorted(modules("jax_linalg.cpu").keys() - {"_tracing"})


def plugin(platform):
  return f"jax_linalg_{platform}_plugin"


def readelf(*args):
  return subprocess.check_output(["readelf", "--wide", *args], text=True)


def imports(file):
  return set(re.findall(r" UND (\w+)", readelf("--dyn-syms", file)))


@pytest.mark.parametrize("platform", PLATFORMS)
def test_wheel_is_under_100_mb(platform):
  directories = map(Path, os.environ["JL_TEST_WHEELS"].split())
  (wheel,) = [file for path in directories for file in path.glob(f"jax_linalg_{platform}-*.whl")]
  assert wheel.stat().st_size < 100e6


@pytest.mark.parametrize("platform", PLATFORMS)
def test_wheel_requires_the_same_version_of_the_main_package(platform):
  distribution = importlib.metadata.distribution(f"jax-linalg-{platform}")
  metadata = Metadata.from_email(distribution.read_text("METADATA"), validate=True)
  assert str(metadata.version) == __version__
  assert list(map(str, metadata.requires_dist)) == [f"jax-linalg=={__version__}"]
  assert not distribution.entry_points and not metadata.provides_extra


@pytest.mark.parametrize(
  "extra, platform", [*zip(PLATFORMS, PLATFORMS, strict=True), ("rocm10", "rocm7")]
)
def test_an_extra_of_the_main_package_names_the_wheel(extra, platform):
  requirements = map(Requirement, importlib.metadata.requires("jax-linalg"))
  (wanted,) = (r for r in requirements if f'extra == "{extra}"' in str(r.marker))
  assert importlib.metadata.version(wanted.name) in wanted.specifier
  assert wanted.name == f"jax-linalg-{platform}"


@pytest.mark.parametrize("platform", PLATFORMS)
def test_modules_need_no_library_but_the_hip_runtime(platform):
  expected = {"rocm60": ["libamdhip64.so.6"], "rocm7": ["libamdhip64.so.7"]}.get(platform, [])
  assert sorted(modules(plugin(platform))) == KERNEL_MODULES
  for file in modules(plugin(platform)).values():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", readelf("--dynamic", file))
    assert [name for name in needed if not GLIBC.fullmatch(name)] == expected


@pytest.mark.parametrize("platform", ["cuda12", "cuda13", "rocm60"])
def test_modules_register_every_target_of_the_cpu(platform):
  run_python(
    f"""
    from importlib import import_module

    for name in {KERNEL_MODULES}:
      gpu = import_module(f"{plugin(platform)}.{{name}}")
      cpu = import_module(f"jax_linalg.cpu.{{name}}")
      assert gpu is not cpu and gpu.version == cpu.version
      if name == "_region":  # It has one target, which reads programs in the CPU's format.
        assert gpu.handlers.keys() == {{"initialize", *cpu.handlers}} and gpu.kernels
        assert (gpu.format_version, gpu.layouts) == (cpu.format_version, cpu.layouts)
      else:
        assert gpu.registrations().keys() >= cpu.registrations().keys() != set()
    """,
    JAX_LINALG="0",  # Or else the loader would import the other platforms too.
  )


@pytest.mark.parametrize("platform", ["rocm60", "rocm7"])
def test_code_objects_have_the_labels_that_the_runtime_looks_for(platform):
  # A bundler that does not know an architecture silently writes another label.
  compiled = {report.suffixes[0][1:] for report in Path("kernels/rocm/objects").glob("*.txt")}
  for file in modules(plugin(platform)).values():
    labels = re.findall(rb"hipv4-amdgcn-amd-amdhsa--([^\0]+)", file.read_bytes())
    assert {label.decode() for label in labels} == compiled != set()


def test_rocm7_makes_the_same_calls_as_rocm60():
  # No ROCm 7 runtime is at hand to load it.
  for name, file in modules(plugin("rocm7")).items():
    assert imports(file) == imports(modules(plugin("rocm60"))[name])
    assert {"__hipRegisterFatBinary", "__hipRegisterFunction", "hipLaunchKernel"} <= imports(file)
