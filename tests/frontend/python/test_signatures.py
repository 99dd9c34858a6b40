"""Signatures on device functions, and real Numba's objects inside a kernel."""

import numpy as np
import pytest

from kraise_lab import cuda, float32, int32, types, void
from kraise_lab.errors import CompileError, LaunchError
from kraise_lab.language import parse_signature
from tests.frontend.python.harness import refusal, run

POINT = np.dtype([("x", "f4"), ("n", "i4")], align=True)


@pytest.fixture
def numba():
    return pytest.importorskip("numba")


def value_of(expression, **names):
    return run(f"def k(out):\n    out[0] = {expression}\n", np.zeros(1), **names)[0]


def test_a_call_takes_the_signature_that_fits_best():
    @cuda.jit(["int32(int32)", "float32(float32)", "float64(float64)"], device=True)
    def third(a):
        return a / 3

    assert value_of("third(int16(4))", third=third) == 1
    assert value_of("third(float32(4))", third=third) == np.float32(4 / 3)
    assert value_of("third(4.0)", third=third) == value_of("third(4)", third=third) == 4 / 3


def test_an_array_chooses_among_signatures():
    @cuda.jit(["int8(int32[:])", "float64(float64[:, :])", "float64(float64[:])"], device=True)
    def more(a):
        return a.size + 0.5

    assert value_of("more(out)", more=more) == 1.5
    assert "declared" in refusal("def k(a):\n    more(a)\n", np.zeros(1, "u1"), more=more).message


@pytest.mark.parametrize(
    "signature",
    [
        "Tuple((int32, float32))(UniTuple(float32, 2))",
        types.Tuple([int32, float32])(types.UniTuple(float32, 2)),
    ],
)
def test_tuples_are_converted_item_by_item(signature):
    swap = cuda.jit(signature, device=True)(lambda pair: (pair[1], pair[0]))
    assert value_of("swap((0.1, 2.5))[0]", swap=swap) == 2
    assert value_of("swap((0.1, 2.5))[1]", swap=swap) == np.float32(0.1)
    assert "declared" in refusal("def k(a):\n    swap((1, 2, 3))\n", 1, swap=swap).message


def test_a_pointer_parameter_takes_an_array():
    @cuda.jit(void(types.CPointer(int32), types.Array(float32, 2, "C")))
    def k(p, a):
        p[1] = a[0, 1]

    assert k[1, 1].replay(np.zeros(2, "i4"), np.full((1, 2), 7, "f4"))[0].tolist() == [0, 7]
    with pytest.raises(LaunchError, match="pass an array itself"):
        k[1, 1](0x7F0000000000, np.zeros((1, 2), "f4"))


@pytest.mark.parametrize("text", ["void(UniTuple(int32))", "3", "void(Array(int32, 'C'))", "void(Tuple)"])
def test_a_malformed_signature_is_refused(text):
    with pytest.raises(CompileError, match="is not a signature"):
        parse_signature(text)


def test_real_signatures_mean_what_their_text_does(numba):
    for text in (
        "void(float32[:], int32)",
        "float64(float32[:, ::1], boolean, uint8[::1, :])",
        "(complex64[:], intp)",
        "UniTuple(float32, 2)(CPointer(uint8), Tuple((int8, float64)))",
        "float32[:](float32[:, :])",
    ):
        assert parse_signature(eval(text, dict(vars(numba.types)))) == parse_signature(text)
    assert void(numba.float32[:], int32) == parse_signature("void(float32[:], int32)")


def test_a_record_in_a_real_signature(numba):
    point = numba.from_dtype(POINT)
    weight = cuda.jit(numba.float64(point), device=True)(lambda p: p.x * p.n)

    @cuda.jit(numba.void(point[:]))
    def k(points):
        points[0].x = weight(points[1])

    assert k[1, 1].replay(np.array([(0, 0), (1.5, 3)], POINT))[0]["x"].tolist() == [4.5, 1.5]


def test_real_numbas_types_and_functions_work_in_a_kernel(numba):
    from numba.extending import register_jitable

    @numba.njit(parallel=True)
    def triangle(n):
        total = 0
        for i in numba.prange(n):
            total += i
        for step in numba.literal_unroll((1, 0.5)):
            total += step
        return total

    names = {
        "nb": numba,
        "triangle": triangle,
        "lazy": numba.njit(lambda a: a + 1),
        "typed": numba.njit("int32(int32)")(lambda a: a + 1),
        "helper": register_jitable(lambda a: 2 * a),
        "ufunc": numba.vectorize(lambda a, b: a - b),
        "whole": numba.vectorize(["int32(int32)"])(lambda a: a / 2),
    }
    names["lazy"](1)
    for expression, wanted in {
        "nb.uint8(300) + nb.types.int32(2.5)": 46,
        "nb.from_dtype(np.dtype('f4'))(0.1)": np.float32(0.1),
        "nb.typeof(int8(1))(257)": 1,
        "triangle(4)": 7.5,
        "lazy(2.5)": 3.5,
        "typed(2.5)": 3,
        "helper(ufunc(5, 1))": 8,
        "whole(int32(5))": 2,
    }.items():
        assert value_of(expression, **names) == wanted, expression
