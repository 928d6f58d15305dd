"""The CPU library, with its kernels compiled once per instruction set, and its tests."""

load("@settings//:defs.bzl", "MACHINE", "OMITTED_ISAS")

# In link order: of an inline function that several objects define, the linker keeps the first.
_ISAS = {
    "baseline": struct(vector_bytes = 16, flags = []),
    "avx2": struct(vector_bytes = 32, flags = ["-mavx2", "-mfma"]),
    "avx512": struct(vector_bytes = 64, flags = [
        "-mavx512f",
        "-mavx512dq",
        "-mavx512vl",
        "-mavx512bw",
        "-mfma",
        "-mprefer-vector-width=512",
    ]),
}

_X86_ISAS = ["avx2", "avx512"]

# The kernels are written for full inlining and for loops of constant length to unroll. They are
# vectors already, so unrolling or vectorising other loops only makes them larger. The sanitised
# library goes without these.
_KERNEL_COPTS = select({
    "//build/bazel:pinned": [
        "-mllvm=-inline-threshold=1000000",
        "-mllvm=-unroll-threshold=3000",
        "-mllvm=-unroll-runtime=false",
        "-fno-vectorize",
        "-fno-slp-vectorize",
    ],
    "//conditions:default": [],
})

_SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

_SANITIZED_COPTS = _SANITIZERS + [
    "-O0",  # Optimising the instrumented kernels takes longer than their tests save by it.
    "-g1",
    "-fno-omit-frame-pointer",
    "-DJL_SANITIZED",
    "-UNDEBUG",
    "-U_FORTIFY_SOURCE",
]

def _is_built(isa):
    return isa not in OMITTED_ISAS and (MACHINE == "x86_64" or isa not in _X86_ISAS)

def cpu_library(name, srcs, isa_srcs, deps, isa_deps, isa_copts = [], sanitized = False, **kwargs):
    """Defines the library `name`, and a part `name_<isa>` of it for each instruction set.

    Args:
      name: The whole library.
      srcs: Sources that are compiled once.
      isa_srcs: Sources that are compiled once per instruction set.
      deps: What `srcs` need.
      isa_deps: What `isa_srcs` need.
      isa_copts: More flags for `isa_srcs`.
      sanitized: Adds ASan and UBSan, and builds the 64-byte kernels from baseline instructions,
        so that a machine without AVX-512 tests them too.
      **kwargs: Passed to every cc_library.
    """
    copts = _SANITIZED_COPTS if sanitized else []
    kernel_copts = _SANITIZED_COPTS if sanitized else _KERNEL_COPTS
    for isa, spec in _ISAS.items():
        native.cc_library(
            name = "%s_%s" % (name, isa),
            srcs = isa_srcs if _is_built(isa) else [],
            copts = kernel_copts + isa_copts + ([] if sanitized and isa == "avx512" else spec.flags),
            local_defines = ["JL_ISA=" + isa, "JL_VECTOR_BYTES=%d" % spec.vector_bytes],
            deps = isa_deps,
            # Taking whole libraries fixes the link order and lets the parts call each other.
            alwayslink = True,
            linkstatic = True,
            **kwargs
        )
    native.cc_library(
        name = name,
        srcs = srcs,
        copts = copts,
        local_defines = ["JL_PORTABLE_AVX512"] if sanitized else [],
        linkopts = ["-pthread"] + (_SANITIZERS if sanitized else []),
        deps = deps + [":%s_%s" % (name, isa) for isa in _ISAS],
        alwayslink = True,
        linkstatic = True,
        **kwargs
    )

def cpu_tests(srcs, library, sanitized_library):
    """Defines `x_test` and `x_test_sanitized` for each x_test.cc. The first runs anywhere."""
    for src in srcs:
        name = src[:-len(".cc")]
        native.cc_test(name = name, srcs = [src], copts = ["-UNDEBUG"], tags = ["portable"], deps = [library])
        native.cc_test(
            name = name + "_sanitized",
            srcs = [src],
            copts = _SANITIZED_COPTS,
            env = {
                "ASAN_OPTIONS": "allocator_may_return_null=1:allow_addr2line=1",
                "UBSAN_OPTIONS": "print_stacktrace=1",
            },
            deps = [sanitized_library],
        )

def object_code_tests(library):
    """Defines `miscompilation_test`, and `<isa>_symbols_test` for each set that some CPUs lack."""
    for isa in _X86_ISAS:
        # Bazel 4 hands a test a library's archive only through a filegroup.
        archive = isa + "_archive"
        native.filegroup(name = archive, srcs = ["%s_%s" % (library, isa)])
        native.sh_test(
            name = isa + "_symbols_test",
            srcs = ["//build/bazel:isa_symbols_test.sh"],
            args = [isa, "$(rootpaths %s)" % archive],
            data = [archive],
            target_compatible_with = ["@platforms//cpu:x86_64"],
        )
    native.sh_test(
        name = "miscompilation_test",
        srcs = ["//build/bazel:miscompilation_test.sh"],
        args = ["$(rootpaths avx512_archive)"],
        data = ["avx512_archive"],
        target_compatible_with = select({
            "//build/bazel:pinned": [],
            "//conditions:default": ["@platforms//:incompatible"],
        }),
    )
