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

def _toolkit(ctx):
    variable = "JL_" + ctx.name.upper()
    return ctx.os.environ.get(variable) or fail("Use `build/run wheel` or `build/run test-vendors`.")

def _find(ctx, file, directories):
    """Returns the path of a file of the toolkit, whose layout depends on who packaged it."""
    for directory in directories:
        path = ctx.path("%s/%s/%s" % (_toolkit(ctx), directory, file))
        if path.exists:
            return path
    fail("The %s toolkit in %s has no %s." % (ctx.name, _toolkit(ctx), file))

_CUDA_BUILD = """
exports_files(["fatbinary", "ptxas"])

cc_library(
    name = "runtime",
    srcs = ["libcudart_static.a"],
    linkopts = ["-ldl", "-lrt", "-pthread"],
    visibility = ["//visibility:public"],
    deps = [":cuda"],
)
"""

def _cuda_impl(ctx):
    targets = [".", "targets/x86_64-linux", "targets/sbsa-linux"]
    header = _find(ctx, "cuda_runtime_api.h", [target + "/include" for target in targets])
    version = ctx.read(header).split("#define CUDART_VERSION")[1].split("\n")[0].strip()
    if "cuda" + version[:2] != ctx.name:
        fail("The toolkit in %s is CUDA %s, not %s." % (_toolkit(ctx), version[:2], ctx.name))
    ctx.symlink(header.dirname, "cuda_include")

    library = "libcudart_static.a"
    ctx.symlink(_find(ctx, library, ["lib64"] + [target + "/lib" for target in targets]), library)
    for tool in ["fatbinary", "ptxas"]:
        ctx.symlink(_find(ctx, tool, ["bin"]), tool)
    ctx.file("BUILD.bazel", _header_library("cuda") + _CUDA_BUILD)

cuda_repository = repository_rule(
    _cuda_impl,
    doc = "The assembler, packer and runtime library of the CUDA release that `name` says.",
    environ = ["JL_CUDA12", "JL_CUDA13"],
    local = True,
)

def _rocm_impl(ctx):
    bundler = "clang-offload-bundler"
    ctx.symlink(_find(ctx, bundler, ["llvm/bin", "lib/llvm/bin", "bin"]), bundler)
    ctx.file("BUILD.bazel", "exports_files([%r])" % bundler)

rocm_repository = repository_rule(
    _rocm_impl,
    doc = "The tool that packs code objects for the HIP runtime.",
    environ = ["JL_ROCM"],
    local = True,
)

def _asan_libraries(ctx):
    """Returns what a program must preload to open a library that was built with ASan."""
    compiler = ctx.os.environ.get("CC") or "gcc"
    machine = ctx.execute(["uname", "-m"]).stdout.strip()

    # GCC's runtime intercepts C++ exceptions, but does not load the library that throws them.
    for names in [["libclang_rt.asan-%s.so" % machine], ["libclang_rt.asan.so"], ["libasan.so", "libstdc++.so"]]:
        paths = [ctx.execute([compiler, "-print-file-name=" + name]).stdout.strip() for name in names]
        if paths[0].startswith("/"):
            return paths
    return []

def _lesser_isas(ctx):
    """Returns the instruction sets that this machine supports but would not choose."""
    for flag, lesser in [("avx512vl", ["baseline", "avx2"]), ("avx2", ["baseline"])]:
        if ctx.execute(["grep", "-qw", flag, "/proc/cpuinfo"]).return_code == 0:
            return lesser
    return []

def _omitted_isas(ctx):
    """Returns what an install for this machine alone leaves out: all but its widest set and the baseline."""
    if not ctx.os.environ.get("JL_FOR_THIS_MACHINE"):
        return []
    return [["avx2", "avx512"], ["avx512"], ["avx2"]][len(_lesser_isas(ctx))]

def _settings_impl(ctx):
    ctx.file("BUILD.bazel")
    _write_constants(
        ctx,
        ARCHITECTURES = {
            vendor: (ctx.os.environ.get("JL_%s_ARCHITECTURES" % vendor.upper()) or default).split(" ")
            for vendor, default in [("cuda", "sm_75"), ("rocm", "gfx942")]  # build/run chooses.
        },
        ASAN_LIBRARIES = _asan_libraries(ctx),
        HIP_COMPILER = ctx.os.environ.get("JL_HIP_COMPILER", ""),
        HIP_RUNTIME = ctx.os.environ.get("JL_HIP_RUNTIME", ""),
        LESSER_ISAS = _lesser_isas(ctx),
        MACHINE = _require(ctx, "JL_MACHINE"),
        OMITTED_ISAS = _omitted_isas(ctx),
        PLATFORM_TAG = _require(ctx, "JL_PLATFORM_TAG"),
        PTXAS = ctx.os.environ.get("JL_CUDA13", "") + "/bin/ptxas",
        SOURCE = ctx.os.environ.get("JAX_LINALG_SOURCE", ""),
        # Absent when only a wheel is built.
        TEST_PYTHONS = {
            jax: ctx.os.environ.get("JL_%s_JAX" % jax.upper(), "")
            for jax in ["newest", "oldest", "rocm6", "vendor"]
        },
        TOOLS_PYTHON = _require(ctx, "JL_TOOLS_PYTHON"),
        VERSION = ctx.read(ctx.path(ctx.attr._version)).split("__version__")[1].split('"')[1],
    )

settings_repository = repository_rule(
    _settings_impl,
    doc = "The project's version, the GPUs to compile for, and facts about this machine.",
    attrs = {"_version": attr.label(default = "//jaxlib_plugin:jax_linalg/_version.py")},
    environ = [
        "CC",
        "JAX_LINALG_SOURCE",
        "JL_CUDA13",
        "JL_CUDA_ARCHITECTURES",
        "JL_FOR_THIS_MACHINE",
        "JL_HIP_COMPILER",
        "JL_HIP_RUNTIME",
        "JL_MACHINE",
        "JL_NEWEST_JAX",
        "JL_OLDEST_JAX",
        "JL_PLATFORM_TAG",
        "JL_ROCM6_JAX",
        "JL_ROCM_ARCHITECTURES",
        "JL_TOOLS_PYTHON",
        "JL_VENDOR_JAX",
    ],
    local = True,
)
