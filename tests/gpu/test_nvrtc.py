"""NVRTC needs no GPU. CI runs this file under CUDA 12 and again under CUDA 13."""

from pathlib import Path

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cache
from kraise_lab.backends import Job
from kraise_lab.backends.cuda import compiling
from kraise_lab.errors import Source
from kraise_lab.gpu import nvrtc
from kraise_lab.ir import Type
from tests.backends.cuda.llvm import programs
from tests.samples import BASIC_WORKLOADS, CORRECT_CASES, case, workload

pytestmark = pytest.mark.nvrtc

ELF = b"\x7fELF"
TRIALS = {
    **programs.OPERATIONS,
    **{f"{type} intrinsics": lambda type=type: programs.intrinsics(type) for type in (Type.I64, Type.F32)},
    **{
        f"{type} atomics": lambda type=type: programs.atomics(type)
        for type in (Type.I64, Type.BF16, Type.F16)
    },
}


@pytest.mark.parametrize("name", TRIALS)
def test_every_operation_compiles_for_the_oldest_gpus(name):
    trial, oldest = TRIALS[name](), min(number for number in nvrtc.architectures() if number >= 70)
    binary = compiling.precompile(Job(trial.program, trial.geometry), trial.args, f"sm_{oldest}")
    assert binary.image.startswith(ELF)


@pytest.mark.parametrize("language", ["PYTHON", "CUDA"])
@pytest.mark.parametrize("name", BASIC_WORKLOADS)
def test_every_workload_compiles(name, language):
    sample = workload(name)
    shape, args = sample.problem(sample.SIZES["test"])
    launch = kl.compile(getattr(sample, language), sample.KERNEL).launch(**shape)
    assert not launch.config(*args, gpu="H100").registers_estimated


@pytest.mark.parametrize("name", [name for name in CORRECT_CASES if case(name).LANG == "cuda"])
def test_every_correct_cuda_case_compiles(name):
    sample = case(name)
    launch = kl.compile(sample.SOURCE, sample.KERNEL, lang="cuda").launch(**sample.LAUNCH)
    assert "NVIDIA NVVM Compiler" in launch.code("ptx", *sample.args())


def test_the_assembler_reports_what_a_kernel_uses():
    text = """__device__ int count;
        template <int N> __global__ void k(float* y, int i) {
            __shared__ float tile[N];
            volatile float own[N];
            own[i] = tile[i] = y[i];
            __syncthreads();
            y[count] = tile[0] + own[0];
        }"""
    binary = nvrtc.compile(nvrtc.Request(text, "k<100>", ("count",)))
    assert (binary.shared_bytes, binary.local_bytes, binary.symbols) == (400, 400, ("count",))
    assert 4 <= binary.registers <= 32


def test_a_second_compile_comes_from_the_disk_unless_something_changed():
    request = nvrtc.Request("__global__ void cached(float* y) { *y = 1 / *y; }", "cached")
    first, hits = nvrtc.compile(request), cache.counts.hits
    assert nvrtc.compile(request) == first
    assert nvrtc.compile(request, "sm_80") != first
    assert nvrtc.compile(nvrtc.Request(request.text, "cached", flags=("--use_fast_math",))) != first
    assert cache.counts.hits == hits + 1


def test_an_error_in_the_users_text_is_shown_at_its_line():
    source = Source("cell", "__global__ void k() {\n    nothing();\n}", "cuda")
    with pytest.raises(kl.CompileError, match=r"(?s)nothing.*2 \|     nothing") as caught:
        nvrtc.compile(nvrtc.Request(f'#line 1 "cell"\n{source.text}', "k", source=source))
    assert caught.value.line == 2


def test_a_gpu_that_is_newer_gets_ptx_and_one_that_is_older_gets_a_remedy():
    newest = nvrtc.architecture_for((99, 0))
    assert nvrtc.compile(nvrtc.Request("__global__ void k() {}", "k"), newest).image.startswith(b"//")
    with pytest.raises(kl.BackendError, match="no longer compiles"):
        nvrtc.architecture_for((3, 0))


@pytest.mark.parametrize(
    "source",
    [
        "def k(y):\n    i = cuda.grid(1)\n    y[i] = math.sqrt(y[i])\n",
        "__global__ void k(float* y) {\n    int i = threadIdx.x;\n    y[i] = sqrtf(y[i]);\n}",
    ],
)
def test_ptx_knows_its_source_lines_and_holds_no_local_path(source):
    listing = kl.compile(source)[1, 32].listing("ptx", np.zeros(32, "f4"))
    assert [number for text, number in listing.lines if "sqrt.rn" in text] == [3]
    assert str(Path.cwd()) not in str(listing)
