"""Runs Python tests against the wheel."""

load("@settings//:defs.bzl", "TEST_PYTHONS")

def pytest_tests(srcs, data, jax = "newest", isa = None):
    """Defines a test for each file: `x_test`, with `_oldest_jax` or `_<isa>` added if they apply.

    Args:
      srcs: The test files.
      data: What they import or read.
      jax: "newest" or "oldest".
      isa: Caps the instruction set.
    """
    suffix = ("" if jax == "newest" else "_%s_jax" % jax) + ("_" + isa if isa else "")
    env = {"JL_TEST_PYTHON": TEST_PYTHONS[jax]}
    if isa:
        env["JAX_LINALG_ISA"] = isa
    for src in srcs:
        native.sh_test(
            name = src[:-len(".py")] + suffix,
            srcs = ["//build/bazel:pytest.sh"],
            args = ["$(rootpath //jaxlib_plugin:wheel)", "$(rootpath %s)" % src],
            data = [src, "//:pyproject.toml", "//jaxlib_plugin:wheel"] + data,
            env = env,
        )
