"""Compares Tessera's results with those of a peer: PyTorch, ONNX Runtime or NumPy.

The peer runs in f64, for the truth, and in f32, to show what error is usual. Tessera may make
FACTOR times that, beyond the rounding of its result. So a 16-bit result is held to a peer that
computes in f32 and rounds once, which is the best that a 16-bit peer could do.

The peer's error may be small by luck. So a sum runs again on inputs that have moved by one
rounding, and the worst distance from the truth counts. One rounding of the result always passes.
"""

import functools
from typing import Any

import ml_dtypes
import numpy as np

from . import data
from .case import Case, Measure
from .data import Array, Quantization

FACTOR = 4
# Devices may flush what is smaller to zero.
_LEAST_NORMAL = 2.0**-126
_NUDGES = 4


class Mismatch(Exception):
    pass


def _outputs(result: Any) -> list[Array]:
    return [np.asarray(array) for array in (result if isinstance(result, tuple) else [result])]


class Comparison:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._reals = {slot: self._real(slot, array) for slot, array in case.inputs.items()}
        self._truths = self._ask(lambda array: array)

    def check(self, result: Any, *, is_reference: bool) -> None:
        """Raises Mismatch. The reference computes in f64, so the peer's f32 is no excuse for it."""
        slots = getattr(result, "_fields", ("dst",))
        if len(slots) != len(self._truths):
            raise Mismatch(f"the outputs are {slots}, but the peer has {len(self._truths)}")
        for index, (slot, array) in enumerate(zip(slots, _outputs(result), strict=True)):
            self._check_output(index, slot, array, is_reference)

    def would_notice(self, result: Any, *, is_reference: bool) -> bool:
        """Whether a slight error in a right result is caught. If not, the case proves little."""
        first = _outputs(result)[0]
        if data.is_float(first):
            slight = max(64 * FACTOR * self._case.unit, 4 * data.epsilon(data.type_name(first)))
            spoilt = (first.astype(np.float64) * (1 + slight)).astype(first.dtype)
        else:
            spoilt = ~first if first.dtype == bool else first ^ 4
        try:
            self._check_output(0, getattr(result, "_fields", ["dst"])[0], spoilt, is_reference)
        except Mismatch:
            return True
        return False

    def _real(self, slot: str, array: Array) -> Array:
        if quantization := self._case.quantization.get(slot):
            steps = array.astype(np.float64) - quantization.zero_point
            return np.asarray(steps * quantization.scale)
        return array.astype(np.float64) if data.is_float(array) else array

    def _ask(self, change: Any) -> list[Array]:
        inputs = {
            slot: np.array(change(array) if data.is_float(array) else array)
            for slot, array in self._reals.items()
        }
        return _outputs(self._case.oracle.peer(**inputs, **self._case.attributes))

    def _nudged(self, dtype: Any) -> list[list[Array]]:
        if self._case.measure is not Measure.SUM:
            return []
        rng, rounding = np.random.default_rng(0), self._case.unit / 2

        def nudge(array: Array) -> Array:
            return (array * (1 + rng.choice([-rounding, rounding], array.shape))).astype(dtype)

        return [self._ask(nudge) for _ in range(_NUDGES)]

    @functools.cached_property
    def _in_f64(self) -> list[list[Array]]:
        return self._nudged(np.float64)

    @functools.cached_property
    def _in_f32(self) -> list[list[Array]]:
        return [self._ask(lambda array: array.astype(np.float32)), *self._nudged(np.float32)]

    def _check_output(self, index: int, slot: str, result: Array, is_reference: bool) -> None:
        truth = self._truths[index]
        if result.shape != truth.shape:
            raise Mismatch(f"{slot} has the shape {result.shape}, but the peer's is {truth.shape}")
        if not data.is_float(truth):
            wrong = result.astype(object) != truth.astype(object)
            return _require_none(wrong, slot, result, truth)

        truth = truth.astype(np.float64)
        exact = self._case.measure is Measure.EXACT
        if data.is_float(result):
            shown, error = result, _float_error(result, truth, exact)
        elif quantization := self._case.quantization.get(slot):
            shown = self._real(slot, result)
            error = _step_error(result, truth, quantization, 0 if exact else self._case.steps)
        else:
            raise Mismatch(f"{slot} is {result.dtype}, but the peer gives real numbers")
        if exact or not error.any():
            return _require_none(error != 0, slot, shown, truth)

        size = np.where(np.isfinite(truth), np.abs(truth), 0)
        if self._case.measure is Measure.SUM and size.any():
            size = size + np.median(size[size > 0])
        if np.all(error <= FACTOR * self._case.unit * size):
            return None
        peers = self._in_f64 + ([] if is_reference else self._in_f32)
        usual = self._usual_error([outputs[index] for outputs in peers], truth, size)
        return _require_none(error > FACTOR * usual, slot, shown, truth, error / usual)

    def _usual_error(self, peers: list[Array], truth: Array, size: Array) -> Array:
        """A peer's large error at a jump or an overflow widens no other element's tolerance."""
        errors = functools.reduce(np.maximum, (_distance(x, truth) for x in peers), 0 * size)
        far = errors > max(2.0**-10, 16 * self._case.unit) * size
        share = np.max(errors / size, initial=self._case.unit, where=~far & (size > 0))
        return np.maximum(share * size, errors)


