"""A C++ toolchain of locked packages: the compiler, a glibc 2.28 sysroot, binutils and mold."""

load("//third_party:locked.bzl", "locked_prefix")

_BUILD = """load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

cc_toolchain_config(name = "config", {config})

filegroup(name = "none")

cc_toolchain(
    name = "toolchain",
    toolchain_config = ":config",
    visibility = ["//visibility:public"],
    all_files = ":none",
    compiler_files = ":none",
    dwp_files = ":none",
    linker_files = ":none",
    objcopy_files = ":none",
    strip_files = ":none",
)
"""

# Bazel asks for all of these, though it needs only some to exist.
_TOOLS = ["ar", "cpp", "gcc", "gcov", "ld", "llvm-cov", "nm", "objcopy", "objdump", "strip"]

def _locked_toolchain_impl(ctx):
    # Paths are absolute. Each holds a digest of its packages, so an update rebuilds everything.
    triple = ctx.attr.cpu + "-conda-linux-gnu"
    gcc = locked_prefix(ctx, ctx.attr.gcc)
    tools = {tool: "%s/bin/%s-%s" % (gcc, triple, tool) for tool in _TOOLS}
    prefixes = [gcc]
    common = ["--sysroot=%s/%s/sysroot" % (gcc, triple)]
    ctx.symlink(locked_prefix(ctx, "toolchain") + "/bin/mold", "linker/ld.mold")
    link = ["-fuse-ld=mold", "-B%s" % ctx.path("linker"), "-Wl,-z,relro,-z,now", "-static-libgcc"]

    if ctx.attr.clang:
        clang = locked_prefix(ctx, ctx.attr.clang)
        prefixes.append(clang)
        tools["gcc"] = clang + "/bin/clang-22"
        common += ["--no-default-config", "--target=" + triple, "--gcc-toolchain=" + gcc]
    else:
        # conda-forge's link command would write the toolchain's folder into every binary.
        specs = ctx.execute([tools["gcc"], "-dumpspecs"]).stdout.split("\n\n")
        ctx.file("specs", "".join([spec + "\n" for spec in specs if spec.lstrip().startswith("*link_command:")]))
        link.append("-specs=%s" % ctx.path("specs"))

        # Collecting garbage only from 600 MB on saves GCC a tenth of its time on a large unit.
        common.append("--param=ggc-min-heapsize=600000")

    config = {
        "abi_libc_version": "2.28",
        "abi_version": "gcc",
        "compile_flags": common + ["-fstack-protector", "-fno-omit-frame-pointer", "-U_FORTIFY_SOURCE"],
        "compiler": "clang" if ctx.attr.clang else "gcc",
        "cpu": ctx.attr.cpu,
        "cxx_builtin_include_directories": prefixes,
        "dbg_compile_flags": ["-g"],
        "host_system_name": "x86_64-linux-gnu",
        "link_flags": common + link,
        # A shared or exported libstdc++ clashes with the one that some OpenCL drivers bring, and
        # their devices silently disappear.
        "link_libs": ["-l:libstdc++.a", "-lm", "-ldl", "-pthread"],
        "opt_compile_flags": ["-O2", "-D_FORTIFY_SOURCE=1", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"],
        "opt_link_flags": ["-Wl,--gc-sections"],
        "target_libc": "glibc",
        "target_system_name": triple,
        "tool_paths": tools,
        "toolchain_identifier": ctx.name,
        "unfiltered_compile_flags": ["-ffile-prefix-map=%s=toolchain" % prefix for prefix in prefixes] +
                                    ([] if ctx.attr.clang else ["-fno-canonical-system-headers"]),
    }
    ctx.file("BUILD.bazel", _BUILD.format(config = ", ".join(["%s = %r" % item for item in config.items()])))

locked_toolchain = repository_rule(
    doc = "Provides @NAME//:toolchain.",
    implementation = _locked_toolchain_impl,
    attrs = {
        "clang": attr.string(doc = "An environment with a clang to use in place of GCC's compiler."),
        "cpu": attr.string(mandatory = True, doc = "The processor that it builds for."),
        "gcc": attr.string(mandatory = True, doc = "The environment with GCC and its sysroot."),
    },
    local = True,
)
