"""What each kind of parameter takes from Python."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import kraise_lab as kl
from tests.frontend.cpp.support import floats, kernel, run

PARTICLE = "struct Particle { char kind; double mass; float position[3]; };\n"
FIELDS = [("kind", "i1"), ("mass", "f8"), ("position", "f4", 3)]


def refusal(source, *args):
    with pytest.raises(kl.LaunchError) as caught:
        kl.compile(source)[1, 1].check(*args)
    return str(caught.value)


@pytest.mark.parametrize(
    ("params", "argument", "words"),
    [
        ("float* x", np.zeros(4), "x.astype(np.float32)"),
        ("unsigned* x", np.zeros(4, np.int32), "x.astype(np.uint32)"),
        ("const float4* x", np.zeros(4), "x.astype(np.float32)"),
        ("nv_bfloat16* x", floats(), "x.astype(ml_dtypes.bfloat16)"),
        ("float* x", floats()[::2], "np.ascontiguousarray(x)"),
        ("float* x", 1.5, "np.array([x], np.float32)"),
        ("int x", floats(), "x[0]"),
        ("int x", None, "not a pointer"),
        ("int x", 1.5, "int(x)"),
    ],
)
def test_a_misfit_names_the_parameter_and_the_conversion(params, argument, words):
    message = refusal(kernel("", params=params), argument)
    assert "`x`" in message and words in message


def test_the_suggested_dtype_for_a_struct_is_accepted():
    source = kernel("x[1].mass = x[0].position[2];", PARTICLE, "Particle* x")
    x = np.zeros(2, FIELDS)
    x["position"][0, 2] = 7
    conversion = refusal(source, x).split("help: pass ")[1].split(", which has")[0]
    assert run(source, eval(conversion, {"np": np, "x": x}))[0]["mass"].tolist() == [0, 7]


@pytest.mark.parametrize(
    "pairs",
    [
        floats(1, 2, 3, 4).reshape(2, 2),
        np.array([1 + 2j, 3 + 4j], np.complex64),
        np.array([(1, 2), (3, 4)], "f4, f4"),
    ],
)
def test_a_vector_pointer_takes_any_array_of_its_layout(pairs):
    assert run(kernel("x[0] = p[1].y;", params="float* x, const float2* p"), floats(), pairs)[0][0] == 4


def test_void_and_char_pointers():
    source = kernel("x[0] = ((short*)any)[1] + text[1];", params="float* x, void* any, const char* text")
    assert run(source, floats(), np.array([0, 1000], np.int16), np.frombuffer(b"ab", np.uint8))[0][0] == 1098


def test_scalars_by_value():
    source = kernel(
        "x[0] = p.mass * p.position[int(h)] + p.kind; x[1] = v.y + flag + (mode == b); x[2] = wide;",
        PARTICLE + "enum Mode { a, b };\n",
        "float* x, Particle p, half h, int2 v, bool flag, Mode mode, nv_bfloat16 wide",
    )
    result = run(source, floats(), (1, 2.0, (3, 4, 5)), 2.0, (6, 7), True, 1, bfloat16(1.5))
    assert result[0].tolist() == [11, 9, 1.5, 0]


def test_a_struct_with_pointers_needs_each_member():
    source = kernel("v.data[v.at] = 1;", "struct View { int at; float* data; };\n", "View v")
    assert "(at, data)" in refusal(source, (floats(),))
    assert "`v.data`" in refusal(source, (1, np.zeros(4)))


def test_a_pointer_to_pointers_is_refused():
    with pytest.raises(kl.CompileError, match="points at other pointers"):
        kl.compile(kernel("x[0][0] = 1;", params="float** x"))[1, 1].check(np.zeros(1, np.uint64))


def test_none_is_a_null_pointer():
    source = kernel("x[0] = bias ? *bias : -1;", params="float* x, const float* bias")
    assert [run(source, floats(), bias)[0][0] for bias in (None, floats(5))] == [-1, 5]


def test_template_types_follow_the_arrays():
    source = "template <class T, class N> " + kernel("x[0] = sizeof(T) * n / by;", params="T by, T* x, N n")
    compiled = kl.compile(source)[1, 1]
    assert [compiled.replay(3, np.zeros(1, dtype), 2)[1][0] for dtype in ("i2", "f8")] == [1, 16 / 3]


def test_arguments_whose_addresses_are_compared_may_not_alias():
    source, x = kernel("x[0] = x == y;", params="float* x, float* y"), floats(5)
    assert run(source, x, floats())[0][0] == 0
    assert "compares their addresses" in refusal(source, x, x)


def test_device_variables_are_set_and_read_from_python():
    before = "namespace n { __constant__ float w[2][2] = {{1, 2}, {3}}; }\n__device__ int calls = 10;\n__device__ int2 unused;\n"
    compiled = kl.compile(kernel("x[0] = n::w[1][0] + n::w[1][1]; ++calls;", before))
    assert list(compiled.symbols) == ["n::w", "calls", "unused"]
    x = floats()
    compiled[1, 1](x)
    assert x[0] == 3
    compiled.symbols["w"] = [[0, 0], [4, 5]]
    compiled[1, 1](x)
    assert (x[0], compiled.symbols["calls"]) == (9, 12)


def test_printf(capsys, each_backend):
    body = r"""
    const char* word = x[0] > 1 ? "big" : "small";
    printf("%5.2f|%-4d|%u|%llx|%c|%6s|%s|%*d|100%%|é\n", x[0], -3, -1, 1ull << 40, 'a' + 1, "lit", word, 3, 7);
    """
    kl.compile(kernel(body)).launch(1, 1)(floats(1.5))
    assert capsys.readouterr().out == " 1.50|-3  |4294967295|10000000000|b|   lit|big|  7|100%|é\n"


def test_a_deduced_type_brings_its_header():
    compiled = kl.compile("template <class T> " + kernel("x[0] = x[0] * x[0];", params="T* x"))[1, 1]
    assert [compiled.replay(np.full(1, 3, dtype))[0][0] for dtype in (np.float16, bfloat16)] == [9, 9]


def test_a_functor_with_no_members_is_an_empty_tuple():
    before = (
        "struct Twice { __device__ float operator()(float y) const { return 2 * y; } };\ntemplate <class F> "
    )
    assert run(kernel("x[0] = f(x[0]);", before, "float* x, F f"), floats(4), (), name="k<Twice>")[0][0] == 8


def test_a_struct_that_the_host_manages_is_passed_as_its_members():
    before = "struct Grid { float* cells; int n; Grid() { cudaMalloc(&cells, 4); } ~Grid() { cudaFree(cells); } };\n"
    assert run(kernel("g.cells[0] = g.n;", before, "Grid g"), (floats(), 7))[0][0] == 7
