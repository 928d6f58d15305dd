"""The commands of build/run. Each docstring is its line in the help."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from driver import (
  architectures,
  arm,
  arm_tests,
  environments,
  gpu_pack,
  install_check,
  package,
  vendors,
)
from driver.bazel import bazel_with_tests
from driver.lint import lint
from driver.process import ROOT
from driver.toolchain import THIS_MACHINE

_EVERY_CASE = ("--test_env=JL_TEST_EVERY_CASE=1", "--test_timeout=7200")


def _exec_with_package(python: Path, *args: str, plugins: Sequence[Path] = ()) -> NoReturn:
  path = filter(None, [*map(str, (package.installed(), *plugins)), os.environ.get("PYTHONPATH")])
  os.execve(python, [str(python), *args], {**os.environ, "PYTHONPATH": os.pathsep.join(path)})


def _demo(args: list[str]) -> None:
  """demo: measure the speed-ups on this machine"""
  _python(["-m", "jax_linalg", "demo", *args])


def _test(args: list[str]) -> None:
  """test [TARGET...] [FLAG...]: run all tests, or these; --every-case leaves no case out"""
  everything = [] if any(arg.startswith("//") for arg in args) else ["//..."]
  if "--every-case" in args:
    args = [*_EVERY_CASE, *(arg for arg in args if arg != "--every-case")]
  bazel_with_tests("test", *everything, *args)


def _test_quick(args: list[str]) -> None:
  """test-quick [FLAG...]: run the tests that best check a change to Python alone"""
  _test(["//tests:quick", *args])


def _test_vendors(args: list[str]) -> None:
  """test-vendors [FLAG...]: build the CUDA and ROCm wheels and test them without a GPU"""
  parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
  parser.add_argument("--arch")
  options, flags = parser.parse_known_args(args)
  chosen = architectures.variables(
    vendors.PLATFORMS, options.arch.split(",") if options.arch else []
  )
  bazel_with_tests("test", "//tests:vendors", *flags, env=vendors.test_tools() | chosen)


def _compile_gpu(args: list[str]) -> None:
  """compile-gpu [FLAG...]: compile the GPU code for one CUDA and one HIP architecture"""
  platforms = ["cuda13", "rocm7"]
  env = vendors.toolkits(platforms) | architectures.variables(platforms, ["sm_90", "gfx942"])
  bazel_with_tests("build", "//kernels/cuda:cuda13", "//kernels/rocm", *args, env=env)


def _test_arm(args: list[str]) -> None:
  """test-arm [FLAG...]: build for aarch64 and test that under qemu"""
  arm_tests.run_all(args)


def _lint(args: list[str]) -> None:
  """lint [--fix]: run ruff, mypy, clang-format and buildifier"""
  if args not in ([], ["--fix"]):
    sys.exit("usage: build/run lint [--fix]")
  lint(fix=bool(args))


def _bench(args: list[str]) -> None:
  """bench [BENCHMARK] [ARG...]: compare with stock JAX (see `bench --help`)"""
  # These would hold stock JAX's LAPACK to kernels tuned for another CPU.
  for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
  if args[:1] == ["peers"] and "DRJIT_LIBLLVM_PATH" not in os.environ:
    llvm = environments.conda("libllvm", "libllvm19=19.1.7")
    os.environ["DRJIT_LIBLLVM_PATH"] = str(llvm / "lib/libLLVM.so.19.1")
  plugins = []
  if args[:1] == ["launches"]:
    os.environ.update(vendors.toolkits(["cuda13"]))
    plugins.append(package.installed("cuda13", ["sm_90"]))
  os.chdir(ROOT)
  _exec_with_package(environments.benchmarking(args), "-m", "benchmarks", *args, plugins=plugins)


def _stress(args: list[str]) -> None:
  """stress [OP...] [--count N]: check the spectral ops, regions and solvers on random hard cases"""
  _python([str(ROOT / "tests/support/stress.py"), *args])


def _parse_wheels(
  command: str, args: list[str], default: list[str]
) -> tuple[list[str], Path, list[str], str]:
  """The platforms, the Python, the GPU architectures and the processor to build for."""
  known = ("cpu", *vendors.PLATFORMS)
  parser = argparse.ArgumentParser(prog=f"build/run {command}")
  choices = f"any of {', '.join(known)} (default: {' '.join(default)})"
  parser.add_argument("platforms", nargs="*", metavar="PLATFORM", help=choices)
  parser.add_argument(
    "--python", help="an interpreter, or a version such as 3.12 or 3.14t to fetch"
  )
  parser.add_argument("--arch", help="GPU architectures, such as sm_86,sm_89,gfx908")
  parser.add_argument("--machine", choices=("x86_64", arm.MACHINE), default=THIS_MACHINE)
  options = parser.parse_intermixed_args(args)
  if unknown := [platform for platform in options.platforms if platform not in known]:
    parser.error(f"there is no wheel for {', '.join(unknown)}; choose from {', '.join(known)}")
  if options.machine == arm.MACHINE != THIS_MACHINE:
    version = options.python or "{}.{}".format(*sys.version_info)
    if not environments.is_python_version(version):
      parser.error("with --machine, --python must be a version such as 3.12")
    python = arm.python(version)
  else:
    python = (
      environments.find_python(options.python) if options.python else environments.USER_PYTHON
    )
  gpus = options.arch.split(",") if options.arch else []
  return options.platforms or default, python, gpus, options.machine


def _wheel(args: list[str]) -> None:
  """wheel [PLATFORM...] [FLAG...]: build wheels into dist/ (see `wheel --help`)"""
  print(*package.build_wheels(ROOT / "dist", *_parse_wheels("wheel", args, ["cpu"])), sep="\n")


def _pack_gpu(args: list[str]) -> None:
  """pack-gpu [ARG...]: pack wheels, tests and benchmarks for a GPU (as `wheel`)"""
  gpu_pack.write(ROOT / "dist/gpu-pack", *_parse_wheels("pack-gpu", args, ["cuda13", "cuda12"]))


def _check_install(args: list[str]) -> None:
  """check-install: install the sdist in a clean environment and check it"""
  install_check.check()


def _python(args: list[str]) -> None:
  """python [--oldest-jax] ARGS: run the tests' Python with the package freshly built"""
  jax, args = ("oldest", args[1:]) if args[:1] == ["--oldest-jax"] else ("newest", args)
  _exec_with_package(environments.testing(jax), *args)


def _bazel(args: list[str]) -> None:
  """bazel ARGS: run Bazel"""
  bazel_with_tests(*args)


_COMMANDS: dict[str, Callable[[list[str]], None]] = {
  "demo": _demo,
  "test": _test,
  "test-quick": _test_quick,
  "test-vendors": _test_vendors,
  "compile-gpu": _compile_gpu,
  "test-arm": _test_arm,
  "lint": _lint,
  "bench": _bench,
  "stress": _stress,
  "wheel": _wheel,
  "pack-gpu": _pack_gpu,
  "check-install": _check_install,
  "python": _python,
  "bazel": _bazel,
}


def _usage() -> str:
  rows = (str(command.__doc__).split(": ", 1) for command in _COMMANDS.values())
  return "usage: build/run COMMAND\n\n" + "\n".join(f"  {use:31}{what}" for use, what in rows)


def main(args: list[str]) -> None:
  if args in (["-h"], ["--help"]):
    print(_usage())
  elif not args or args[0] not in _COMMANDS:
    sys.exit(_usage())
  else:
    try:
      _COMMANDS[args[0]](args[1:])
    except KeyboardInterrupt:
      sys.exit(130)
