"""Writes compile_commands.json at the workspace's root, for clangd and other editors' tools."""

import json
import os
import subprocess
import sys
from pathlib import Path

# Flags that only g++ knows, and those that write files. Each maps to its number of values.
_DROPPED = {"-fno-canonical-system-headers": 0, "-MD": 0, "-MF": 1, "-o": 1}
# Clang cannot read g++'s precompiled headers.
_OPTIONS = ["--no//bazel:precompile", "--no//bazel:group"]
_OPTIONS += ["--noshow_progress", "--ui_event_filters=-info"]


def _bazel(root: Path, *arguments: str) -> str:
    return subprocess.run(
        [root / "bazelw", *arguments], cwd=root, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def _for_editors(arguments: list[str], execution_root: Path) -> list[str]:
    """Makes a command work from the workspace's root, where the sources are edited."""
    # Links in the execution root come and go with each build, but the repositories stay.
    homes = {"external": execution_root.parents[1], "bazel-out": execution_root}
    kept = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument in _DROPPED:
            for _ in range(_DROPPED[argument]):
                next(remaining)
        elif home := homes.get(argument.split("/")[0]):
            kept.append(str(home / argument))
        else:
            kept.append(argument)
    return kept


def _write(root: Path) -> None:
    execution_root = Path(_bazel(root, "info", "execution_root").strip())
    query = "mnemonic(CppCompile, //...)"
    graph = json.loads(
        _bazel(root, "aquery", *_OPTIONS, "--output=jsonproto", "--noinclude_artifacts", query)
    )

    commands = {}
    for action in graph.get("actions", []):
        source = action["arguments"][action["arguments"].index("-c") + 1]
        if not source.startswith(("external/", "bazel-out/")):
            arguments = _for_editors(action["arguments"], execution_root)
            commands[source] = {"directory": str(root), "file": source, "arguments": arguments}

    query = r'filter("\.(h|inc)$", kind("generated file", //...:*))'
    generated = _bazel(root, "query", "--noshow_progress", query).split()
    _bazel(root, "build", *_OPTIONS, "--show_result=0", *generated)

    path = root / "compile_commands.json"
    path.write_text(json.dumps([commands[source] for source in sorted(commands)], indent=1) + "\n")
    sys.stdout.write(f"{path}: {len(commands)} files\n")


if __name__ == "__main__":
    try:
        _write(Path(os.environ["BUILD_WORKSPACE_DIRECTORY"]))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # Bazel has said why.
