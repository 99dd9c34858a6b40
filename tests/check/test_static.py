import textwrap

import pytest

import kraise_lab as kl
from tests.samples import BASIC_WORKLOADS, CASES, case, workload

FIRST_LINE = 5


def check(body):
    head = "@cuda.jit\ndef k(y, x):\n    tile = cuda.shared.array(64, float32)\n    t = cuda.threadIdx.x\n"
    return kl.compile(head + textwrap.indent(textwrap.dedent(body).strip(), "    ")).check()


@pytest.mark.parametrize(
    "body",
    [
        "if t < 16:\n    cuda.syncthreads()",
        "if x[t] > 0:\n    cuda.syncthreads()",
        "if cuda.grid(1) // 32 < 3:\n    cuda.syncthreads()",
        "for k in range(t, 100, 64):\n    cuda.syncthreads()",
        "if t >= x.size:\n    return\ncuda.syncthreads()",
        "n = 2\nif t == 0:\n    n = 3\nfor k in range(n):\n    cuda.syncthreads()",
        "for k in range(9):\n    if x[t] > k:\n        break\n    cuda.syncthreads()",
        "n = 0\nwhile x[t + n] > 0:\n    n += 1\nif n > 1:\n    cuda.syncthreads()",
        "if cuda.atomic.add(y, 0, 1) == 0:\n    cuda.syncthreads()",
        "mine = cuda.local.array(2, float32)\nmine[0] = t\nif mine[0] > 3:\n    cuda.syncthreads()",
        "if cuda.any_sync(0xFFFFFFFF, t == 0):\n    cuda.syncthreads()",
        "if cuda.blockIdx.x == 0:\n    cuda.cg.this_grid().sync()",
    ],
)
def test_a_barrier_under_a_condition_that_differs_between_threads(body):
    report = check(body)
    (finding,) = report.warnings
    assert (finding.kind, finding.lines) == ("possible-divergence", (FIRST_LINE + body.count("\n"),))
    assert report.ok


@pytest.mark.parametrize(
    "body",
    [
        "if t < 16:\n    tile[t] = 0\ncuda.syncthreads()",
        "if cuda.blockIdx.x > 0:\n    cuda.syncthreads()",
        "if x[cuda.blockIdx.x] > 0:\n    cuda.syncthreads()",
        "if cuda.grid(1) - t < x.size:\n    cuda.syncthreads()",
        "if cuda.grid(1) // cuda.blockDim.x < 3:\n    cuda.syncthreads()",
        "for k in range(t, 128 + t, 64):\n    cuda.syncthreads()",
        "while cuda.syncthreads_or(x[t] > 0):\n    x[t] -= 1\n    cuda.syncthreads()",
        "tile[t] = x[t]\ncuda.syncthreads()\nif tile[0] > 0:\n    cuda.syncthreads()",
        "for k in range(4):\n    for j in range(t):\n        y[t] += j\n    cuda.syncthreads()",
        "for k in range(4):\n    cuda.syncthreads()\n    if t > k:\n        continue\n    y[t] = k",
        "if t < 16:\n    cuda.syncwarp(0xFFFF)",
    ],
)
def test_a_barrier_that_all_threads_reach_alike(body):
    assert not check(body).findings


def test_the_finding_shows_the_condition_and_where_it_comes_from():
    report = check("if t % 2:\n    cuda.syncthreads()\nelse:\n    cuda.syncthreads()")
    (finding,) = report.findings
    assert finding.message == "both sides of a condition that depends on threadIdx.x have a barrier"
    assert finding.lines == (6, 8)
    assert [label.span.line for label in finding.labels if not label.primary] == [5, 4]


def test_a_barrier_in_a_cuda_helper_names_the_call_too():
    source = """__device__ void wait() { __syncthreads(); }
    __global__ void k(float* y) {
        if (threadIdx.y == 0)
            wait();
    }"""
    (finding,) = kl.compile(source).check().findings
    assert finding.lines == (1, 4)
    assert "threadIdx.y" in finding.message


@pytest.mark.parametrize("name", [name for name in CASES if "barrier-divergence" in case(name).ERRORS])
def test_divergent_cases_are_seen_without_a_launch_and_their_repairs_are_not(name):
    def warnings(sample):
        return kl.compile(sample.SOURCE, sample.KERNEL, lang=sample.LANG).check().warnings

    marked = {n for n, line in enumerate(case(name).SOURCE.split("\n"), 1) if "<- barrier-divergence" in line}
    assert marked & {line for finding in warnings(case(name)) for line in finding.lines}
    assert f"{name}_fixed" not in CASES or not warnings(case(f"{name}_fixed"))


@pytest.mark.parametrize("name", [name for name in BASIC_WORKLOADS if "syncthreads" in workload(name).CUDA])
def test_no_workload_is_warned_of(name):
    sample = workload(name)
    assert not kl.compile(sample.CUDA).check().findings
    assert not kl.compile(sample.PYTHON).check().findings
