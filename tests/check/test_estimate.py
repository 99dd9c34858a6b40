import math

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check.estimating import figure
from kraise_lab.hardware import functions, gpus, speeds
from tests.bench import calibration, gpu_times, ladders, unseen

SCALE = kl.compile("def scale(y, x):\n    i = cuda.grid(1)\n    if i < y.size:\n        y[i] = x[i] + x[i]")


def estimate_of(body, blocks=1 << 14, threads=256, gpu="H100"):
    kernel = kl.compile(f"""__global__ void k(float* y, const float* x, int n) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        {body}
    }}""")
    return kernel[blocks, threads].estimate(*np.zeros((2, 1 << 27), np.float32), 2000, gpu=gpu)


@pytest.mark.parametrize("ladder", ladders.LADDERS)
def test_a_ladder_is_in_the_order_of_an_h100(ladder):
    recorded, times = gpu_times.recorded(), []
    for name in ladders.LADDERS[ladder]:
        launches, args = gpu_times.launches(name)
        times.append((launches["cuda"].estimate(*args).seconds, recorded[name]["cuda"]))
        assert 1 / 1.5 < times[-1][0] / times[-1][1] < 1.5
    for column in zip(*times, strict=True):
        assert list(column) == sorted(column, reverse=True)


@pytest.mark.parametrize("name", ["mandelbrot", "nbody", "ray_march"])
def test_a_workload_is_within_a_factor_of_two(name):
    launches, args = gpu_times.launches(name)
    for language, launch in launches.items():
        assert 0.5 < launch.estimate(*args).seconds / gpu_times.recorded()[name][language] < 2


@pytest.mark.parametrize("name", ["one thread", "largest, one block", "python, column sums"])
def test_the_reads_of_a_loop_overlap_as_on_an_h100(name):
    launches, args = gpu_times.launches(name)
    ((language, launch),) = launches.items()
    assert 0.5 < launch.estimate(*args).seconds / gpu_times.recorded()[name][language] < 2


def test_restricted_reads_do_not_wait_for_writes():
    plain, restricted = (unseen.CASES[name] for name in ("running sums", "running sums, restricted"))
    slow, fast = (unseen.launch_of(case).estimate(*unseen.arguments(case)) for case in (plain, restricted))
    assert slow.seconds > 3 * fast.seconds


def test_each_recorded_time_has_its_own_name():
    assert sorted(gpu_times.NAMES) == sorted(gpu_times.recorded())


def test_the_constants_are_those_of_the_microbenchmarks():
    derived = calibration.constants()
    assert {name: getattr(speeds, name) for name in derived} == pytest.approx(derived, rel=0.04)
    assert {name: getattr(functions, name) for name in calibration.TABLES} == {
        name: {key: functions.Price(*row) for key, row in table.items()}
        for name, table in calibration.tables().items()
    }


REPEAT = "float v = x[i]; double d = v; for (int k = 0; k < n; k++) {{ {} }} y[i] = v + d;"


@pytest.mark.parametrize(
    ("body", "options", "limiter"),
    [
        ("((float4*)y)[i] = ((float4*)x)[i];", {}, "memory bandwidth"),
        ("y[i] = x[i];", {"blocks": 1}, "launch overhead"),
        ("y[i] = x[i];", {"blocks": 1 << 20, "threads": 32}, "block scheduling"),
        (REPEAT.format("v = v * v + 1;"), {"blocks": 1}, "latency"),
        (
            REPEAT.format("v = v * v + 1; v = v * v + 2; v = v * v + 3;"),
            {"gpu": "A100"},
            "float32 arithmetic",
        ),
        (REPEAT.format("d = d * d + 1;"), {"gpu": "RTX 4090"}, "float64 arithmetic"),
        (REPEAT.format("v = __sinf(v);"), {}, "special functions"),
        (REPEAT.format("v = sinf(v);"), {}, "instructions"),
        ("__shared__ float s[1024];" + REPEAT.format("v += s[(i * 32 + k) % 1024];"), {}, "shared memory"),
        (REPEAT.format("v += x[(i * 32 + k) % 1024];"), {}, "L1 cache"),
        ("y[i * 32 % (1 << 20)] = 1;", {}, "L2 cache"),
        ("atomicAdd(y, 1);", {}, "atomics"),
    ],
)
def test_the_limiter(body, options, limiter):
    estimate = estimate_of(body, **options)
    assert estimate.limiter == limiter
    assert max(estimate.limits.values()) <= estimate.seconds <= sum(estimate.limits.values()) * 1.001


def test_bytes_and_operations_of_arrays_too_large_to_copy():
    y, x = np.zeros((2, 1 << 30), np.float32)
    estimate = SCALE[1 << 22, 256].estimate(y, x)
    assert isinstance(estimate, kl.Estimate) and estimate.gpu == "H100"
    assert (estimate.dram_bytes, estimate.flops, estimate.intensity) == (1 << 33, 1 << 30, 1 / 8)
    assert SCALE[1 << 21, 256].estimate(y[::2], x[::-2]).dram_bytes == pytest.approx(1 << 33)
    assert y[0] == 0


def test_every_card_has_an_estimate_that_follows_its_bandwidth():
    assert speeds.SPEEDS.keys() == gpus.GPUS.keys()
    times = {
        gpu: estimate_of("((float4*)y)[i] = ((float4*)x)[i];", gpu=gpu).seconds for gpu in ("T4", "a100")
    }
    assert times["T4"] / times["a100"] == pytest.approx(2039 / 320, rel=0.2)


@pytest.mark.parametrize(("gpu", "message"), [("sm_86", "such as A10 or RTX 3090"), ("H10", "did you mean")])
def test_a_gpu_of_unknown_speed_is_refused(gpu, message):
    with pytest.raises(kl.LaunchError, match=message):
        SCALE[1, 32].estimate(np.zeros(32), np.zeros(32), gpu=gpu)


def test_an_endless_kernel_has_only_a_lower_bound():
    endless, other = estimate_of("while (n) y[i] = 1;", 1), estimate_of("y[i] = 1;", 1)
    assert "or more" in endless.summary and "never ends" in str(endless) and math.isfinite(endless.seconds)
    assert "cannot say" in endless.beside(other).summary


def test_it_says_when_a_few_blocks_may_set_the_time():
    loop = "for (int k = 0; k < {}; k++) y[i] += 1;"
    assert "missed the longest" in str(estimate_of(loop.format("n / (1 + blockIdx.x * 7 % 499)"), 2000))
    assert not estimate_of(loop.format("blockIdx.x / 16"), 2000).cautions()


def test_two_go_side_by_side():
    slow, fast = estimate_of("y[i] = x[i * 32];"), estimate_of("y[i] = x[i];")
    both = slow.beside(fast)
    assert str(both).split("\n")[0].split() == ["k", "(1)", "k", "(2)"]
    assert both.summary.startswith("k (2) is estimated to be") and both.summary in both._repr_html_()
    assert "too close" in fast.beside(fast).summary
    assert fast.beside(estimate_of("y[i] = x[i];", gpu="T4")).names == ["k on H100", "k on T4"]
    with pytest.raises(TypeError, match="not a float"):
        slow.beside(fast.seconds)


@pytest.mark.parametrize(
    ("number", "unit", "text"),
    [
        (0, "B", "0 B"),
        (996, "B", "1 kB"),
        (3.14e-6, "s", "3.1 µs"),
        (4567, "s", "4,600 s"),
        (12e9, "", "12 G"),
    ],
)
def test_figures_have_two_digits(number, unit, text):
    assert figure(number, unit) == text
