"""PyTorch's calls for reductions, sorting, norms and Fourier transforms."""

import torch
from torch.nn import functional

from torch_cases.case import Calls, Case, Launch

_REDUCTIONS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "min": torch.amin,
    "max": torch.amax,
    "log_sum_exp": torch.logsumexp,
    "l2": lambda src, axes, keep: torch.linalg.vector_norm(src, 2, axes, keep),
}


def _reduce(case: Case) -> Launch:
    src, function = case.tensor("src"), _REDUCTIONS[case.text("function", "sum")]
    axes, keep = case.integers("axes") or list(range(src.dim())), case.flag("keep_axes")
    return lambda: function(src, axes, keep)


def _arg_reduce(case: Case) -> Launch:
    src, axis, keep = case.tensor("src"), case.axis(-1), case.flag("keep_axes")
    function = torch.argmin if case.flag("least") else torch.argmax
    return lambda: function(src, axis, keep)


def _cumulative_sum(case: Case) -> Launch:
    src, axis = case.tensor("src"), case.axis(-1)
    return lambda: torch.cumsum(src, axis, dtype=src.dtype)


def _top_k(case: Case) -> Launch:
    src, axis, k = case.tensor("src"), case.axis(-1), int(case.text("k", "1"))
    largest = not case.flag("least")
    if k == src.shape[axis]:
        return lambda: torch.sort(src, dim=axis, descending=largest, stable=True)
    return lambda: torch.topk(src, k, axis, largest)


def _softmax(case: Case) -> Launch:
    src, axis = case.tensor("src"), case.axis(-1)
    function = torch.log_softmax if case.flag("log") else torch.softmax
    return lambda: function(src, axis)


def _row_norm(case: Case) -> Launch:
    src, scale, bias = case.tensor("src"), case.tensor("scale"), case.tensor("bias")
    row, epsilon = [src.shape[-1]], float(case.text("epsilon", "1e-5"))
    if case.operator == "rms_norm":
        return lambda: functional.rms_norm(src, row, scale, epsilon)
    return lambda: functional.layer_norm(src, row, scale, bias, epsilon)


def _l2_norm(case: Case) -> Launch:
    src, (axis,) = case.tensor("src"), case.integers("axes", "-1")
    return lambda: functional.normalize(src, dim=axis)


def _instance_norm(case: Case) -> Launch:
    src, scale, bias = case.images(), case.tensor("scale"), case.tensor("bias")
    groups = int(case.text("groups", "0")) or src.shape[1]
    return lambda: functional.group_norm(src, groups, scale, bias)


def _batch_norm(case: Case) -> Launch:
    src, mean, variance = case.images(), case.tensor("mean"), case.tensor("variance").abs()
    scale, bias = case.tensor("scale"), case.tensor("bias")
    return case.with_epilogue(lambda: functional.batch_norm(src, mean, variance, scale, bias))


def _channel_norm(case: Case) -> Launch:
    src = case.images()
    mean, deviation = (case.tensor(slot).view(-1, 1, 1) for slot in ("mean", "deviation"))
    return lambda: (src - mean).div_(deviation)


def _local_response_norm(case: Case) -> Launch:
    src, size = case.images(), int(case.text("size", "5"))
    return lambda: functional.local_response_norm(src, size)


def _fft(case: Case) -> Launch:
    src = case.tensor("src")
    signal = torch.view_as_complex(src) if src.shape[-1] == 2 else src.squeeze(-1)
    axes = [case.axis(-1)] if case.operator == "fft1d" else case.integers("axes", "-2,-1")
    function = torch.fft.ifftn if case.flag("inverse") else torch.fft.fftn
    return lambda: function(signal, dim=axes)


CALLS: Calls = {
    "reduce": _reduce,
    "arg_reduce": _arg_reduce,
    "cumulative_sum": _cumulative_sum,
    "top_k": _top_k,
    "softmax": _softmax,
    "layer_norm": _row_norm,
    "rms_norm": _row_norm,
    "l2_norm": _l2_norm,
    "instance_norm": _instance_norm,
    "batch_norm": _batch_norm,
    "channel_norm": _channel_norm,
    "local_response_norm": _local_response_norm,
    "fft1d": _fft,
    "fft2d": _fft,
}
