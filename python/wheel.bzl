"""Builds the wheel into a folder, since its name holds a platform tag that only the build finds."""

def _wheel_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    arguments = ctx.actions.args()
    arguments.add(ctx.file._script)
    arguments.add("--version", ctx.attr.version)
    arguments.add("--description", ctx.file.description)
    arguments.add_all("--package", ctx.files.package)
    arguments.add_all("--licenses", ctx.files.notices)
    arguments.add_all("--shared", ctx.files.shared)
    arguments.add("--output", folder.path)
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = [arguments],
        inputs = [ctx.file._script, ctx.file.description] + ctx.files.package + ctx.files.notices + ctx.files.shared,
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
        "shared": attr.label_list(allow_files = True, doc = "Libraries that it may have to carry."),
        "version": attr.string(mandatory = True),
        "_python": attr.label(default = "@wheel_tools//:python.sh", allow_single_file = True),
        "_script": attr.label(default = ":make_wheel.py", allow_single_file = True),
    },
)
