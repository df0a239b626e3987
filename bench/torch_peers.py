"""cuBLAS and cuDNN through PyTorch, timed as `tessera bench` times Tessera.

A sample is one replay of a graph of R back-to-back launches on the same tensors, so the L2 cache
is as warm as the problem lets it be. R and the number of samples are those that Tessera used, and
the card is kept as busy, so that its clock settles alike.
"""

import itertools
import statistics
import sys
from collections.abc import Callable
from typing import Any

import torch
from comparison import Comparison, Row

_DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "s8": torch.int8}

# As in Tessera's timer, the warm-up is a fifth as long as the sampling.
_SAMPLES_PER_WARM_UP = 5


def _random(shape: list[int], dtype: str) -> Any:
    if dtype == "s8":
        return torch.randint(-128, 128, shape, dtype=torch.int8, device="cuda")
    return torch.empty(shape, dtype=_DTYPES[dtype], device="cuda").uniform_(-1, 1)


def _gemm(row: Row) -> Callable[[], object]:
    a = _random(row.integers("a"), row.ours["dtype"])
    b = _random(row.integers("b"), row.ours["dtype"]).transpose(-1, -2)
    product = torch._int_mm if row.ours["dtype"] == "s8" else torch.matmul
    return lambda: product(a, b)


def _convolution(row: Row) -> Callable[[], object]:
    # Moving the channels to PyTorch's place for them gives its channels-last format.
    src = _random(row.integers("src"), row.ours["dtype"]).movedim(-1, 1)
    weights = _random(row.filter_shape(), row.ours["dtype"]).movedim(-1, 1)
    stride, pad = row.integers("stride", 1)[0], row.integers("pad")[0]
    dilation, groups = row.integers("dilation", 1)[0], row.groups
    convolve = torch.conv3d if row.operator == "conv3d" else torch.conv2d
    return lambda: convolve(src, weights, None, stride, pad, dilation, groups)


def _median_us(launch: Callable[[], object], runs: int, samples: int) -> float:
    # Libraries choose algorithms and allocate on first use, which a capture does not allow.
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            launch()
    torch.cuda.synchronize()

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        for _ in range(runs):
            launch()

    # The host runs ahead of the card from the warm-up on, so no sample waits for it.
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(samples + 1)]
    for _ in range(1 + samples // _SAMPLES_PER_WARM_UP):
        graph.replay()
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    milliseconds = [float(start.elapsed_time(end)) for start, end in itertools.pairwise(marks)]
    return 1000 * statistics.median(milliseconds) / runs


def time_rows(comparison: Comparison) -> None:
    """Adds a time or an error to each row. Raises if PyTorch cannot use Tessera's card."""
    cards = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
    if comparison.device in cards:
        torch.cuda.set_device(cards.index(comparison.device))
    elif len(cards) != 1:  # The two drivers may spell a name differently.
        raise RuntimeError(f"PyTorch sees {cards or 'no card'}, not {comparison.device}")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    comparison.notes["PyTorch"] = (
        f"{torch.__version__} with CUDA {torch.version.cuda} and cuDNN"
        f" {torch.backends.cudnn.version()}, on {torch.cuda.get_device_name()};"
        " CUDA graph replay, cudnn.benchmark on, TF32 off"
    )

    for row in comparison.rows:
        if row.quantized_convolution:
            continue
        peer, prepare = ("cuBLAS", _gemm) if row.family == "GEMM" else ("cuDNN", _convolution)
        try:
            row.peer_us[peer] = _median_us(
                prepare(row), row.ours["runs_per_sample"], row.ours["samples"]
            )
        except Exception as error:  # Such as a shape that torch._int_mm refuses.
            row.peer_errors[peer] = str(error).strip().partition("\n")[0] or repr(error)
        outcome = row.peer_errors.get(peer) or f"{row.peer_us[peer]:.2f} us"
        print(f"{row.ours['name']} {row.ours['dtype']} {peer}: {outcome}", file=sys.stderr)
