"""Sources as people save, paste and organise them."""

import numpy as np
import pytest

import kraise_lab as kl
from tests.frontend.cpp.support import compile_error, floats, kernel, run

HEADER = "// Température\n#pragma once\n__device__ float at(float* x, int i) {\n    return x[i];\n}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_header_in_any_encoding_keeps_its_lines(tmp_path, encoding, newline):
    folder = tmp_path / "données"
    folder.mkdir()
    (folder / "at.cuh").write_bytes(HEADER.replace("\n", newline).encode(encoding))
    source = kernel("x[0] = at(x, 9);", '#include "at.cuh"\n#include "at.cuh"\n')
    (folder / "K.CU").write_bytes(source.replace("\n", newline).encode(encoding))
    launch = kl.load(folder / "K.CU")[1, 1]
    (load,) = (op for op in launch.bind(floats()).program.body.walk() if type(op).__name__ == "Load")
    assert [(span.line, span.text) for span in load.span.chain()] == [(4, "x[i]"), (4, "at(x, 9)")]
    assert [finding.kind for finding in launch.check(floats()).errors] == ["out-of-bounds"]


def test_include_dirs_are_searched_in_order(tmp_path):
    for name, value in (("first", 1), ("second", 2)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "value.h").write_text(f"#define VALUE {value}\n")
    source = kernel("x[0] = VALUE;", "#include <value.h>\n")
    assert run(source, floats(), include_dirs=[tmp_path / "second", tmp_path / "first"])[0][0] == 2


def test_an_edited_header_is_read_again(tmp_path):
    for value in (1, 22):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}\n")
        assert (
            run(kernel("x[0] = VALUE;", '#include "value.h"\n'), floats(), include_dirs=[tmp_path])[0][0]
            == value
        )


def test_a_template_is_instantiated_from_the_headers_as_they_were(tmp_path):
    (tmp_path / "value.h").write_text("#define VALUE 1\n")
    source = kernel("x[0] = VALUE;", '#include "value.h"\ntemplate <class T> ', "T* x")
    compiled = kl.compile(source, include_dirs=[tmp_path])
    (tmp_path / "value.h").unlink()
    assert compiled[1, 1].replay(floats())[0][0] == 1


def test_columns_count_characters():
    error = compile_error(kernel("\tfloat größe = 1;\u00a0x[0] = größe + oops;"))
    assert (error.line, error.span.text) == (2, "oops")


@pytest.mark.parametrize(
    ("value", "expected"),
    [(3, 3), (np.int64(-2), -2), (0.5, 0.5), (True, 1), (None, 1), ("(1 + 2)", 3), (-np.inf, -np.inf)],
)
def test_defines(value, expected):
    assert run(kernel("x[0] = T;"), floats(), defines={"T": value})[0][0] == expected


@pytest.mark.parametrize("defines", [{"A": "1\n#include <x>"}, {"A": [1]}])
def test_bad_defines(defines):
    assert "macro" in compile_error(kernel(""), defines=defines).message


def test_ndebug_turns_assertions_off():
    source = kernel("assert(x[0] > 0);", "#include <cassert>\n")
    (finding,) = kl.compile(source)[1, 1].check(floats()).errors
    assert (finding.kind, finding.lines) == ("assertion", (3,)) and "x[0] > 0" in finding.message
    assert kl.compile("#define NDEBUG\n" + source)[1, 1].check(floats()).ok


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "half h = __float2half(2); x[0] = h + h;"),
        ("", "x[0] = 4 * __bfloat162float(CUDART_ONE_BF16);"),
        ("", "x[0] = 4 * cg::this_thread_block().size();"),
        ("namespace cg = cooperative_groups;\n", "x[0] = 4 * cg::this_grid().size();"),
        ("", "x[0] = std::min<uint32_t>(4, INT_MAX);"),
        (
            "#define Size 4\n#define T float\n#define a 1\n#include <cooperative_groups.h>\n#include <cuda_fp16.h>\n",
            "x[0] = T(Size);",
        ),
        ("typedef unsigned long long uint64_t;\n", "x[0] = uint64_t(4);"),
        ("typedef unsigned short half;\n", "x[0] = half(4.5f);"),
        ("__device__ float max(float a, float b) { return 4; }\n", "x[0] = max(1.f, 2.f);"),
        (
            "template <class T> __device__ T min(T a, T b) { return a; }\nusing namespace std;\n",
            "x[0] = min(5, 4);",
        ),
    ],
)
def test_forgotten_headers_are_supplied_and_clashes_avoided(before, body):
    assert run(kernel(body, before), floats())[0][0] == 4


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ('extern "C" { ' + kernel("x[0] = 4;") + "}", None),
        ("namespace { static " + kernel("x[0] = 4;") + "}", None),
        ("namespace a::b { " + kernel("x[0] = 4;") + "}", "b::k"),
        ("namespace a { " + kernel("x[0] = 1;") + "}" + kernel("x[0] = 4;"), "k"),
        ("template <int N = 4> " + kernel("x[0] = N;"), None),
        ("template <int N, class T> " + kernel("x[0] = N;", params="T* x"), "k<(1 << 2)>"),
        (
            "template <int N> " + kernel("") + "template <> " + kernel("x[0] = 4;").replace("k(", "k<2>("),
            "k<2>",
        ),
        (kernel("", params="int* x") + kernel("x[0] = 4;"), "k"),
        (kernel("", params="float* x, int") + kernel("x[0] = 4;"), "k(float*)"),
        ("#define MAKE(name) __global__ void name(float* x) { *x = 4; }\nMAKE(one) MAKE(two)", "two"),
    ],
)
def test_ways_to_declare_and_name_a_kernel(source, name):
    assert run(source, floats(), name=name)[0][0] == 4


def test_launch_bounds_limit_the_block():
    source = "namespace n { constexpr int W = 32;\ntemplate <int K> __global__ void __launch_bounds__((W * K), 2) k(float* x) {} }"
    compiled = kl.compile(source, "k<2>")
    assert compiled[1, 64].check(floats()).ok
    with pytest.raises(kl.LaunchError, match="64"):
        compiled[1, 65].check(floats())


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "x[0]\u200b = 4;"),
        ("", "#pragma unroll\nint n = 2;\n#pragma unroll 0\nfor (int i = 0; i < n; ++i) x[0] += n;"),
        (
            "using namespace cooperative_groups;\n",
            "thread_block b = this_thread_block(); x[0] = 4 * b.size();",
        ),
        ("", "__shared__ half s; volatile half* v = &s; *v = half(4); half h = *v; x[0] = h;"),
        ("", "__half_raw bits{0x4400}; x[0] = half(bits);"),
    ],
    ids=["zero-width space", "stray pragmas", "lost include", "volatile half", "raw half"],
)
def test_what_nvcc_or_a_reader_would_let_pass(before, body):
    assert run(kernel(body, before), floats())[0][0] == 4
