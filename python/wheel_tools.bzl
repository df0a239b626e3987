"""Finds auditwheel, patchelf and wheel, which ./bazelw installs from conda-forge."""

_VARIABLE = "TESSERA_WHEEL_TOOLS"

def _wheel_tools_impl(ctx):
    prefix = ctx.getenv(_VARIABLE, "")
    for tool in ("auditwheel", "patchelf", "python", "wheel"):
        if not prefix or not ctx.path(prefix + "/bin/" + tool).exists:
            fail(("The wheel needs {}. Build //python:wheel with ./bazelw, or set {} to a " +
                  "Python environment that has auditwheel, wheel and patchelf 0.18 or later.").format(tool, _VARIABLE))
    ctx.file("python.sh", '#!/bin/sh\nPATH="{}/bin:$PATH" exec python "$@"\n'.format(prefix))
    ctx.file("BUILD.bazel", 'exports_files(["python.sh"])\n')

wheel_tools = repository_rule(
    doc = "@NAME//:python.sh runs that environment's Python, with its tools on PATH.",
    implementation = _wheel_tools_impl,
    local = True,
)
