"""Every kind of array is read correctly, or refused with the cause."""

import sys
import unittest
from typing import Any
from unittest import mock

import numpy as np
from numpy.testing import assert_array_equal

import tessera


class ArraysTest(unittest.TestCase):
    context = tessera.Context()

    def assert_copied(self, value: Any, expected: Any, **keywords: Any) -> None:
        for run in (self.context.run, tessera.reference):
            result = run("reshape", value, shape=expected.shape, **keywords)
            assert_array_equal(result, expected, strict=True)
            self.assertTrue(result.flags.writeable and result.flags.owndata)

    def assert_refused(self, value: Any, cause: str, **keywords: Any) -> None:
        for run in (self.context.run, tessera.reference):
            with self.assertRaisesRegex(tessera.InvalidArgumentError, cause):
                run("reshape", value, **keywords)

    def test_layouts(self) -> None:
        x = np.arange(24, dtype=np.float32).reshape(4, 6)
        layouts = {
            "fortran": np.asfortranarray(x),
            "strided": x[::2, 1::2],
            "reversed": x[::-1, ::-1],
            "broadcast": np.broadcast_to(x[0], (4, 6)),
            "swapped": x.astype(x.dtype.newbyteorder()),
            "unaligned and read-only": np.frombuffer(b"." + x.tobytes(), np.float32, offset=1),
            "field": np.rec.fromarrays([x.astype(np.int8), x])["f1"],
            "buffer": memoryview(x),
            "0-d": np.array(3, np.float32),
            "scalar": np.float32(3),
            "empty": x[:0],
        }
        for name, value in layouts.items():
            with self.subTest(name):
                self.assert_copied(value, np.array(value.tolist(), "f").reshape(value.shape))

    def test_types(self) -> None:
        for name in ["float16", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]:
            with self.subTest(name):
                x = np.array([3, 100, 7], name)
                assert_array_equal(tessera.reference("reshape", x), x, strict=True)
        self.assert_copied(np.longlong([1, -2]), np.int64([1, -2]))

    def test_any_byte_but_zero_is_true(self) -> None:
        odd = np.uint8([0, 2, 255]).view(bool)
        self.assertEqual(self.context.run("reshape", odd).tobytes(), b"\0\1\1")

    def test_numbers_take_the_type_that_is_wanted(self) -> None:
        self.assert_copied([[1.5, 2]], np.float32([[1.5, 2]]))
        self.assert_copied(range(3), np.int64([0, 1, 2]))
        self.assert_copied([1, np.inf], np.float32([1, np.inf]))
        self.assert_copied([1, 2], np.float32([1, 2]), dtype=np.float32)
        self.assert_copied([], np.float32([]))
        half = tessera.reference("binary", 1, np.float16([4, 8]), function="divide")
        assert_array_equal(half, np.float16([0.25, 0.125]), strict=True)
        assert_array_equal(tessera.reference("gemm", [[2]], [[3]]), np.float32([[6]]), strict=True)

    def test_numbers_that_do_not_fit_are_refused(self) -> None:
        self.assert_refused([1, 256], "holds 256, but must be uint8", dtype="u8")
        self.assert_refused(-1, "holds -1, but must be uint64", dtype="u64")
        self.assert_refused([0.5], "holds 0.5, but must be int32", dtype="int32")
        self.assert_refused([np.nan], "holds nan, but must be int32", dtype="s32")
        self.assert_refused([2], "holds 2, but must be bool", dtype=bool)
        self.assert_refused([70000], "holds 70000, but must be float16", dtype="f16")
        self.assert_refused([2**53 + 1, 1.0], "give an array of int64", dtype="s64")
        self.assert_refused([2**64], "at most 64 bits")
        self.assert_refused([2**63 + 1, -1], "no one type of 64 bits")

    def test_float64_is_moved_and_cast_but_not_computed_in(self) -> None:
        x = np.array([[0.1, 1e300]])
        assert_array_equal(tessera.reference("permute", x), x.T, strict=True)
        assert_array_equal(tessera.reference("cast", x[0, :1], dst_dtype="f32"), np.float32([0.1]))
        with self.assertRaisesRegex(tessera.InvalidArgumentError, "is f64.* cast it to f32"):
            tessera.reference("softmax", x)

    def test_other_arrays_are_refused(self) -> None:
        self.assert_refused(np.ones(3, np.complex64), r"is complex64, .* astype\(numpy.float32\)")
        self.assert_refused(np.ones(3, "datetime64[s]"), "is datetime64")
        self.assert_refused({"a": 1}, "is object")
        self.assert_refused(["1"], "only real numbers")
        self.assert_refused([[1], [2, 3]], "is not an array")
        self.assert_refused(np.ma.masked_less(np.float32([1, 2]), 2), "mask would be lost")
        self.assert_refused([np.ma.masked_less(np.float32([1, 2]), 2)], "mask would be lost")
        self.assert_refused(np.ones([1] * 9, np.float32), "rank 9")

    def test_an_array_too_large_to_copy(self) -> None:
        with self.assertRaises(tessera.ResourceExhaustedError):
            tessera.reference("unary", np.broadcast_to(np.float32(1), (10**9, 10**8)))

    def test_integers_past_the_reference(self) -> None:
        large = np.int64([1, 2**53 + 1])
        assert_array_equal(self.context.run("reshape", large), large)
        with self.assertRaisesRegex(tessera.UnimplementedError, r"element 1 of src .* 2\^53"):
            tessera.reference("reshape", large)
        with self.assertRaisesRegex(tessera.UnimplementedError, r"element 0 of dst .* 2\^53"):
            tessera.reference("binary", [2**30 + 1], [2**30 + 1], function="multiply")
        with self.assertRaisesRegex(tessera.UnimplementedError, r"a step reaches 2\^53"):
            steps = "square(src0);and(t0,src1)"
            tessera.reference("expression", np.int64([2**27 + 1]), np.int64([1]), steps=steps)

    def test_bf16_names_the_package_that_it_needs(self) -> None:
        with (
            mock.patch.dict(sys.modules, ml_dtypes=None),
            self.assertRaisesRegex(tessera.UnimplementedError, "install ml_dtypes"),
        ):
            tessera.reference("cast", [1.0], dst_dtype="bf16")