def _distance(a: Array, b: Array) -> Array:
    """0 between two NaNs or equal infinities, and infinite from those to any other value."""
    a = a.astype(np.float64)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def _float_error(result: Array, truth: Array, exact: bool) -> Array:
    """What is left of the error after one unit in the last place, or for `exact` after rounding."""
    if result.dtype == np.float64:  # It is only moved, or cast without rounding.
        return _distance(result, truth)
    rounded = truth.astype(np.float32).astype(result.dtype).astype(np.float64)
    from_rounded = _distance(result, rounded)
    if exact:
        return np.where(from_rounded < _LEAST_NORMAL, 0, from_rounded)
    info = ml_dtypes.finfo(result.dtype)
    # An infinity stands for the number after the greatest.
    beyond = 2.0**info.maxexp
    error = _distance(np.clip(result.astype(np.float64), -beyond, beyond), truth)
    exponent = np.floor(np.log2(np.clip(np.abs(truth), float(info.smallest_normal), beyond)))
    last_place = np.nan_to_num(float(info.eps) * 2**exponent)
    return np.where(from_rounded == 0, 0, np.maximum(error - last_place - _LEAST_NORMAL, 0))


def _step_error(result: Array, truth: Array, quantization: Quantization, steps: float) -> Array:
    """What is left of the error after `steps`, as a real number. With none, ties go to even."""
    info = np.iinfo(result.dtype)
    scaled = np.where(np.isnan(truth), 0, truth / quantization.scale)
    wanted = np.clip(
        (scaled if steps else np.rint(scaled)) + quantization.zero_point,
        max(info.min, quantization.low),
        min(info.max, quantization.high),
    )
    # A thousandth of a step covers the f32 arithmetic of quantizing.
    return np.maximum(np.abs(result - wanted) - steps - 1e-3, 0) * quantization.scale


def _require_none(
    wrong: Array, slot: str, result: Array, truth: Array, ratios: Array | None = None
) -> None:
    if not np.any(wrong):
        return
    worst = np.argmax(wrong if ratios is None else np.where(wrong, ratios, 0))
    place = tuple(map(int, np.unravel_index(worst, truth.shape)))
    excess = "" if ratios is None else f", which is {ratios[place]:.3g} times the usual error"
    raise Mismatch(
        f"{np.count_nonzero(wrong)} of {truth.size} elements are wrong: {slot}{list(place)} is "
        f"{np.asarray(result)[place]!s} and the peer has {truth[place]!s}{excess}"
    )
