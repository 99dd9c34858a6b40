"""Arguments as people make them."""

import array
import enum
from collections import namedtuple

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda
from kraise_lab.runtime.arguments import copies
from tests.runtime.kernels import SCALE_CPP, copy_2d, scale


@cuda.jit
def put(y, value):
    y[0] = value


@pytest.fixture(scope="module")
def scale_cpp():
    return kl.compile(SCALE_CPP)[1, 8]


def unaligned(shape):
    return np.frombuffer(bytearray(49), np.float32, offset=1).reshape(shape)


LAYOUTS = {
    "fortran": lambda: np.zeros((3, 4), np.float32, order="F"),
    "reversed": lambda: np.zeros((3, 4), np.float32)[::-1, ::-1],
    "strided": lambda: np.zeros((6, 9), np.float32)[::2, 1::2],
    "big-endian": lambda: np.zeros((3, 4), ">f4"),
    "unaligned": lambda: unaligned((3, 4)),
    "a packed field": lambda: np.zeros((3, 4), [("tag", "u1"), ("value", "f4")])["value"],
    "a subclass": lambda: np.zeros((3, 4), np.float32).view(np.recarray),
}


@pytest.mark.parametrize("make", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_is_read_and_written(make, each_backend):
    y, x = make(), make()
    x[...] = np.arange(12).reshape(3, 4)
    assert copy_2d[1, (3, 4)].replay(y, x)[0].tolist() == x.tolist()
    copy_2d[1, (3, 4)](y, x)
    assert y.tolist() == x.tolist()


def test_a_view_leaves_the_elements_between_its_own(each_backend):
    memory = np.full(8, -1, np.float32)
    scale[1, 4](memory[::2], np.ones(4, np.float32))
    assert memory.tolist() == [2, -1] * 4


def test_a_broadcast_input_and_an_empty_one(each_backend):
    y = np.zeros(4, np.float32)
    scale[1, 4](y, np.zeros(0, np.float32))
    assert not y.any()
    scale[1, 4](y, np.broadcast_to(np.float32(3), 4))
    assert y.tolist() == [6] * 4


@pytest.mark.parametrize("dtype", ["f4", ">f4"])
def test_the_same_array_twice_aliases(dtype, each_backend):
    @cuda.jit
    def chain(a, b):
        a[0] = 1
        b[1] = b[0] + 1

    x = np.zeros(2, dtype)
    chain[1, 1](x, x)
    assert x.tolist() == [1, 2]


def test_const_may_not_alias_what_is_written():
    x = np.zeros((3, 4), np.float32)
    with pytest.raises(kl.LaunchError, match="`x` is annotated Const"):
        copy_2d[1, (3, 4)](x, x[::-1])
    interleaved = np.zeros((3, 8), np.float32)
    assert copy_2d[1, (3, 4)].check(interleaved[:, ::2], interleaved[:, 1::2]).ok


class Colour(enum.IntEnum):
    BLUE = 3


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, np.bool),
        (Colour.BLUE, np.int64),
        (2**63 - 1, np.int64),
        (-(2**63), np.int64),
        (2**64 - 1, np.uint64),
        (0.1, np.float64),
        (1 + 2j, np.complex128),
        (np.uint8(200), np.uint8),
        (ml_dtypes.bfloat16(1.5), ml_dtypes.bfloat16),
        (np.array(5, np.int16), np.int16),
        (jnp.float32(2.5), np.float32),
    ],
    ids=str,
)
def test_a_scalar_arrives_whole(value, dtype, each_backend):
    y = np.zeros(1, dtype)
    put[1, 1](y, value)
    assert y[0] == np.array(value, dtype)


def test_a_0d_array_can_be_written(each_backend):
    kernel = kl.compile("def store(y):\n    y[()] = 4\n")
    y = np.zeros((), np.int32)
    kernel[1, 1](y)
    assert y == 4


def test_tuples_and_named_tuples(each_backend):
    kernel = kl.compile("def k(y, point, shape):\n    y[0] = point.x * shape[0] + shape[1]\n")
    y = np.zeros(1, np.float32)
    kernel[1, 1](y, namedtuple("Point", "x y")(0.5, 1), (4, 3))
    assert y[0] == 5


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack_and_buffers_are_written_in_place(each_backend):
    y, buffer = np.zeros(4, np.float32), array.array("f", [0] * 4)
    scale[1, 4](OnlyDlpack(y), jnp.ones(4))
    scale[1, 4](buffer, y)
    assert buffer.tolist() == [4] * 4


