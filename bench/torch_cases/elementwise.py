"""PyTorch's calls for the elementwise operators."""

import torch

from torch_cases.case import DTYPES, Calls, Case, Launch, function_named, random_tensor


def _unary(case: Case) -> Launch:
    src, function = case.tensor("src"), case.function("identity")
    return lambda: function(src)


def _binary(case: Case) -> Launch:
    a, b = case.tensor("a"), case.tensor("b")
    function = case.function("add" if case.operator == "binary" else "equal")
    return lambda: function(a, b)


def _where(case: Case) -> Launch:
    a, b, condition = case.tensor("a"), case.tensor("b"), case.tensor("condition", "bool")
    return lambda: torch.where(condition, a, b)


def _cast(case: Case) -> Launch:
    src, dtype = case.tensor("src"), DTYPES[case.text("dst_dtype", case.dtype)]
    return lambda: src.to(dtype, copy=True)


def _quantizer(case: Case, slot: str) -> Launch:
    reals = random_tensor(case.integers("src"), "f32", case.device)
    scale, zero = float(case.text(f"{slot}_scale", "1")), int(case.text(f"{slot}_zero_point", "0"))
    dtype = {"s8": torch.qint8, "u8": torch.quint8}[case.dtype]
    return lambda: torch.quantize_per_tensor(reals, scale, zero, dtype)


def _dequantize(case: Case) -> Launch:
    src = _quantizer(case, "src")()
    return lambda: torch.dequantize(src)


def _random(case: Case) -> Launch:
    case.text("key"), case.text("counter")
    function = torch.randn if case.text("distribution") == "normal" else torch.rand
    shape, dtype = case.integers("shape"), DTYPES[case.text("dst_dtype", case.dtype)]
    return lambda: function(shape, dtype=dtype, device=case.device)


def _classify(case: Case) -> Launch:
    src = case.tensor("src")
    if not case.flag("nan"):
        raise ValueError("only the test for NaN is listed")
    return lambda: torch.isnan(src)


def _complex_multiply(case: Case) -> Launch:
    a, b = (torch.view_as_complex(case.tensor(slot)) for slot in "ab")
    return lambda: a * b


def _expression(case: Case) -> Launch:
    values = {slot: case.tensor(slot) for slot in case.numbered("src")}
    steps = [step.removesuffix(")").split("(") for step in case.text("steps").split(";")]
    calls = [(function_named(name), operands.split(",")) for name, operands in steps]

    def launch() -> None:
        for index, (function, operands) in enumerate(calls):
            values[f"t{index}"] = function(*(values[operand] for operand in operands))

    return launch


CALLS: Calls = {
    "unary": _unary,
    "binary": _binary,
    "compare": _binary,
    "classify": _classify,
    "where": _where,
    "complex_multiply": _complex_multiply,
    "cast": _cast,
    "quantize": lambda case: _quantizer(case, "dst"),
    "dequantize": _dequantize,
    "expression": _expression,
    "random": _random,
}
