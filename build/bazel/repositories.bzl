"""Shows Bazel what build/run has installed. Nothing here downloads."""

def _require(ctx, variable):
    return ctx.os.environ.get(variable) or fail("Run Bazel as `build/run bazel ARGS`.")

def _header_library(name):
    """Returns a rule for the directory `name`; as system headers, they raise no warnings."""
    return """
cc_library(
    name = "{0}",
    hdrs = glob(["{0}_include/**/*.h"]),
    includes = ["{0}_include"],
    visibility = ["//visibility:public"],
)
""".format(name)

def _write_constants(ctx, **constants):
    ctx.file("defs.bzl", "".join(["%s = %r\n" % item for item in constants.items()]))

def _headers_impl(ctx):
    libraries = ["pybind11", "xla_ffi"]
    for name in libraries:
        ctx.symlink(_require(ctx, "JL_HEADERS") + "/" + name, name + "_include")
    ctx.file("BUILD.bazel", "".join([_header_library(name) for name in libraries]))

headers_repository = repository_rule(
    _headers_impl,
    doc = "The headers of pybind11 and of XLA's FFI.",
    environ = ["JL_HEADERS"],
)

_DESCRIBE_PYTHON = """
import json, sysconfig
print(json.dumps(sysconfig.get_config_vars() | sysconfig.get_paths(), default=str))
"""

def _python_impl(ctx):
    python = _require(ctx, "JL_PYTHON")
    result = ctx.execute([python, "-I", "-c", _DESCRIBE_PYTHON])
    if result.return_code:
        fail(result.stderr)
    config = json.decode(result.stdout)

    include = ctx.path(config["include"])
    if not include.get_child("Python.h").exists:
        fail("%s has no Python.h. Install its headers (Debian: apt install python3-dev)." % python)
    for file in include.readdir():
        ctx.symlink(file, "python_include/" + file.basename)

    # Debian's pyconfig.h forwards to a directory that the pinned compiler does not search.
    multiarch = "%s/%s" % (config.get("MULTIARCH"), include.basename)
    if config.get("MULTIARCH") and ctx.path("%s/%s" % (include.dirname, multiarch)).exists:
        ctx.symlink("%s/%s" % (include.dirname, multiarch), "python_include/" + multiarch)

    ctx.file("BUILD.bazel", _header_library("python"))
    _write_constants(
        ctx,
        EXTENSION_SUFFIX = config["EXT_SUFFIX"],
        PYTHON_TAG = "cp{py_version_nodot}-cp{py_version_nodot}{abiflags}".format(**config),
    )

python_repository = repository_rule(
    _python_impl,
    doc = "The headers and tags of the Python that the extension modules are for.",
    environ = ["JL_PYTHON"],
    local = True,
)

def _lesser_isas(ctx):
    """Returns the instruction sets that this machine supports but would not choose."""
    for flag, lesser in [("avx512vl", ["baseline", "avx2"]), ("avx2", ["baseline"])]:
        if ctx.execute(["grep", "-qw", flag, "/proc/cpuinfo"]).return_code == 0:
            return lesser
    return []

def _settings_impl(ctx):
    ctx.file("BUILD.bazel")
    _write_constants(
        ctx,
        LESSER_ISAS = _lesser_isas(ctx),
        PLATFORM_TAG = _require(ctx, "JL_PLATFORM_TAG"),
        # Absent when only a wheel is built.
        TEST_PYTHONS = {
            jax: ctx.os.environ.get("JL_%s_JAX" % jax.upper(), "")
            for jax in ["newest", "oldest"]
        },
        TOOLS_PYTHON = _require(ctx, "JL_TOOLS_PYTHON"),
        VERSION = ctx.read(ctx.path(ctx.attr._version)).split("__version__")[1].split('"')[1],
    )

settings_repository = repository_rule(
    _settings_impl,
    doc = "The project's version, and facts about this machine.",
    attrs = {"_version": attr.label(default = "//jaxlib_plugin:jax_linalg/_version.py")},
    environ = ["JL_NEWEST_JAX", "JL_OLDEST_JAX", "JL_PLATFORM_TAG", "JL_TOOLS_PYTHON"],
    local = True,
)
