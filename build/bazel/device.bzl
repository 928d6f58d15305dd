"""Compiles device sources with Clang, as CUDA or as HIP, and with no vendor's headers.

Each step is an action of its own, so that architectures compile in parallel and toolkits share
what they can. Every `*_objects` rule has the compiler's resource reports in the output group
`reports`.
"""

load("@settings//:defs.bzl", "ARCHITECTURES", "HIP_COMPILER")

_FLAGS = [
    "-std=c++20",
    "-O3",
    "-DNDEBUG",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fPIC",
    "-fvisibility=hidden",
    "-nogpuinc",
    "-nogpulib",
    "-iquote.",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wno-pass-failed",
    "-Wno-bitwise-instead-of-logical",
]

def _device_flags(src):
    # A matrix stays in registers only if all is inlined and every loop over it unrolls in full.
    flags = ["--cuda-device-only", "-mllvm=-inline-threshold=1000000", "-mllvm=-unroll-threshold=10000"]

    # The interpreter holds many ops, and would run out of registers if their other loops unrolled.
    if "/regions/" in src.path:
        return flags + ["-mllvm=-unroll-runtime=false", "-mllvm=-unroll-allow-partial=false"]

    # Elsewhere they unroll by four, so that their loads from shared memory overlap.
    return flags + ["-mllvm=-unroll-runtime", "-mllvm=-unroll-max-count=4", "-mllvm=-unroll-partial-threshold=80"]

# Clang would otherwise adapt to any toolkit that it found on the machine.
_CUDA = ["-x", "cuda", "--cuda-path=/dev/null"]
_HIP = ["-x", "hip", "--rocm-path=/dev/null", "--hip-version=6.0.0"]

# The newest that Clang 19 knows. ptxas and the driver compile its PTX for later ones.
_NEWEST_PTX_ARCHITECTURE = 90

def _stem(src):
    return src.basename[:-len(".cc")]

def _output(ctx, src, extension):
    return ctx.actions.declare_file("%s/%s.%s" % (ctx.label.name, _stem(src), extension))

def _run(ctx, mnemonic, command, inputs, output, report = None):
    """Runs a command. What it says goes to `report`, if any, and is then shown only on failure."""
    ctx.actions.run_shell(
        command = '"$@" 2>{0} || {{ cat {0} >&2; exit 1; }}'.format(report.path) if report else '"$@"',
        arguments = command,
        inputs = inputs,
        outputs = [output] + ([report] if report else []),
        mnemonic = mnemonic,
        progress_message = "Compiling " + output.short_path,
        use_default_shell_env = True,
    )

def _clang(ctx, mnemonic, src, flags, output, inputs = [], report = None):
    context = ctx.attr.headers[CcInfo].compilation_context
    compiler = ctx.attr._compiler or ctx.attr._cc[cc_common.CcToolchainInfo].compiler_executable
    command = [compiler] + _FLAGS + flags
    command += ["-D" + define for define in context.defines.to_list()]

    # Host and device must agree on the source's identifier, and the driver gives the host none.
    command += ["-fuse-cuid=none", "-Xclang", "-cuid=" + _stem(src), src.path, "-o", output.path]
    inputs = depset([src] + inputs, transitive = [context.headers])
    _run(ctx, mnemonic, command, inputs, output, report)

def _host_object(ctx, src, flags, binary):
    """Returns an object that embeds `binary` and registers its kernels when it is loaded."""
    output = _output(ctx, src, "pic.o")
    embed = ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", binary.path]
    _clang(ctx, "GpuHostCompile", src, flags + ["--cuda-host-only", "-c"] + embed, output, [binary])
    return output

def _providers(objects, reports):
    return [DefaultInfo(files = depset(objects)), OutputGroupInfo(reports = depset(reports))]

_ATTRS = {
    "headers": attr.label(providers = [CcInfo]),
    "srcs": attr.label_list(allow_files = [".cc"]),
    "_cc": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    "_compiler": attr.string(doc = "Takes the place of the toolchain's."),
}

def _ptx_architecture():
    return min(int(ARCHITECTURES["cuda"][0][len("sm_"):]), _NEWEST_PTX_ARCHITECTURE)

