"""The macros that declare Tessera's C++ targets. They hold all of its compiler flags."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# One compilation serves programs and shared libraries. Libraries that are built from source get these too.
BASE_COPTS = ["-std=c++20", "-fPIC"]

# No binary exports Tessera's C++ names.
CODE_COPTS = BASE_COPTS + ["-fvisibility=hidden", "-fno-semantic-interposition"]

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

def _if(setting, items, otherwise = []):
    return select({Label("//bazel:" + setting): items, "//conditions:default": otherwise})

def _grouped(name, srcs, testonly):
    """Joins sources, so that their headers are parsed and their templates instantiated once.

    So the sources of one target must not repeat a name, even in an unnamed namespace.
    """
    units = [src for src in srcs if src.endswith(".cc")]
    if len(units) < 2:
        return srcs
    native.genrule(
        name = name + "_group",
        srcs = units,
        outs = [name + "_group.cc"],
        cmd = """for file in $(SRCS); do echo "#line 1 \\"$$file\\""; cat $$file; done >$@""",
        testonly = testonly,
        tags = ["manual"],
        visibility = ["//visibility:private"],
    )
    return [src for src in srcs if src not in units] + _if("grouping", [name + "_group.cc"], units)

def _declare(rule, name, header, flags, srcs = [], copts = [], deps = [], **kwargs):
    root = Label("//bazel").workspace_root
    path = "$(BINDIR)/%sbazel/precompiled/%s.h" % (root and root + "/", header)
    rule(
        name = name,
        srcs = _grouped(name, srcs, kwargs.get("testonly")),
        copts = flags + copts + _if("precompiling", ["-include", path, "-fpch-deps"]),
        deps = deps + _if("precompiling", [Label("//bazel:" + header)]),
        **kwargs
    )

def tessera_library(name, **kwargs):
    """A cc_library that is only ever linked statically."""
    _declare(cc_library, name, "common", COPTS, linkstatic = True, **kwargs)

def tessera_binary(name, **kwargs):
    """A cc_binary."""
    _declare(cc_binary, name, "common", COPTS, **kwargs)

def tessera_test(name, deps = [], **kwargs):
    """A GoogleTest binary that needs no device."""
    _declare(cc_test, name, "common_for_tests", TEST_COPTS, deps = deps + ["//third_party:googletest"], **kwargs)

# For tests that need a program or a library that is not locked. .ci/run installs those.
SYSTEM_TAGS = ["manual", "system"]

# For tests that run kernels. The prefix keeps the property from their compilation and link.
DEVICE_TAGS = ["device"]
DEVICE_PROPERTIES = _if("on_gpu", {"test.gpu": "1"}, {})

# Writing and compiling kernels is mostly allocation.
_FAST_MALLOC = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=4000"}

def tessera_device_test(name, deps = [], tags = [], env = _FAST_MALLOC, shard_count = 0, gpu_shard_count = 0, **kwargs):
    """A GoogleTest binary that runs kernels, with caches of its own. It fails without a device."""
    tessera_test(
        name = name,
        deps = deps + ["//bazel:device_test_main"],
        env = env,
        # A GPU's driver is slower than pocl to start and to compile, and its host has more cores.
        shard_count = _if("on_gpu", gpu_shard_count or shard_count, shard_count),
        tags = tags + DEVICE_TAGS,
        exec_properties = DEVICE_PROPERTIES,
        **kwargs
    )
