"""Extension modules and the wheels that ship them."""

load("@python//:defs.bzl", "EXTENSION_SUFFIX", "PYTHON_TAG")
load("@settings//:defs.bzl", "PLATFORM_TAG", "TOOLS_PYTHON", "VERSION")

def extension_module(name, srcs, deps):
    """Defines `name`, a self-contained pybind11 module that exports only its PyInit function."""
    exports = "//build/bazel:exports.lds"
    native.cc_binary(
        name = name + EXTENSION_SUFFIX,
        srcs = srcs,
        additional_linker_inputs = [exports],
        linkopts = [
            "-Wl,--gc-sections",
            "-Wl,--strip-all",
            "-Wl,--version-script=$(location %s)" % exports,
        ],
        linkshared = True,
        local_defines = ['JL_VERSION=\\"%s\\"' % VERSION],
        deps = deps + ["@headers//:pybind11", "@python"],
    )
    native.alias(name = name, actual = name + EXTENSION_SUFFIX)

def _wheel_impl(ctx):
    directory = ctx.actions.declare_directory(ctx.label.name)
    args = ctx.actions.args()
    args.add_all([ctx.file._script, directory.path, "%s-%s" % (PYTHON_TAG, PLATFORM_TAG)])
    for file in ctx.files.srcs:
        args.add("%s=%s" % (file.path, file.short_path[len(ctx.label.package + "/"):]))
    for file in ctx.files.modules:
        args.add("%s=%s/%s" % (file.path, ctx.attr.module_directory, file.basename))
    ctx.actions.run(
        executable = TOOLS_PYTHON,
        arguments = [args],
        inputs = [ctx.file._script] + ctx.files.metadata + ctx.files.srcs + ctx.files.modules,
        outputs = [directory],
        mnemonic = "Wheel",
    )
    return [DefaultInfo(files = depset([directory]), runfiles = ctx.runfiles([directory]))]

wheel = rule(
    _wheel_impl,
    doc = "A directory that holds one wheel, under the name that its metadata gives it.",
    attrs = {
        "metadata": attr.label(doc = "pyproject.toml and the files that it names."),
        "module_directory": attr.string(doc = "Where `modules` go in the wheel."),
        "modules": attr.label_list(doc = "Extension modules."),
        "srcs": attr.label_list(doc = "Files that keep their path.", allow_files = True),
        "_script": attr.label(default = "//build/bazel:make_wheel.py", allow_single_file = True),
    },
)
