#!/usr/bin/env python3
"""Times whole networks with Tessera and with PyTorch under CUDA graphs, and prints ratios.

The networks have random weights, and Tessera's outputs are checked against PyTorch's in f32.
Needs torch, torchvision, transformers and onnxscript, and ./bazelw build //tools:tessera
"""

import argparse
import copy
import functools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networks
import numpy
import tessera_flags
import torch
import torch_peers

Result = dict[str, Any]

# The largest norm of the difference from PyTorch's f32 output, over that output's norm.
_BOUNDS = {"f32": 1e-4, "f16": 2e-2}

# Tessera's cache, and those that drivers keep behind it.
_CACHE_VARIABLES = ("TESSERA_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")


@dataclass(frozen=True)
class Row:
    network: str
    dtype: str
    batch: int
    from_start: bool = False  # Times whole processes in place of inferences.

    @property
    def name(self) -> str:
        return f"{self.network}_{self.dtype}_{'start' if self.from_start else self.batch}"


_ROWS = [
    *(
        Row(network, dtype, batch)
        for network in ("resnet50", "mobilenet_v2")
        for dtype in ("f16", "f32")
        for batch in (1, 32)
    ),
    Row("bert_base", "f16", 8),
    Row("resnet50", "f32", 1, from_start=True),
]


@dataclass(frozen=True)
class Tessera:
    """The command, working on the models and tensors in one folder."""

    program: Path
    folder: Path
    device: str | None
    timeout_s: float

    def model(self, network: str) -> Path:
        return self.folder / f"{network}.onnx"

    def _call(self, subcommand: str, row: Row, flags: list[str], caches: Path | None = None) -> str:
        data = self.folder / f"{row.name}.npy"
        if not data.exists():
            numpy.save(data, networks.random_input(row.network, row.batch).numpy())
        command = [
            str(self.program),
            subcommand,
            str(self.model(row.network)),
            f"--input=x={data}",
            f"--dtype={row.dtype}",
            *flags,
        ]
        command += [f"--device={self.device}"] if self.device else []
        variables = {name: str(caches / name) for name in _CACHE_VARIABLES} if caches else {}
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            timeout=self.timeout_s,
            env=os.environ | variables,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(
                f"{subcommand} ended with status {done.returncode}: {done.stderr.strip()}"
            )
        return done.stdout

    def run(self, row: Row, *flags: str, caches: Path | None = None) -> str:
        return self._call("run", row, [f"--output-dir={self.folder / row.name}", *flags], caches)

    def output(self, row: Row) -> torch.Tensor:
        """The output of the row's last run."""
        return torch.from_numpy(numpy.load(self.folder / row.name / "y.npy"))

    def bench(self, row: Row, sample_time: str) -> Result:
        path = self.folder / "bench.json"
        # The output is compared with PyTorch's, which is far quicker than the host's reference.
        flags = [f"--sample-time={sample_time}", f"--json={path}", "--no-verify"]
        self._call("bench", row, flags)
        result: Result = json.loads(path.read_bytes())[0]
        return result


_network = functools.cache(networks.build)
_started = time.monotonic()


def _say(message: str) -> None:
    print(f"{time.monotonic() - _started:5.0f} s  {message}", file=sys.stderr)


def _export(network: str, path: Path) -> None:
    sys.stdout = sys.stderr
    networks.export(networks.build(network), networks.random_input(network, 2), path)


def _compile(tessera: Tessera, row: Row, export: Future[None]) -> None:
    export.result()
    if not row.from_start:
        tessera.run(row)
        _say(f"compiled {row.name}")


def _prepare(tessera: Tessera, rows: list[Row]) -> list[Future[None]]:
    """Exports the networks and runs each row once, all at the same time, to fill the caches."""
    names = {row.network for row in rows}
    with (
        ProcessPoolExecutor(len(names), multiprocessing.get_context("spawn")) as processes,
        ThreadPoolExecutor(len(rows) + 1) as threads,
    ):
        exports = {name: processes.submit(_export, name, tessera.model(name)) for name in names}
        # Building draws from one global generator, so a single thread does it all.
        threads.submit(lambda: [_network(name) for name in names])
        return [threads.submit(_compile, tessera, row, exports[row.network]) for row in rows]


def _torch_launch(row: Row, dtype: str) -> functools.partial[torch.Tensor]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    precision = torch.float16 if dtype == "f16" else torch.float32
    module = copy.deepcopy(_network(row.network)).to(
        device, precision, memory_format=torch.channels_last
    )
    data = networks.random_input(row.network, row.batch).to(device)
    if data.is_floating_point():
        data = data.to(precision, memory_format=torch.channels_last)
    return functools.partial(networks.first_output, module, data)


