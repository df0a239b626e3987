"""Two small rules, which spare the build a download of Skylib."""

bool_flag = rule(
    doc = "A flag for the command line, which a config_setting can test.",
    implementation = lambda _: [],
    build_setting = config.bool(flag = True),
)

def _write_file_impl(ctx):
    ctx.actions.write(ctx.outputs.out, "".join([line + "\n" for line in ctx.attr.lines]))

write_file = rule(
    doc = "Writes lines of text.",
    implementation = _write_file_impl,
    attrs = {
        "lines": attr.string_list(),
        "out": attr.output(mandatory = True),
    },
)
