"""Makes a parameterized test of sweep lines. docs/guide/own_sweeps.md shows how."""

load(":defs.bzl", "DEVICE_PROPERTIES", "DEVICE_TAGS")

def _as_it_is(text):
    """Quotes an argument, as Bazel expands the variables in it and splits it as a shell would."""
    return "'%s'" % text.replace("$", "$$").replace("'", "'\\''")

def tessera_sweep_test(
        name,
        srcs = [],
        sweep = [],
        tool = Label("//tools:tessera"),
        args = [],
        data = [],
        tags = [],
        exec_properties = None,
        **kwargs):
    """Checks each case of a sweep against the reference, as a test case of its own.

    Args:
      name: The test's name.
      srcs: Sweep files.
      sweep: Sweep lines, beside the files or in their place.
      tool: The `tessera` command, or a build of it that has your own operators.
      args: More flags for `tessera conform`.
      data: The files that those flags name.
      tags: Added to the tags of a test that needs a device.
      exec_properties: In place of those of a test that needs a device.
      **kwargs: For sh_test, such as `shard_count` and `size`.
    """
    if not srcs and not sweep:
        fail("%s: give sweep files in `srcs`, or sweep lines in `sweep`" % name)
    lines = [sweep] if type(sweep) == "string" else sweep
    files = ["--cases $(rootpaths %s)" % src for src in srcs]
    native.sh_test(
        name = name,
        srcs = [Label("//bazel:sweep_test.sh")],
        args = ["$(rootpath %s)" % tool] + files + [_as_it_is(line) for line in lines] + args,
        data = [tool] + srcs + data,
        tags = tags + DEVICE_TAGS,
        exec_properties = DEVICE_PROPERTIES if exec_properties == None else exec_properties,
        **kwargs
    )