def _verify(row: Row, output: torch.Tensor, result: Result) -> None:
    # This skips cuDNN's search. Being deterministic, its choices are not reused for timing.
    with torch.backends.cudnn.flags(
        enabled=True, benchmark=False, deterministic=True, allow_tf32=False
    ):
        expected = _torch_launch(row, "f32")().cpu().double()
    if output.shape != expected.shape:
        raise RuntimeError(f"the output is {output.shape}, but should be {expected.shape}")
    result["difference"] = float((output - expected).norm() / expected.norm())
    result["verified"] = result["difference"] <= _BOUNDS[row.dtype]
    if not result["verified"]:
        result["error"] = f"the difference from PyTorch is above {_BOUNDS[row.dtype]:g}"


def _time_torch(row: Row, samples: int) -> float:
    """As `tessera bench` times a model: on the host's clock, waiting for each inference."""
    launch = _torch_launch(row, row.dtype)  # It owns the tensors that the graph reads.
    graph = torch_peers.capture(launch, runs=1)
    times = []
    for _ in range(2 + samples // 5 + samples):
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[-samples:])


def _measure(tessera: Tessera, row: Row, options: argparse.Namespace, result: Result) -> None:
    """Adds to `result` as it goes, so that a failure keeps what came before it."""
    if row.from_start:
        for key in ("cold_s", "warm_s"):
            start = time.perf_counter()
            tessera.run(row, caches=tessera.folder / "caches")
            result[key] = time.perf_counter() - start
    else:
        result |= tessera.bench(row, options.sample_time) | {"name": row.name}
    _verify(row, tessera.output(row), result)
    if row.from_start:
        return
    if options.profile:
        result["profile"] = tessera.run(row, "--profile").splitlines()
    if "NVIDIA" in result["vendor"]:
        result["pytorch"] = torch_peers.use_card(result["device"])
        result["pytorch_us"] = _time_torch(row, result["samples"])
        torch.cuda.empty_cache()


def _table_line(result: Result) -> str:
    ours, theirs = result.get("median_us"), result.get("pytorch_us")
    start = (
        f"{result['cold_s']:.2f} s cold, {result['warm_s']:.2f} s warm"
        if "warm_s" in result
        else ""
    )
    cells = [
        result["name"],
        f"{ours / 1000:.3f}" if ours else start,
        f"{theirs / 1000:.3f}" if theirs else "",
        f"{theirs / ours:.2f}" if ours and theirs else "",
        str(result.get("kernel_count", "")),
        f"{result['activation_bytes'] / result['live_bytes']:.2f}" if ours else "",
        f"{result['difference']:.1e}" if "difference" in result else "",
        result.get("error", "").partition("\n")[0],
    ]
    return f"| {' | '.join(cells)} |"


def _parse_arguments(argv: list[str]) -> tuple[argparse.Namespace, list[Row]]:
    parser = tessera_flags.parser(__doc__)
    rows = {row.name: row for row in _ROWS}
    tessera_flags.add_rows(parser, rows)
    parser.add_argument(
        "--json", type=tessera_flags.new_file, help="write the results here, after each row"
    )
    parser.add_argument("--profile", action="store_true", help="add each kernel's time to the JSON")
    parser.add_argument(
        "--sample-time", default="0.3s", metavar="TIME", help="how long Tessera samples a row"
    )
    parser.add_argument(
        "--timeout", type=float, default=600, help="seconds for each Tessera process"
    )
    options = parser.parse_args(argv)
    return options, [rows[name] for name in options.rows]


def main(argv: list[str]) -> int:
    options, rows = _parse_arguments(argv)
    results: list[Result] = []
    with tempfile.TemporaryDirectory() as folder:
        tessera = Tessera(options.tessera, Path(folder), options.device, options.timeout)
        for row, prepared in zip(rows, _prepare(tessera, rows), strict=True):
            results.append({"name": row.name, "verified": False})
            try:
                prepared.result()
                _measure(tessera, row, options, results[-1])
            except Exception as error:  # The other rows are still worth having.
                results[-1]["error"] = str(error).strip() or repr(error)
            _say(_table_line(results[-1]))
            if options.json:
                options.json.write_text(json.dumps(results, indent=1) + "\n")
    print(
        "| Row | Tessera, ms | PyTorch, ms | Ratio | Kernels | Memory / live | Difference | Error |"
    )
    print("| --- |" + " ---: |" * 6 + " --- |")
    print("\n".join(map(_table_line, results)))
    for key in ("device", "pytorch"):
        for note in {result[key] for result in results if key in result}:
            print(f"\n{key}: {note}")
    return int(any("error" in result for result in results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
