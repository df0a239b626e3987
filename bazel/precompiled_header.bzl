"""Precompiles a header with the flags that the C++ toolchain gives every file."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _precompiled_header_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    deps = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    context = deps.compilation_context
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
        quote_include_directories = depset(["."]),
        system_include_directories = context.system_includes,
    )
    action = {"action_name": "c++-compile", "feature_configuration": features}

    # The compiler takes NAME.gch from beside the header, so both go to the output tree.
    header = ctx.actions.declare_file("precompiled/" + ctx.file.src.basename)
    ctx.actions.symlink(output = header, target_file = ctx.file.src)
    compiled = ctx.actions.declare_file(header.basename + ".gch", sibling = header)
    flags = cc_common.get_memory_inefficient_command_line(variables = variables, **action)
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = flags + ["-x", "c++-header", "-c", header.path, "-o", compiled.path],
        env = cc_common.get_environment_variables(variables = variables, **action),
        inputs = depset([header] + ctx.files.hdrs, transitive = [context.headers, toolchain.all_files]),
        outputs = [compiled],
        use_default_shell_env = True,
        mnemonic = "PrecompileHeader",
    )
    own = cc_common.create_compilation_context(headers = depset([header, compiled] + ctx.files.hdrs))
    return [cc_common.merge_cc_infos(cc_infos = [CcInfo(compilation_context = own), deps])]

precompiled_header = rule(
    doc = "Provides PACKAGE/precompiled/SRC in the output tree, for the compiler's -include.",
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = True, doc = "What src includes from the workspace."),
        "src": attr.label(allow_single_file = True, mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
