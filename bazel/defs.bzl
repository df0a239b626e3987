"""The macros that declare Tessera's C++ targets. They hold all of its compiler flags."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    # Designated initialisers leave out fields on purpose.
    "-Wno-missing-field-initializers",
    # References round each operation, on every processor.
    "-ffp-contract=off",
]

# A test's own code takes far longer to optimise than to run.
_TEST_COPTS = _COPTS + ["-O0", "-U_FORTIFY_SOURCE"]

def tessera_library(name, copts = [], **kwargs):
    """A cc_library that is only ever linked statically."""
    cc_library(name = name, copts = _COPTS + copts, linkstatic = True, **kwargs)

def tessera_binary(name, copts = [], **kwargs):
    """A cc_binary."""
    cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def tessera_test(name, copts = [], deps = [], **kwargs):
    """A GoogleTest binary that needs no device."""
    cc_test(
        name = name,
        copts = _TEST_COPTS + copts,
        deps = deps + ["//third_party:googletest"],
        **kwargs
    )

def tessera_device_test(name, deps = [], tags = [], **kwargs):
    """A GoogleTest binary that runs kernels, with caches of its own. It fails without a device."""
    tessera_test(
        name = name,
        deps = deps + ["//bazel:device_test_main"],
        tags = tags + ["device"],
        **kwargs
    )
