"""The libraries of the GPU platforms: the same sources, once for each vendor."""

load("@settings//:defs.bzl", "ARCHITECTURES")

GPU_PLATFORMS = ["cuda12", "cuda13", "rocm60", "rocm7"]

DEVICE_SRCS = ["//kernels/gpu:device_srcs", "//kernels/regions/gpu:device_srcs"]

def vendor_libraries(vendor, copts = [], **kwargs):
    """Defines `headers`, and the host code that every vendor shares: `handlers` and `regions`.

    Args:
      vendor: The directory of this package, for JL_VENDOR.
      copts: Flags for the host code.
      **kwargs: Passed to all three.
    """
    native.cc_library(
        name = "headers",
        hdrs = native.glob(["*.h"]),
        defines = ["JL_VENDOR=" + vendor],
        deps = ["//kernels/regions/gpu:headers"],
        **kwargs
    )
    native.cc_library(
        name = "handlers",
        srcs = ["//kernels/ffi:srcs", "//kernels/gpu:host_srcs"],
        copts = copts,
        deps = [":headers", "//kernels/ffi:headers"],
        alwayslink = True,
        linkstatic = True,
        **kwargs
    )

    # Only the module that calls it is to link it, and with it the interpreter.
    native.cc_library(
        name = "regions",
        srcs = ["//kernels/regions/gpu:host_srcs"],
        copts = copts,
        deps = [":headers", "//kernels/ffi:headers"],
        linkstatic = True,
        **kwargs
    )

def gpu_library(name, vendor, kernels, deps = [], **kwargs):
    """Defines the whole library `name`, from this package's runtime and `vendor_libraries`.

    Args:
      name: The library.
      vendor: The directory of this package.
      kernels: The device sources, or their objects.
      deps: What the runtime needs.
      **kwargs: Passed to every cc_library.
    """

    # An archive of its own, from which a module takes only its tables. An object registers its
    # kernels as it loads, so the linker could not drop it once taken.
    native.cc_library(
        name = name + "_kernels",
        srcs = kernels,
        deps = [":headers"],
        linkstatic = True,
        **kwargs
    )
    architectures = " ".join(ARCHITECTURES.get(vendor, []))
    native.cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc"]),
        local_defines = ["'JL_ARCHITECTURES=\"%s\"'" % architectures],
        deps = [":handlers", ":regions", name + "_kernels"] + deps,
        alwayslink = True,
        linkstatic = True,
        **kwargs
    )