def _ptx_impl(ctx):
    # Later architectures lose nothing by this: the kernels use no instruction that came after
    # sm_75, and ptxas allocates registers and schedules for each.
    # Every toolkit and driver of CUDA 12 or 13 reads PTX 7.8.
    target = ["--cuda-gpu-arch=sm_%d" % _ptx_architecture(), "--cuda-feature=+ptx78", "-S"]
    outputs = [_output(ctx, src, "ptx") for src in ctx.files.srcs]
    for src, output in zip(ctx.files.srcs, outputs):
        _clang(ctx, "CudaCompile", src, _CUDA + _device_flags(src) + target, output)
    return [DefaultInfo(files = depset(outputs))]

ptx = rule(
    _ptx_impl,
    doc = "PTX for the lowest architecture, which any toolkit can finish.",
    attrs = _ATTRS,
)

def _cuda_objects_impl(ctx):
    objects, reports = [], []
    for src, ptx in zip(ctx.files.srcs, ctx.files.ptx):
        cubins = []
        images = ["--image3=kind=ptx,sm=%d,file=%s" % (_ptx_architecture(), ptx.path)]
        for arch in ARCHITECTURES["cuda"]:
            cubin, report = _output(ctx, src, arch + ".cubin"), _output(ctx, src, arch + ".txt")
            command = [ctx.file.ptxas.path, "-v", "-O3", "-arch", arch, ptx.path, "-o", cubin.path]
            _run(ctx, "Ptxas", command, [ctx.file.ptxas, ptx], cubin, report)
            images.append("--image3=kind=elf,sm=%s,file=%s" % (arch[len("sm_"):], cubin.path))
            cubins.append(cubin)
            reports.append(report)

        fatbin = _output(ctx, src, "fatbin")
        command = [ctx.file.fatbinary.path, "-64", "--compress-all", "--create=" + fatbin.path]
        _run(ctx, "Fatbinary", command + images, [ctx.file.fatbinary, ptx] + cubins, fatbin)

        # Without a version, Clang emits the launch and registration calls of CUDA 8.
        flags = _CUDA + ["-Xclang", "-target-sdk-version=12.0"]
        objects.append(_host_object(ctx, src, flags, fatbin))
    return _providers(objects, reports)

cuda_objects = rule(
    _cuda_objects_impl,
    doc = "Objects with machine code for each architecture, and the PTX for newer ones.",
    attrs = dict(
        _ATTRS,
        fatbinary = attr.label(allow_single_file = True),
        ptx = attr.label(doc = "The `ptx` of the same `srcs`."),
        ptxas = attr.label(allow_single_file = True),
    ),
)

def _hip_objects_impl(ctx):
    objects, reports = [], []
    for src in ctx.files.srcs:
        codes = []
        for arch in ARCHITECTURES["rocm"]:
            code, report = _output(ctx, src, arch + ".hsaco"), _output(ctx, src, arch + ".txt")
            flags = [
                "-c",
                "--offload-arch=" + arch,
                "--no-gpu-bundle-output",
                "-mcode-object-version=5",  # The newest that ROCm 6.0 loads.
                "-Rpass-analysis=kernel-resource-usage",
                "-fno-caret-diagnostics",
            ]
            _clang(ctx, "HipCompile", src, _HIP + _device_flags(src) + flags, code, report = report)
            codes.append(code)
            reports.append(report)

        # As Clang's driver does it: an empty entry for the host, and code on page boundaries.
        bundle = _output(ctx, src, "hipfb")
        targets = ["hipv4-amdgcn-amd-amdhsa--" + arch for arch in ARCHITECTURES["rocm"]]
        command = [ctx.file._bundler.path, "-type=o", "-bundle-align=4096", "-output=" + bundle.path]
        command.append("-targets=" + ",".join(["host-x86_64-unknown-linux-gnu"] + targets))
        command += ["-input=/dev/null"] + ["-input=" + code.path for code in codes]
        _run(ctx, "HipBundle", command, [ctx.file._bundler] + codes, bundle)

        objects.append(_host_object(ctx, src, _HIP + ["-fhip-new-launch-api"], bundle))
    return _providers(objects, reports)

hip_objects = rule(
    _hip_objects_impl,
    doc = "Objects with a code object for each architecture.",
    attrs = dict(
        _ATTRS,
        _bundler = attr.label(default = "@rocm//:clang-offload-bundler", allow_single_file = True),
        _compiler = attr.string(default = HIP_COMPILER),
    ),
)
