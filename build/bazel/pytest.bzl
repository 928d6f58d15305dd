"""Runs Python tests against the wheels."""

load("@settings//:defs.bzl", "ASAN_LIBRARIES", "TEST_PYTHONS")

def pytest_test(
        name,
        srcs,
        data,
        jax = "newest",
        wheels = ["cpu"],
        env = {},
        is_optimised = False,
        repeat = None,
        **kwargs):
    """Defines one test that runs some files in one process, since a process is slow to start.

    Args:
      name: The test.
      srcs: The test files.
      data: What they import or read.
      jax: The environment, a key of TEST_PYTHONS.
      wheels: The platforms whose wheels are installed.
      env: Environment variables.
      is_optimised: Whether XLA optimises its own machine code, as it does for users.
        That would be much of any test's time, and changes neither the HLO nor our kernels.
      repeat: A number, if another test also runs these files. This one then takes fewer cases,
        and the number decides which. See tests/support/covering.py.
      **kwargs: Passed to sh_test. With `shard_count`, that many processes share the files.
    """
    wheels = ["//jaxlib_plugin:%s_wheel" % platform for platform in wheels]
    native.sh_test(
        name = name,
        srcs = ["//build/bazel:pytest.sh"],
        data = srcs + ["//:pyproject.toml"] + wheels + data,
        env = dict(
            env,
            JL_TEST_FILES = _paths(srcs),
            JL_TEST_PYTHON = TEST_PYTHONS[jax],
            JL_TEST_RUN = "first" if repeat == None else str(repeat),
            JL_TEST_WHEELS = _paths(wheels),
            XLA_FLAGS = "" if is_optimised else "--xla_backend_optimization_level=0",
        ),
        **kwargs
    )

def _paths(labels):
    return " ".join(["$(rootpath %s)" % label for label in labels])

def pytest_tests(srcs, data, optimised = [], **kwargs):
    """Defines a test `x_test` for each x_test.py.

    Args:
      srcs: The test files.
      data: What they import or read.
      optimised: The files for which XLA optimises its own machine code.
      **kwargs: Passed to `pytest_test`.

    Returns:
      The names of the tests.
    """
    names = [src[:-len(".py")] for src in srcs]
    for name, src in zip(names, srcs):
        pytest_test(name, [src], data, is_optimised = src in optimised, **kwargs)
    return names

_ASAN_OPTIONS = [
    "allocator_may_return_null=1",
    "allow_addr2line=1",
    "detect_leaks=0",  # Python frees little at exit.
    # XLA's compiler allocates so often that these would dominate the time.
    "malloc_context_size=0",
    "quarantine_size_mb=16",
]

# The warp's width and the dtype are independent, so each model takes a real and a complex one.
_EMULATED_DTYPES = {
    "cuda": "not float64 and not complex64",
    "radeon": "not float64 and not complex64",
    "rocm": "not float32 and not complex128",
    "t4": "not float32 and not complex128",
}

def emulated_test(name, srcs, data, model, env = {}, **kwargs):
    """As `pytest_test`, with the GPU kernels, under ASan. See kernels/emulator/model.h."""
    pytest_test(
        name = name,
        srcs = srcs,
        data = data,
        wheels = ["emulator"],
        env = dict(
            env,
            ASAN_OPTIONS = ":".join(_ASAN_OPTIONS),
            JL_EMULATE = model,
            JL_TEST_PRELOAD = ":".join(ASAN_LIBRARIES),
            PYTEST_ADDOPTS = "-k '%s'" % _EMULATED_DTYPES[model],
        ),
        **kwargs
    )
