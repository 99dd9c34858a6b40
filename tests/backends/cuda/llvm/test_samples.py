"""Device code for the sample kernels, as a user asks for it."""

import subprocess
import sys

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.backends.cuda import llvm
from kraise_lab.gpu import nvrtc
from kraise_lab.versions import of_llvm
from tests.backends.cuda.llvm.assembling import assemble_ptx, libdevice
from tests.backends.cuda.llvm.samples import lowered_case
from tests.backends.cuda.llvm.waves import run_on_model
from tests.samples import CORRECT_CASES

SOURCES = {
    "python": """
def scale(y, x):
    i = cuda.grid(1)
    v = x[i]
    y[i] = math.sqrt(v)
""",
    "cuda": """
__global__ void scale(float* y, const float* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[i];
    y[i] = sqrtf(v);
}
""",
}
ARGS = np.zeros(100, "f4"), np.ones(100, "f4")

WITHOUT_NVIDIA = f"""
import sys
sys.modules["cuda"] = sys.modules["nvidia"] = None
import numpy as np, kraise_lab as kl
launch, x = kl.compile({SOURCES["python"].replace("sqrt", "sin")!r})[1, 32], np.ones(32, "f4")
for stage in "llvm", "ptx", "gcn":
    print(launch.code(stage, x, x))
print(launch.config(x, x))
assert "llvmlite.binding" not in sys.modules
"""


@pytest.mark.parametrize("name", CORRECT_CASES)
def test_the_ptx_of_every_correct_case_assembles(name):
    sample = lowered_case(name)
    libdevice()
    ptx = llvm.listing(sample.program, "ptx", ndrange=sample.geometry.ndrange is not None)
    assert assemble_ptx("sm_90", ptx).startswith(b"\x7fELF")


@pytest.mark.parametrize("name", CORRECT_CASES)
def test_the_amd_module_of_every_correct_case_gives_what_is_expected(name):
    sample = lowered_case(name)
    run_on_model(sample.program, sample.geometry, sample.args)
    sample.assert_right()


@pytest.mark.parametrize("language", SOURCES)
@pytest.mark.parametrize(
    ("stage", "load", "root"),
    [("llvm", "load float", "llvm.sqrt"), ("ptx", "ld.global", "sqrt.rn"), ("gcn", "global_load", "v_sqrt")],
)
def test_each_instruction_points_at_its_source_line(language, stage, load, root, monkeypatch):
    monkeypatch.setattr(nvrtc, "available", lambda: False)
    root = "s_swappc" if stage == "gcn" and not of_llvm.has_exact_amd_maths() else root
    lines = kl.compile(SOURCES[language]).launch(ndrange=100).listing(stage, *ARGS).lines
    found = [next(line for text, line in lines if word in text) for word in (load, root)]
    assert found == [4, 5]


@pytest.mark.nvrtc
def test_ptx_comes_from_nvrtc_when_it_is_there():
    assert "NVIDIA NVVM Compiler" in kl.compile(SOURCES["python"])[1, 100].code("ptx", *ARGS, arch="L4")


def test_every_stage_works_with_no_nvidia_software():
    done = subprocess.run([sys.executable, "-c", WITHOUT_NVIDIA], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    for expected in "define ptx_kernel void @scale", ".entry scale", "__nv_sinf", "s_endpgm", "(an estimate)":
        assert expected in done.stdout