@pytest.mark.parametrize(
    "y", [jnp.zeros(4), np.broadcast_to(np.float32(0), 4), bytes(4)], ids=["jax", "numpy", "bytes"]
)
def test_what_cannot_be_written_points_to_as_jax(y):
    with pytest.raises(kl.LaunchError, match=r"writes `y`(.|\n)*as_jax"):
        scale[1, 4](y, np.ones(4, np.float32))


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ([1.0, 2.0], r"`x` is a list(.|\n)*np\.array\(x"),
        ({"a": 1}, "`x` is a dict"),
        ("text", "`x` is a str"),
        (None, "`x` is None"),
        (10**30, "100 bits"),
        (np.array(["a"], np.dtypes.StringDType()), "dtype StringDType"),
        (np.float32, "a class"),
        (np.array([None]), "dtype object"),
        (np.zeros(2, "M8[s]"), r"x\.view\(np\.int64\)"),
        (np.ma.zeros(2), "mask"),
        (("text", 1), "a tuple may hold only numbers"),
        (len, "device function"),
    ],
    ids=lambda item: item[:12] if isinstance(item, str) else "",
)
def test_what_is_no_argument_gets_a_remedy(x, words):
    y = np.ones(4, np.float32)
    with pytest.raises(kl.LaunchError, match=words):
        scale[1, 4](y, x)
    assert y.all()


def test_a_pointer_takes_any_contiguous_shape(scale_cpp, each_backend):
    y = np.zeros((2, 4), np.float32)
    args = (y, np.ones((4, 2), np.float32), 3, True + 7)
    assert scale_cpp.replay(*args)[0].shape == (2, 4)
    scale_cpp(*args)
    assert (y == 3).all()


@pytest.mark.parametrize(
    ("position", "value", "words"),
    [
        (1, np.ones(8), "float"),
        (1, np.ones(16, np.float32)[::2], "ascontiguousarray"),
        (1, np.ones((2, 4), np.float32, order="F"), r"Fortran(.|\n)*x\.T"),
        (1, 1.0, "`x`"),
        (2, 1e300, "does not fit"),
        (2, 1j, "complex"),
        (3, 8.0, r"int\(n\)"),
        (3, 2**31, "does not fit"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_cpp_parameters_convert_nothing_silently(scale_cpp, position, value, words):
    args = [np.zeros(8, np.float32), np.ones(8, np.float32), 2.0, 8]
    args[position] = value
    with pytest.raises(kl.LaunchError, match=words):
        scale_cpp(*args)


def test_structs_null_pointers_and_vectors(each_backend):
    kernel = kl.compile("""
        struct Line { float slope; int offset; };
        struct Row { int width; float* data; };
        __global__ void k(Row out, const float4* x, const float* bias, Line line) {
            out.data[out.width - 1] = line.slope * x[1].y + line.offset + (bias ? bias[0] : 100);
        }""")
    y = np.zeros(2, np.float32)
    args = ((2, y), np.arange(8, dtype=np.float32), None, (2.0, 3))
    assert kernel[1, 1].replay(*args)[1].tolist() == [0, 113]
    kernel[1, 1](*args)
    assert y.tolist() == [0, 113]


def test_device_variables_last_from_launch_to_launch(each_backend):
    kernel = kl.compile("""
        __constant__ float weights[3] = {1, 2, 3};
        __device__ int calls;
        __global__ void k(float* y) { y[calls] = weights[calls]; calls += 1; }""")
    y = np.zeros(3, np.float32)
    kernel[1, 1](y)
    kernel.symbols["weights"] = [10, 20]
    kernel[1, 1].check(y)
    kernel[1, 1](y)
    assert (y.tolist(), kernel.symbols["calls"]) == ([1, 20, 0], 2)
    for name, value, words in (
        ("calls", 0.5, "does not fit"),
        ("weights", [1] * 4, "3 elements"),
        ("w", 1, "calls"),
    ):
        with pytest.raises(kl.LaunchError, match=words):
            kernel.symbols[name] = value


def test_copies_keep_strides_and_aliasing():
    memory = np.arange(6)
    whole, backwards, number = copies([memory, memory[::-2], 7])
    whole[5] = -1
    assert (backwards.tolist(), number, memory[5]) == ([-1, 3, 1], 7, 5)


def test_pytorch_tensors_on_the_host(each_backend):
    torch = pytest.importorskip("torch")
    for dtype in (torch.float32, torch.bfloat16):
        y = torch.zeros(4, dtype=dtype)
        scale[1, 2](y[::2], torch.ones(2, dtype=dtype), torch.tensor(3))
        assert y.tolist() == [3, 0, 3, 0]
        with pytest.raises(kl.LaunchError, match="detach"):
            scale[1, 2](y, torch.ones(2, dtype=dtype, requires_grad=True))
    with pytest.raises(kl.LaunchError, match="resolve_neg"):
        scale[1, 2](y, torch.tensor([1j, 2j]).conj().imag)
