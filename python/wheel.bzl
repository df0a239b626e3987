"""Builds the wheel into a folder, since its name holds a platform tag that only the build finds."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _wheel_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    arguments = ctx.actions.args()
    arguments.add(ctx.file._script)
    arguments.add("--version", ctx.attr.version)
    arguments.add("--description", ctx.file.description)
    arguments.add_all("--package", ctx.files.package)
    arguments.add_all("--licenses", ctx.files.notices)
    arguments.add("--strip", find_cpp_toolchain(ctx).strip_executable)
    arguments.add("--output", folder.path)
    ctx.actions.run(
        executable = "python3",
        arguments = [arguments],
        inputs = [ctx.file._script, ctx.file.description] + ctx.files.package + ctx.files.notices,
        outputs = [folder],
        use_default_shell_env = True,
        mnemonic = "MakeWheel",
    )
    return [DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder]))]

wheel = rule(
    implementation = _wheel_impl,
    attrs = {
        "description": attr.label(allow_single_file = [".md"], mandatory = True),
        "notices": attr.label_list(allow_files = True, doc = "For the code of others in it."),
        "package": attr.label_list(allow_files = True, doc = "The files of the Python package."),
        "version": attr.string(mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_script": attr.label(default = ":make_wheel.py", allow_single_file = True),
    },
    toolchains = use_cpp_toolchain(),
)
