"""CuPy's, PyTorch's and JAX's arrays, used where they lie."""

import gc

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda

pytestmark = pytest.mark.gpu

# Slow enough that work which did not wait for it would see the old contents.
SLOW_DOUBLE = """
def double(y, x, trips):
    i, noise = cuda.grid(1), 1
    for _ in range(trips):
        noise = (noise * 48271 + 1) % 2147483647
    if i < x.shape[0] and noise >= 0:
        y[i] = x[i] + x[i]
"""
TRIPS = 1_000_000


@pytest.fixture(scope="module")
def launch():
    return kl.compile(SLOW_DOUBLE).launch(1, 32, backend="cuda", check=False)


@pytest.mark.parametrize("ours", [None, "own"])
def test_cupy_work_on_its_own_stream_comes_before_and_after_a_launch(launch, ours):
    cupy = pytest.importorskip("cupy")
    launch = launch.replace(stream=ours and cuda.stream())
    for _ in range(2):  # The first trip compiles, which hides any race.
        with cupy.cuda.Stream(non_blocking=True) as theirs:
            x, y, z = cupy.ones(8), cupy.zeros(8), cupy.zeros(16)
            launch.replace(stream=theirs)(y, x, TRIPS)
            launch(z[::2], y, TRIPS // 10)
            assert z.sum().item() == 32


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
def test_pytorch_work_on_its_own_stream_comes_before_and_after_a_launch(launch, dtype):
    torch = pytest.importorskip("torch")
    for _ in range(2):
        with torch.cuda.stream(theirs := torch.cuda.Stream()):
            x = torch.ones(8, dtype=getattr(torch, dtype), device="cuda")
            y, z = torch.zeros_like(x), x.new_zeros(8, 2)
            launch.replace(stream=theirs)(y, x, TRIPS)
            launch(z[:, 1], y, TRIPS // 10)
            assert z.sum(0).tolist() == [0, 32]


def test_a_tensor_that_records_gradients_is_refused(launch):
    torch = pytest.importorskip("torch")
    x = torch.ones(8, device="cuda", requires_grad=True)
    with pytest.raises(kl.LaunchError, match="detach"):
        launch(x, x, 0)


def test_jax_arrays_are_read_but_never_written(launch):
    import jax.numpy as jnp

    y = cuda.device_array(8, np.float32)
    launch(y, jnp.arange(8.0) + 1, 0)
    assert y.copy_to_host().tolist() == list(range(2, 18, 2))
    with pytest.raises(kl.LaunchError, match="as_jax"):
        launch(jnp.zeros(8), y, 0)


def test_dlpack_alone_is_enough(launch):
    cupy = pytest.importorskip("cupy")
    y = cupy.zeros(16)

    class Exported:
        __dlpack__, __dlpack_device__ = staticmethod(y[::2].__dlpack__), staticmethod(y.__dlpack_device__)

    launch(Exported(), np.ones(8), 0)
    assert y.tolist() == [2, 0] * 8


def test_other_libraries_see_our_arrays_without_a_copy():
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    ours = cuda.to_device(np.zeros(4, "f4"))
    cupy.asarray(ours)[0] = 1
    torch.as_tensor(ours[1:], device="cuda")[0] = 2
    assert ours.copy_to_host().tolist() == [1, 2, 0, 0]


def test_the_checker_reads_device_arrays():
    cupy = pytest.importorskip("cupy")
    kernel = kl.compile("def scatter(y, where):\n    y[where[cuda.grid(1)]] = 1\n")
    with pytest.raises(kl.KernelError, match="out-of-bounds"):
        kernel[1, 2](cupy.zeros(4), cupy.array([0, 4]))


def test_an_array_of_more_than_2_to_the_32_elements():
    cupy = pytest.importorskip("cupy")
    y = cupy.zeros((5, 2**30 + 1), "u1")
    kernel = kl.compile("def mark(y):\n    c, r = cuda.grid(2)\n    y[r, c] = r + 1\n")
    kernel.launch(ndrange=y.shape[::-1], backend="cuda", check=False)(y)
    assert y[:, -1].tolist() == y[:, 0].tolist() == [1, 2, 3, 4, 5]


def test_the_arrays_and_streams_of_numba_and_cuda_core_serve(launch, monkeypatch):
    monkeypatch.setattr(np, "row_stack", np.vstack, raising=False)  # numba-cuda 0.30 needs it.
    pytest.importorskip("numba_cuda")
    from cuda.core import Device
    from numba import cuda as numba

    theirs = numba.stream()
    y = numba.to_device(np.ones(8), stream=theirs)
    Device().set_current()
    for stream in theirs, (other := Device().create_stream()), None:
        launch.replace(stream=stream)(y, y, TRIPS // 10)
    theirs.synchronize()
    other.sync()
    assert y.copy_to_host().tolist() == [8] * 8


def test_a_kernel_may_be_dropped_while_it_runs():
    y = cuda.to_device(np.ones(8))
    kl.compile(SLOW_DOUBLE).launch(1, 32, backend="cuda", check=False)(y, y, 5 * TRIPS)
    gc.collect()
    assert y.copy_to_host().tolist() == [2] * 8


def test_a_raised_launch_follows_and_precedes_cupys_work(launch):
    cupy = pytest.importorskip("cupy")
    raised = kl.compile("def k(z, y):\n    z[cuda.grid(1)] += y[cuda.grid(1)]\n").launch(1, 8, backend="xla")
    for _ in range(3):
        with cupy.cuda.Stream(non_blocking=True) as theirs:
            x, y, z = cupy.ones(8), cupy.zeros(8), cupy.ones(8)
            launch.replace(stream=theirs)(y, x, TRIPS)
            raised(z, y)
            assert z.sum().item() == 24
