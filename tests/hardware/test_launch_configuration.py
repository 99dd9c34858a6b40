"""Occupancy and launch limits, as a user meets them."""

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.gpu import nvrtc
from kraise_lab.hardware.gpus import GPUS, KB
from kraise_lab.hardware.registers import estimate_registers
from tests.samples import BASIC_WORKLOADS, workload

REVERSE = {
    "python": """
def reverse(y, x):
    tile = cuda.shared.array(0, float32)
    t, n = cuda.threadIdx.x, cuda.blockDim.x
    tile[t * 64] = x[t]
    cuda.syncthreads()
    y[t] = tile[(n - 1 - t) * 64]
""",
    "cuda": """
__global__ void reverse(float* y, const float* x) {
    extern __shared__ float tile[];
    int t = threadIdx.x, n = blockDim.x;
    tile[t * 64] = x[t];
    __syncthreads();
    y[t] = tile[(n - 1 - t) * 64];
}
""",
}
BACKENDS = ["cpu", "xla", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(scope="module", params=REVERSE)
def reverse(request):
    return kl.compile(REVERSE[request.param])


@pytest.fixture
def args():
    return np.zeros(256, "f4"), np.arange(256, dtype="f4")


def test_the_same_launch_fills_each_gpu_differently(reverse, args):
    launch = reverse[1, 256, 0, 64 * KB]
    blocks = {"T4": 1, "V100": 1, "A100": 2, "L4": 1, "RTX 3090": 1, "RTX 4090": 1, "H100": 3, "B200": 3}
    for name, count in blocks.items():
        config = launch.config(*args, gpu=name)
        assert (config.blocks_per_sm, config.limiter, config.shared_bytes) == (
            count,
            "shared memory",
            64 * KB,
        )
        assert config.occupancy == count * 256 / GPUS[name].threads_per_sm


def test_it_answers_while_jax_is_tracing(reverse, args):
    launch, seen = reverse.launch(ndrange=256, shared_bytes=KB), []
    jax.eval_shape(lambda y, x: seen.append(launch.config(y, x, gpu="A100")), *args)
    assert seen == [launch.config(*args, gpu="A100")]


def test_registers_are_an_estimate_only_without_nvrtc(reverse, args, monkeypatch):
    assert reverse[1, 256].config(*args, gpu="H100").registers_estimated != nvrtc.available()
    monkeypatch.setattr(nvrtc, "available", lambda: False)
    assert "(an estimate)" in str(reverse[1, 256].config(*args, gpu="H100"))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(
    ("settings", "limit"),
    [({"block": 1025}, "1024 threads"), ({"block": 256, "shared_bytes": 228 * KB}, "shared memory.*limit")],
)
def test_an_illegal_launch_is_refused_on_every_back_end(reverse, args, backend, check, settings, limit):
    with pytest.raises(kl.LaunchError, match=limit):
        reverse.launch(grid=1, backend=backend, check=check, **settings)(*args)
    assert not args[0].any()


def test_a_named_gpu_refuses_what_only_a_larger_one_takes(reverse, args):
    with pytest.raises(kl.LaunchError, match="limit on T4"):
        reverse[1, 256, 0, 65 * KB].config(*args, gpu="T4")


@pytest.mark.parametrize("backend", BACKENDS)
def test_more_than_48_kb_of_dynamic_shared_memory(reverse, args, backend):
    reverse.launch(grid=1, block=256, shared_bytes=64 * KB, backend=backend)(*args)
    np.testing.assert_array_equal(args[0], args[1][::-1])


@pytest.mark.nvrtc
@pytest.mark.parametrize("name", BASIC_WORKLOADS)
def test_the_estimate_is_within_a_factor_of_two_of_nvrtc(name):
    module = workload(name)
    settings, args = module.problem(module.SIZES["test"])
    launch = kl.compile(module.CUDA, module.KERNEL).launch(**settings)
    measured = launch.config(*args, gpu="H100")
    assert not measured.registers_estimated
    assert 0.5 <= estimate_registers(launch.bind(*args).program) / measured.registers <= 2
