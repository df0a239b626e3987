"""The macros that declare Tessera's C++ targets. They hold all of its compiler flags."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# One compilation serves programs and shared libraries, and neither exports Tessera's C++ names.
CODE_COPTS = ["-std=c++20", "-fPIC", "-fvisibility=hidden", "-fno-semantic-interposition"]

# .bazelrc makes warnings errors, so they are not where Tessera is another workspace's dependency.
COPTS = CODE_COPTS + [
    "-Wall",
    "-Wextra",
    # Designated initialisers leave out fields on purpose.
    "-Wno-missing-field-initializers",
    # References round each operation, on every processor.
    "-ffp-contract=off",
]

# A test's own code takes far longer to optimise than to run.
TEST_COPTS = COPTS + ["-O0", "-U_FORTIFY_SOURCE"]

# For code that runs once for a plan or a case, not once for an element.
COLD = ["-O1"]

def _precompiled(header, copts, deps):
    def if_asked(items):
        return select({Label("//bazel:precompiling"): items, "//conditions:default": []})

    root = Label("//bazel").workspace_root
    path = "$(BINDIR)/%sbazel/precompiled/%s.h" % (root and root + "/", header)
    return {
        "copts": copts + if_asked(["-include", path, "-fpch-deps"]),
        "deps": deps + if_asked([Label("//bazel:" + header)]),
    }

def tessera_library(name, copts = [], deps = [], **kwargs):
    """A cc_library that is only ever linked statically."""
    kwargs |= _precompiled("common", COPTS + copts, deps)
    cc_library(name = name, linkstatic = True, **kwargs)

def tessera_binary(name, copts = [], deps = [], **kwargs):
    """A cc_binary."""
    cc_binary(name = name, **(kwargs | _precompiled("common", COPTS + copts, deps)))

def tessera_test(name, copts = [], deps = [], **kwargs):
    """A GoogleTest binary that needs no device."""
    deps = deps + ["//third_party:googletest"]
    cc_test(name = name, **(kwargs | _precompiled("common_for_tests", TEST_COPTS + copts, deps)))

# For tests that run kernels. The prefix keeps the property from their compilation and link.
DEVICE_TAGS = ["device"]
DEVICE_PROPERTIES = select({Label("//bazel:on_gpu"): {"test.gpu": "1"}, "//conditions:default": {}})

# For tests that spend minutes in a driver's compiler, which huge pages make a tenth faster.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}

def tessera_device_test(name, deps = [], tags = [], **kwargs):
    """A GoogleTest binary that runs kernels, with caches of its own. It fails without a device."""
    tessera_test(
        name = name,
        deps = deps + ["//bazel:device_test_main"],
        tags = tags + DEVICE_TAGS,
        exec_properties = DEVICE_PROPERTIES,
        **kwargs
    )
