"""Packs the release archive."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("//bazel:public_library.bzl", "PublicLibraryInfo", "archives_of", "merge_archives", "script")
load("//bazel:version.bzl", "VERSION")

_ABSEIL_HEADERS = "include/tessera/third_party/absl/"

def _release_archive_impl(ctx):
    library = ctx.attr.library[PublicLibraryInfo]
    abseil = ctx.attr._abseil[CcInfo]
    abseil_archive = ctx.actions.declare_file("libtessera_abseil.a")
    merge_archives(ctx, archives_of(abseil.linking_context.linker_inputs.to_list()), abseil_archive)

    places = {
        ctx.executable.command: "bin/tessera",
        library.include: "include",
        library.archive: "lib/libtessera.a",
        abseil_archive: "lib/libtessera_abseil.a",
    }
    for header in abseil.compilation_context.headers.to_list():
        places[header] = _ABSEIL_HEADERS + header.path.rpartition("/absl/")[2]
    for target, place in ctx.attr.files.items():
        for file in target.files.to_list():
            places[file] = place + file.basename if place.endswith("/") else place

    manifest = ctx.actions.declare_file(ctx.label.name + "_manifest.txt")
    ctx.actions.write(manifest, "".join(["%s\t%s\n" % (f.path, place) for f, place in places.items()]))
    toolchain = find_cpp_toolchain(ctx)
    ctx.actions.run(
        executable = ctx.executable._pack,
        arguments = [ctx.outputs.out.path, manifest.path, VERSION],
        env = {"STRIP": toolchain.strip_executable},
        inputs = depset(places.keys() + [manifest], transitive = [toolchain.all_files]),
        outputs = [ctx.outputs.out],
        use_default_shell_env = True,
        mnemonic = "PackRelease",
    )

release_archive = rule(
    doc = "The command, a public_library and the Abseil that it was built with, as a .tar.gz.",
    implementation = _release_archive_impl,
    attrs = {
        "command": attr.label(executable = True, cfg = "target", mandatory = True),
        "files": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "Other files, and the path or the folder/ for each.",
        ),
        "library": attr.label(providers = [PublicLibraryInfo], mandatory = True),
        "out": attr.output(mandatory = True),
        "_abseil": attr.label(default = "//third_party:abseil"),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_merge_archives": script("//bazel:merge_archives.sh"),
        "_pack": script("//release:pack.sh"),
    },
    toolchains = use_cpp_toolchain(),
)
