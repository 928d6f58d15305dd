"""Runs Python tests against the wheels."""

load("@settings//:defs.bzl", "ASAN_LIBRARIES", "TEST_PYTHONS")

def pytest_tests(
        srcs,
        data,
        suffix = "",
        jax = "newest",
        wheels = ["cpu"],
        env = {},
        tags = [],
        optimised = [],
        third = None):
    """Defines a test `x_test<suffix>` for each x_test.py.

    Args:
      srcs: The test files.
      data: What they import or read.
      suffix: Tells this run of the files from others.
      jax: The environment, a key of TEST_PYTHONS.
      wheels: The platforms whose wheels are installed.
      env: Environment variables.
      tags: Bazel's tags.
      optimised: The files for which XLA optimises its own machine code, as it does for users.
        That would be much of any test's time, and changes neither the HLO nor our kernels.
      third: 0, 1 or 2, if this run repeats another and takes only that third of each test's cases.

    Returns:
      The names of the tests.
    """
    wheels = ["//jaxlib_plugin:%s_wheel" % platform for platform in wheels]
    if third != None:
        env = dict(env, JL_TEST_THIRD = str(third))
    names = [src[:-len(".py")] + suffix for src in srcs]
    for name, src in zip(names, srcs):
        native.sh_test(
            name = name,
            srcs = ["//build/bazel:pytest.sh"],
            args = ["$(rootpath %s)" % src],
            data = [src, "//:pyproject.toml"] + wheels + data,
            env = dict(
                env,
                JL_TEST_PYTHON = TEST_PYTHONS[jax],
                JL_TEST_WHEELS = " ".join(["$(rootpath %s)" % wheel for wheel in wheels]),
                XLA_FLAGS = "" if src in optimised else "--xla_backend_optimization_level=0",
            ),
            tags = tags,
        )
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

def emulated_tests(srcs, data, model, third = None):
    """Defines `x_test_emulated_<model>` for each x_test.py: the GPU kernels, under ASan."""
    pytest_tests(
        srcs = srcs,
        data = data,
        suffix = "_emulated_" + model,
        wheels = ["emulator"],
        third = third,
        env = {
            "ASAN_OPTIONS": ":".join(_ASAN_OPTIONS),
            "JL_EMULATE": model,
            "PYTEST_ADDOPTS": "-k '%s'" % _EMULATED_DTYPES[model],
            "JL_TEST_PRELOAD": ":".join(ASAN_LIBRARIES),
        },
    )
