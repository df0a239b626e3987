"""What a call from Python costs: a tiny one beside C++ and C, and large ones beside their kernels.

bench/python_cost.sh builds and runs it. The device is that of TESSERA_DEVICE.
"""

import argparse
import ctypes
import functools
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import tessera

TINY_CASE = "binary a=16 b=16"
RUNS_PER_SAMPLE, SAMPLES = 50, 101  # As in host_cost.cc.
LARGE_RUNS_PER_SAMPLE, LARGE_SAMPLES = 4, 9
CL_QUEUE_CONTEXT = 0x1090

opencl = ctypes.CDLL("libOpenCL.so.1")
opencl.clCreateUserEvent.restype = ctypes.c_void_p


def checked(code: int) -> None:
    if code != 0:
        raise SystemExit(f"an OpenCL call failed with {code}")


def microseconds(run: Callable[[], object], runs: int) -> float:
    start = time.perf_counter()
    for _ in range(runs):
        run()
    return (time.perf_counter() - start) * 1e6 / runs


def held_back(context: tessera.Context, run: Callable[[], object]) -> float:
    """While the device waits for an event, so that on a CPU it does not compete with the host."""
    queue, owner = ctypes.c_void_p(context.queue), ctypes.c_void_p()
    size = ctypes.c_size_t(ctypes.sizeof(owner))
    checked(opencl.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, size, ctypes.byref(owner), None))
    gate = ctypes.c_void_p(opencl.clCreateUserEvent(owner, None))
    checked(opencl.clEnqueueBarrierWithWaitList(queue, 1, ctypes.byref(gate), None))
    taken = microseconds(run, RUNS_PER_SAMPLE)
    checked(opencl.clSetUserEventStatus(gate, 0))
    context.finish()
    checked(opencl.clReleaseEvent(gate))
    return taken


def tiny_calls(context: tessera.Context, host_cost: str) -> None:
    # Python's copy of the environment, since some loaders cut the real list of drivers short.
    compiled = subprocess.run(
        [host_cost, TINY_CASE], env=os.environ, stdout=subprocess.PIPE, text=True, check=True
    )
    print(compiled.stdout, end="")
    (row,) = (line for line in compiled.stdout.splitlines() if line.startswith("C++"))
    base = float(row.split()[-3])

    array = np.ones(16, np.float32)
    a, b, dst = (context.tensor(array) for _ in range(3))
    enqueued: dict[str, Callable[[], object]] = {
        "given outputs": lambda: context.run("binary", a, b, function="add", dst=dst),
        "new outputs": lambda: context.run("binary", a, b, function="add"),
        "a tensor and a number": lambda: context.run("binary", a, 1.5, function="add"),
        "a tensor and an array": lambda: context.run("binary", a, array, function="add"),
    }
    for name, run in enqueued.items():
        run()
        median = statistics.median(held_back(context, run) for _ in range(SAMPLES))
        print(f"{'Python: ' + name:40} {median:7.2f} us {median - base:+7.2f}")
    whole = functools.partial(context.run, "binary", array, array, function="add")
    median = statistics.median(microseconds(whole, RUNS_PER_SAMPLE) for _ in range(SAMPLES))
    print(f"{'Python: arrays, with the wait':40} {median:7.2f} us")


def large_call(context: tessera.Context, name: str, text: str, *arrays: Any) -> None:
    tensors = [context.tensor(array) for array in arrays]
    dst, into = context.run(text, *tensors), context.run(text, *arrays)

    def kernels() -> None:
        for _ in range(LARGE_RUNS_PER_SAMPLE):
            context.run(text, *tensors, dst=dst)
        context.finish()

    ways: list[Callable[[], float]] = [
        lambda: microseconds(kernels, 1) / LARGE_RUNS_PER_SAMPLE,
        lambda: microseconds(lambda: context.run(text, *arrays), LARGE_RUNS_PER_SAMPLE),
        lambda: microseconds(lambda: context.run(text, *arrays, dst=into), LARGE_RUNS_PER_SAMPLE),
    ]
    samples = [[way() for way in ways] for _ in range(LARGE_SAMPLES)]
    own, new, given = map(statistics.median, zip(*samples, strict=True))
    print(f"{name:40} {own:9.0f} {new:9.0f} {new / own:7.2f} {given:9.0f} {given / own:7.2f}")


def large_calls(context: tessera.Context) -> None:
    random = np.random.default_rng(0)

    def data(*shape: int) -> Any:
        return random.random(shape, np.float32)

    print(f"\n{'us, on arrays':40}   kernels   new dst   ratio   own dst   ratio")
    rows = random.integers(0, 50_000, 4096)
    large_call(context, "gather 4,096 rows of 50,000 x 512", "gather", data(50_000, 512), rows)
    large_call(context, "add 2048 x 2048", "binary", data(2048, 2048), data(2048, 2048))
    large_call(context, "softmax 2048 x 2048", "softmax", data(2048, 2048))
    large_call(context, "gemm 512 x 512 x 512", "gemm", data(512, 512), data(512, 512))
    large_call(
        context, "conv2d 56 x 56 x 64, 3x3", "conv2d pad=1", data(1, 56, 56, 64), data(64, 3, 3, 64)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host-cost", required=True, help="the program //bench:host_cost")
    parser.add_argument("--only", choices=["tiny", "large"])
    arguments = parser.parse_args()
    context = tessera.Context()
    if arguments.only != "large":
        tiny_calls(context, arguments.host_cost)
    if arguments.only != "tiny":
        large_calls(context)


if __name__ == "__main__":
    main()
