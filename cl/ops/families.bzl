"""The families of operators, and registries that hold a choice of them."""

load("//bazel:defs.bzl", "COLD", "tessera_library")
load("//bazel:rules.bzl", "write_file")

# Each family of core/ops/catalogue.h, with the generators that it stands on.
GENERATORS = {
    "attention": ["//cl/ops/attention"],
    "conv3d": ["//cl/ops/convolution"],
    "convolution": [
        "//cl/ops/convolution",
        "//cl/ops/convolution:fft",
        "//cl/ops/convolution:winograd",
    ],
    "detection": [
        "//cl/ops/detection",
        "//cl/ops/generators:copy",
        "//cl/ops/generators:ranking",
    ],
    "elementwise": [
        "//cl/ops:expression",
        "//cl/ops/generators:elementwise",
        "//core/ops:conversion",
        "//core/ops:expression",
    ],
    "fft": ["//cl/ops/convolution:fft"],
    "indexing": ["//cl/ops/generators:copy"],
    "matrix": ["//cl/ops/contraction"],
    "movement": [
        "//cl/ops/generators:copy",
        "//cl/ops/generators:elementwise",
    ],
    "normalization": [
        "//cl/ops/generators:elementwise",
        "//cl/ops/generators:normalize",
        "//cl/ops/generators:windowed",
    ],
    "output_stage": ["//cl/ops/contraction"],
    "pack": ["//cl/ops/contraction"],
    "pooling": [
        "//cl/ops/generators:copy",
        "//cl/ops/generators:interpolate",
        "//cl/ops/generators:reduce",
        "//cl/ops/generators:windowed",
    ],
    "recurrent": [
        "//cl/ops/contraction",
        "//cl/ops/generators:normalize",
    ],
    "reduction": [
        "//cl/ops/generators:ranking",
        "//cl/ops/generators:reduce",
    ],
    "winograd": ["//cl/ops/convolution:winograd"],
}

FAMILIES = GENERATORS.keys()

def _families_flag_impl(ctx):
    for name in ctx.build_setting_value:
        if name not in FAMILIES:
            fail("--//:families: there is no family '%s'; choose from %s" % (name, ", ".join(FAMILIES)))
    return []

families_flag = rule(
    doc = "A comma-separated list of families.",
    implementation = _families_flag_impl,
    build_setting = config.string_list(flag = True),
)

def tessera_registry(name, families = None, **kwargs):
    """A library that implements cl/ops/registry.h.

    Args:
      name: The target's name.
      families: Those that it holds. By default, the value of --//:families.
      **kwargs: As for cc_library.
    """

    def for_each_family(item):
        if families != None:
            return [item(family) for family in families]
        items = []
        for family in FAMILIES:
            items += select({Label("//:with_" + family): [item(family)], "//conditions:default": []})
        return items

    def constant(family):
        return "k" + "".join([word.capitalize() for word in family.split("_")])

    write_file(
        name = name + "_source",
        out = name + "_families.cc",
        lines = ['#include "cl/ops/built_families.h"'] +
                for_each_family(lambda family: '#include "cl/ops/%s.h"' % family) +
                ["tessera::Implementations tessera::BuiltImplementations() {", "  Implementations all;"] +
                for_each_family(lambda family: "  AddFamily(families::%s, all);" % constant(family)) +
                ["  return all;", "}"],
    )
    tessera_library(
        name = name,
        srcs = [name + "_families.cc"],
        copts = COLD,
        deps = [Label("//cl/ops:lookup")] + for_each_family(lambda family: Label("//cl/ops:" + family)),
        # The lookup refers back to this library.
        alwayslink = True,
        **kwargs
    )
