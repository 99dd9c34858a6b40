"""What the emitted C++ looks like."""

import re
from textwrap import dedent

import numpy as np
import pytest

import kraise_lab as kl
from tests.samples import BASIC_WORKLOADS, workload

FLOATS = np.zeros(64, "f4")


def text_of(source, *args, grid=2, block=32):
    lines = kl.compile(dedent(source))[grid, block].code("cuda", *args).splitlines()
    return "\n".join(line for line in lines if not line.startswith("#line"))


def test_a_tree_sum_reads_as_if_written_by_hand():
    assert text_of(workload("self_dot").PYTHON, FLOATS[:1], FLOATS.copy(), 64, block=256) == dedent("""\
        namespace kernels {
        __global__ void __launch_bounds__(256) self_dot(float* out, const float* __restrict__ x, int n) {
            const uint3 blockDim = {256, 1, 1};  // known when compiling
            __shared__ float part[256];
            int t = threadIdx.x;
            int i = blockIdx.x * blockDim.x + t;
            part[t] = i < n ? x[i] * x[i] : 0.0f;
            __syncthreads();
            for (int s = blockDim.x / 2; s > 0; s /= 2) {
                if (t < s) {
                    part[t] += part[t + s];
                }
                __syncthreads();
            }
            if (t == 0) {
                atomicAdd(&out[0], part[0]);
            }
        }
        }  // namespace""")


def test_line_marks_and_the_listing_agree_with_the_source():
    source = "def k(y):\n\n    y[0] = 1\n    # a remark\n    y[1] = 2\n    y[2] = 3\n"
    number, found = 0, {}
    for text, listed in kl.compile(source)[1, 1].listing("cuda", FLOATS).lines:
        if mark := re.match(r"#line (\d+)", text):
            number = int(mark[1])
            continue
        found[text.strip()] = number, listed
        number += 1
    assert [found[f"y[{n}] = {n + 1}.0f;"] for n in range(3)] == [(3, 3), (5, 5), (6, 6)]


@pytest.mark.parametrize("name", sorted(set(BASIC_WORKLOADS) - {"collatz", "block_scan"}))
def test_index_arithmetic_has_32_bits(name):
    sample = workload(name)
    shape, args = sample.problem(sample.SIZES["test"])
    assert not re.search(r"long long|\dLL|wrap", text_of(sample.PYTHON, *args, **shape))


def test_a_large_array_is_indexed_in_64_bits():
    source = "def k(y):\n    y[cuda.blockIdx.x, cuda.threadIdx.x] = 0\n"
    assert "long long" not in text_of(source, ((1 << 10, 1 << 10), "f4"))
    assert "long long y_stride0" in text_of(source, ((1 << 16, 1 << 16), "f4"))


def test_only_an_index_that_may_be_negative_is_wrapped():
    source = """
        def k(y, x):
            i = cuda.grid(1)
            y[i] = x[i - 1]
            if i > 0:
                y[i] = x[i - 1]
    """
    assert re.findall(r"= (x\[.*\]);", text_of(source, FLOATS, FLOATS.copy())) == [
        "x[wrap_index(i - 1, x_shape0)]",
        "x[i - 1]",
    ]


def test_an_input_is_restricted_only_if_no_output_overlaps_it():
    source = "def k(y, x):\n    y[0] = x[0]\n"
    assert "__restrict__" in text_of(source, FLOATS[:32], FLOATS[32:])
    assert "__restrict__" not in text_of(source, FLOATS[:32], FLOATS[31:])


def test_elif_is_else_if():
    source = """
        def k(y):
            if y[0] > 1:
                y[1] = 1
            elif y[0] > 0:
                y[2] = 2
            else:
                y[3] = 3
    """
    assert "    } else if (y[0] > 0.0f) {\n        y[2] = 2.0f;\n    } else {" in text_of(source, FLOATS)


def test_two_hundred_early_returns():
    source = "def k(y):\n" + "".join(
        f"    if y[0] == {n}:\n        return\n    y[1] += 1\n" for n in range(200)
    )
    assert text_of(source, FLOATS).count("return;") == 200


def test_cpp_is_listed_as_written_without_its_host_code():
    source = "#include <stdio.h>\n\n__global__ void k(float* y) {\n    *y = FLT_MAX;\n}\nint main() {}\n"
    lines = kl.compile(source)[1, 1].listing("cuda", FLOATS).lines
    assert [line for line in lines if line[0].strip()] == [(source.split("\n")[n - 1], n) for n in (3, 4, 5)]
