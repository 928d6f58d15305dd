"""Stands in for the rule sets that Bazel would download for its own BUILD files."""

def _forward(*rules):
    return "".join(["def %s(**kwargs):\n    native.%s(**kwargs)\n" % (rule, rule) for rule in rules])

def _ignore(rule):
    return "def %s(name, **kwargs):\n    native.filegroup(name = name)\n" % rule

# Only Bazel 4 asks for these two.
_COVERAGE_TOOLS = """
package(default_visibility = ["//visibility:public"])
filegroup(name = "coverage_report_generator", srcs = ["BUILD"])
filegroup(name = "lcov_merger", srcs = ["BUILD"])
"""
_JAVA_RULES = ["java_binary", "java_import", "java_library", "java_runtime", "java_toolchain"]

_STUBS = {
    "bazel_skylib": {"bzl_library.bzl": _ignore("bzl_library")},
    "remote_coverage_tools": {"BUILD": _COVERAGE_TOOLS},
    "rules_cc": {
        "cc/defs.bzl": _forward("cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"),
    },
    "rules_java": {"java/defs.bzl": _forward(*_JAVA_RULES)},
    "rules_license": {"rules/license.bzl": _ignore("license")},
    "rules_python": {"python/defs.bzl": _forward("py_binary", "py_library", "py_test")},
}

def _stub_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(ctx.path(path).dirname.get_child("BUILD"))
        ctx.file(path, text)

_stub = repository_rule(_stub_impl, attrs = {"files": attr.string_dict()})

def stub_default_repositories():
    for name, files in _STUBS.items():
        _stub(name = name, files = files)
