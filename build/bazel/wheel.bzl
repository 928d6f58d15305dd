"""Extension modules and the wheels that ship them."""

load("@python//:defs.bzl", "EXTENSION_SUFFIX", "PYTHON_TAG")
load("@settings//:defs.bzl", "PLATFORM_TAG", "SOURCE", "TOOLS_PYTHON", "VERSION")

def _modules(srcs):
    """Maps each module _x to its source, x.cc."""
    return {"_" + src[:-len(".cc")]: src for src in srcs}

def bindings(name, srcs, deps, **kwargs):
    """Compiles the pybind11 code of each module, which several platforms may then link."""
    for module, src in _modules(srcs).items():
        native.cc_library(
            name = name + module,
            srcs = [src] + native.glob(["*.h"]),
            local_defines = ['JL_VERSION=\\"%s\\"' % VERSION],
            deps = deps + ["@headers//:pybind11", "@python"],
            alwayslink = True,
            linkstatic = True,
            **kwargs
        )

def extension_modules(name, srcs, bindings, deps = [], needed = [], runpath = [], strip = True, **kwargs):
    """Defines the group `name` of one platform's modules, which export only their PyInit function.

    Args:
      name: The group.
      srcs: A source for each module.
      bindings: The name given to `bindings`.
      deps: What else they link, statically.
      needed: Shared libraries that they load.
      runpath: Where they look for those.
      strip: Drops the symbols, which only a stack trace needs.
      **kwargs: Passed to every target.
    """
    exports = "//build/bazel:exports.lds"
    if PLATFORM_TAG.startswith("macosx"):  # Python's own symbols are found as the module loads.
        linkopts = ["-Wl,-dead_strip", "-Wl,-exported_symbol,_PyInit_*", "-Wl,-undefined,dynamic_lookup"]
        linkopts += ["-Wl,-x"] if strip else []
    else:
        linkopts = ["-Wl,--gc-sections", "-Wl,--version-script=$(location %s)" % exports]
        linkopts += ["-Wl,--strip-all"] if strip else []
    linkopts += ["-Wl,--push-state,--no-as-needed,$(location %s),--pop-state" % lib for lib in needed]
    linkopts += ["-Wl,--enable-new-dtags,-rpath," + path.replace("$", "$$") for path in runpath]
    files = {module: "%s/%s%s" % (name, module, EXTENSION_SUFFIX) for module in _modules(srcs)}
    for module, file in files.items():
        native.cc_binary(
            name = file,
            additional_linker_inputs = [exports] + needed,
            linkopts = linkopts,
            linkshared = True,
            deps = [bindings + module] + deps,
            **kwargs
        )
    native.filegroup(name = name, srcs = files.values(), **kwargs)

def _wheel_impl(ctx):
    files = {file: file.short_path[len(ctx.label.package + "/"):] for file in ctx.files.srcs}
    modules = list(ctx.files.modules)
    package = "jax_linalg/cpu"
    if ctx.attr.gpu_platform:
        package = "jax_linalg_%s_plugin" % ctx.attr.gpu_platform
        init = ctx.actions.declare_file(package + "/__init__.py")
        ctx.actions.write(init, '"""The GPU kernels of jax-linalg, which finds and loads them."""\n')
        modules.append(init)
    files.update({file: "%s/%s" % (package, file.basename) for file in modules})

    directory = ctx.actions.declare_directory(ctx.label.name)
    tag = "%s-%s" % (PYTHON_TAG, PLATFORM_TAG)
    ctx.actions.run(
        executable = TOOLS_PYTHON,
        arguments = [ctx.file._script.path, directory.path, tag, ctx.attr.gpu_platform] +
                    ["%s=%s" % (file.path, path) for file, path in files.items()],
        inputs = [ctx.file._script, ctx.file._version] + ctx.files._metadata + files.keys(),
        outputs = [directory],
        env = {"JAX_LINALG_SOURCE": SOURCE},
        mnemonic = "Wheel",
    )
    return [DefaultInfo(files = depset([directory]), runfiles = ctx.runfiles([directory]))]

wheel = rule(
    _wheel_impl,
    doc = "A directory that holds one wheel, under the name that its metadata gives it.",
    attrs = {
        "gpu_platform": attr.string(doc = "Makes it jax-linalg-<this> instead of jax-linalg."),
        "modules": attr.label_list(doc = "Extension modules."),
        "srcs": attr.label_list(doc = "Files that keep their path.", allow_files = True),
        "_metadata": attr.label(default = "//:metadata"),
        "_script": attr.label(default = "//build/bazel:make_wheel.py", allow_single_file = True),
        "_version": attr.label(
            default = "//jaxlib_plugin:jax_linalg/_version.py",
            allow_single_file = True,
        ),
    },
)
