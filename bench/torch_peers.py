"""PyTorch, and cuBLAS and cuDNN through it, timed as `tessera bench` times Tessera.

A sample is one replay of a graph of R back-to-back launches on the same tensors, so the L2 cache
is as warm as the problem lets it be. R and the number of samples are those that Tessera used, and
the card is kept as busy, so that its clock settles alike. On a CPU, a sample is R eager calls.
"""

import itertools
import statistics
import sys
import time
from collections.abc import Callable

import torch
from comparison import Comparison, Row
from torch_cases import prepare
from torch_cases.case import Launch, random_tensor

# As in Tessera's timer, the warm-up is a fifth as long as the sampling.
_SAMPLES_PER_WARM_UP = 5


def _gemm(row: Row) -> Launch:
    a = random_tensor(row.integers("a"), row.ours["dtype"])
    b = random_tensor(row.integers("b"), row.ours["dtype"]).transpose(-1, -2)
    product = torch._int_mm if row.ours["dtype"] == "s8" else torch.matmul
    return lambda: product(a, b)


def _convolution(row: Row) -> Launch:
    # Moving the channels to PyTorch's place for them gives its channels-last format.
    src = random_tensor(row.integers("src"), row.ours["dtype"]).movedim(-1, 1)
    weights = random_tensor(row.filter_shape(), row.ours["dtype"]).movedim(-1, 1)
    stride, pad = row.integers("stride", 1)[0], row.integers("pad")[0]
    dilation, groups = row.integers("dilation", 1)[0], row.groups
    convolve = torch.conv3d if row.operator == "conv3d" else torch.conv2d
    return lambda: convolve(src, weights, None, stride, pad, dilation, groups)


def capture(launch: Launch, runs: int) -> torch.cuda.CUDAGraph:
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
    return graph


def _median_us(launch: Launch, runs: int, samples: int) -> float:
    graph = capture(launch, runs)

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


def _median_us_on_cpu(launch: Launch, runs: int, samples: int) -> float:
    times = []
    for _ in range(1 + samples // _SAMPLES_PER_WARM_UP + samples):
        start = time.perf_counter()
        for _ in range(runs):
            launch()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[-samples:]) / runs


def use_card(device: str) -> str:
    """Sets PyTorch up on Tessera's card, or raises, and describes the settings."""
    cards = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
    if device in cards:
        torch.cuda.set_device(cards.index(device))
    elif len(cards) != 1:  # The two drivers may spell a name differently.
        raise RuntimeError(f"PyTorch sees {cards or 'no card'}, not {device}")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    return (
        f"{torch.__version__} with CUDA {torch.version.cuda} and cuDNN"
        f" {torch.backends.cudnn.version()}, on {torch.cuda.get_device_name()};"
        " CUDA graph replay, cudnn.benchmark on, TF32 off"
    )


def _peer_of(row: Row, on_cpu: bool) -> tuple[str, Callable[[], Launch]]:
    if on_cpu or not row.from_table:
        return "PyTorch", lambda: prepare(row.ours["case"], "cpu" if on_cpu else "cuda")
    if row.family == "GEMM":
        return "cuBLAS", lambda: _gemm(row)
    return "cuDNN", lambda: _convolution(row)


def time_rows(comparison: Comparison) -> None:
    """Adds a time or an error to each row. Raises if PyTorch cannot use Tessera's device."""
    on_cpu = comparison.on_cpu
    if on_cpu:
        comparison.notes["PyTorch"] = f"{torch.__version__}, on {torch.get_num_threads()} threads"
    else:
        comparison.notes["PyTorch"] = use_card(comparison.device)
    median_us = _median_us_on_cpu if on_cpu else _median_us
    for row in comparison.rows:
        if row.quantized_convolution:
            continue
        peer, make_launch = _peer_of(row, on_cpu)
        try:
            row.peer_us[peer] = median_us(
                make_launch(), row.ours["runs_per_sample"], row.ours["samples"]
            )
        except Exception as error:  # Such as a shape that torch._int_mm refuses.
            row.peer_errors[peer] = str(error).strip().partition("\n")[0] or repr(error)
        torch.cuda.empty_cache()  # Each graph has a memory pool of its own.
        outcome = row.peer_errors.get(peer) or f"{row.peer_us[peer]:.2f} us"
        print(f"{row.ours['name']} {row.ours['dtype']} {peer}: {outcome}", file=sys.stderr)
