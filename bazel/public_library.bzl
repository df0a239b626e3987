"""Presents internal libraries to applications, so that nothing private can clash with theirs."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

PublicLibraryInfo = provider(
    doc = "What a public_library is made from, and what it made.",
    fields = {
        "archive": "The one archive.",
        "hdrs": "The public headers, with those of the public libraries in deps.",
        "include": "The folder for the include path.",
        "internal": "The CcInfo of the internal libraries.",
    },
)

def archives_of(linker_inputs):
    """Finds static libraries, whether built or installed.

    Args:
      linker_inputs: A list of LinkerInput.

    Returns:
      A list of files.
    """
    files = []
    for item in linker_inputs:
        files += [library.pic_static_library or library.static_library for library in item.libraries]
        files += item.additional_inputs
    return [file for file in files if file and file.extension in ("a", "lo")]

def merge_archives(ctx, archives, output):
    """Makes one archive of many, with ctx.executable._merge_archives."""
    toolchain = find_cpp_toolchain(ctx)
    ctx.actions.run(
        executable = ctx.executable._merge_archives,
        arguments = [output.path] + [archive.path for archive in archives],
        env = {
            "AR": toolchain.ar_executable,
            "NM": toolchain.nm_executable,
            "OBJCOPY": toolchain.objcopy_executable,
        },
        inputs = depset(archives, transitive = [toolchain.all_files]),
        outputs = [output],
        use_default_shell_env = True,
        mnemonic = "MergeArchives",
    )

def script(label):
    """An attribute for a script that a rule runs."""
    return attr.label(default = label, allow_single_file = True, executable = True, cfg = "exec")

def _own_path(ctx, header):
    return header.short_path.removeprefix("../%s/" % ctx.label.workspace_name)

def _export_headers(ctx, hdrs, own_headers):
    include = ctx.actions.declare_directory(ctx.label.name + "_include")
    index = ctx.actions.declare_file(ctx.label.name + "_headers.txt")
    ctx.actions.write(index, "".join(["%s\t%s\n" % (_own_path(ctx, h), h.path) for h in own_headers]))
    ctx.actions.run(
        executable = ctx.executable._export_headers,
        arguments = [include.path, index.path] + [_own_path(ctx, h) for h in hdrs.to_list()],
        inputs = own_headers + [index],
        outputs = [include],
        use_default_shell_env = True,
        mnemonic = "ExportHeaders",
    )
    return include

def _public_library_impl(ctx):
    public = [dep[PublicLibraryInfo] for dep in ctx.attr.deps if PublicLibraryInfo in dep]
    hdrs = depset(ctx.files.hdrs, transitive = [info.hdrs for info in public])
    internal = cc_common.merge_cc_infos(cc_infos = [info.internal for info in public] + [
        dep[CcInfo]
        for dep in ctx.attr.deps
        if PublicLibraryInfo not in dep
    ])
    own_headers = [
        header
        for header in depset(transitive = [hdrs, internal.compilation_context.headers]).to_list()
        if header.owner.workspace_name == ctx.label.workspace_name and header.extension == "h"
    ]
    include = _export_headers(ctx, hdrs, own_headers)

    # The application calls these too, so they stay as they are.
    exposed = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr._exposed])
    exposed_inputs = exposed.linking_context.linker_inputs
    left_out = {item: None for item in exposed_inputs.to_list()}
    inputs = [item for item in internal.linking_context.linker_inputs.to_list() if item not in left_out]
    archive = ctx.actions.declare_file("libtessera_%s.a" % ctx.label.name)
    merge_archives(ctx, archives_of(inputs), archive)

    toolchain = find_cpp_toolchain(ctx)
    library = cc_common.create_library_to_link(
        actions = ctx.actions,
        cc_toolchain = toolchain,
        feature_configuration = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain),
        static_library = archive,
    )
    linker_input = cc_common.create_linker_input(owner = ctx.label, libraries = depset([library]))
    own = CcInfo(
        # Only Tessera's own workspace has the originals on its include path.
        compilation_context = cc_common.create_compilation_context(
            headers = depset([include] + own_headers),
            system_includes = depset([include.path]),
        ),
        linking_context = cc_common.create_linking_context(
            linker_inputs = depset([linker_input], transitive = [exposed_inputs], order = "topological"),
        ),
    )
    return [
        DefaultInfo(files = depset([archive, include])),
        PublicLibraryInfo(archive = archive, hdrs = hdrs, include = include, internal = internal),
        cc_common.merge_cc_infos(cc_infos = [own, exposed]),
    ]

public_library = rule(
    doc = """A library for applications.

Its headers all lie under tessera/, and no private library's are on the include path. Its code is one
archive, in which the private libraries' symbols are renamed.""",
    implementation = _public_library_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = [".h"]),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_export_headers": script("//bazel:export_headers.sh"),
        "_exposed": attr.label_list(default = ["//third_party:abseil", "//third_party:opencl"]),
        "_merge_archives": script("//bazel:merge_archives.sh"),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cpp_toolchain(),
)
