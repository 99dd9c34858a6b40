import math
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from kraise_lab.errors import LaunchError
from kraise_lab.hardware.gpus import ARCHITECTURES, GPUS, KB
from kraise_lab.hardware.occupancy import (
    Resources,
    best_block_size,
    launch_config,
    ndrange_geometry,
    resources_of,
)
from kraise_lab.ir import Geometry, Space, Type
from tests.backends.cuda.llvm.programs import Kernel

LIMITING_FACTORS = {"threads": 1, "registers": 2, "shared memory": 4, "blocks": 8}


def config(threads, registers, static=0, dynamic=0, gpu="H100", estimated=False):
    geometry = Geometry((1056, 1, 1), (threads, 1, 1), shared_bytes=dynamic)
    return launch_config(geometry, Resources(registers, static, estimated), gpu)


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    headers = pytest.importorskip("cuda.pathfinder").find_nvidia_header_directory("cudart")
    if not (headers and shutil.which("g++")):
        pytest.skip("needs g++ and cuda_occupancy.h")
    binary = tmp_path_factory.mktemp("occupancy") / "oracle"
    source = Path(__file__).with_name("occupancy_oracle.cpp")
    subprocess.run(["g++", f"-I{headers}", source, "-o", binary], check=True)
    return binary


@pytest.mark.parametrize("gpu", ARCHITECTURES.values(), ids=lambda gpu: gpu.arch)
def test_agrees_with_nvidias_calculator(gpu, oracle):
    choose = random.Random(0)
    sweep = []
    for threads in range(1, 1025):
        registers = choose.choice([threads % 255 + 1, choose.randint(1, 64)])
        static = choose.choice([0, choose.randint(0, 4 * KB), choose.randint(0, 48 * KB)])
        # Sizes at which one more byte costs a block are where rounding shows.
        edge = gpu.shared_per_sm // choose.randint(1, 32) - gpu.reserved_shared - static
        sweep.append((threads, registers, static, choose.choice([0, max(edge + choose.randint(-256, 8), 0)])))
    device = (
        *gpu.capability,
        gpu.threads_per_sm,
        gpu.shared_per_sm,
        gpu.shared_per_block,
        gpu.reserved_shared,
    )
    questions = "\n".join(" ".join(map(str, (*device, *point))) for point in sweep)
    answers = subprocess.run([oracle], input=questions, capture_output=True, text=True)
    if not answers.stdout and gpu.capability not in {named.capability for named in GPUS.values()}:
        pytest.skip(f"this cuda_occupancy.h does not know {gpu.arch}")
    for point, answer in zip(sweep, answers.stdout.splitlines(), strict=True):
        blocks, factors, best, best_within = map(int, answer.split())
        if not blocks:
            with pytest.raises(LaunchError, match="limit"):
                config(*point, gpu)
            continue
        ours = config(*point, gpu)
        tied = sum(
            LIMITING_FACTORS[name] for name, limit in ours.limits.items() if limit == ours.blocks_per_sm
        )
        assert (ours.blocks_per_sm, tied, ours.best_block_size) == (blocks, factors & 15, best), point
        assert best_block_size(Resources(*point[1:3]), gpu, point[3], limit=point[0]) == best_within, point


@pytest.mark.parametrize(
    ("launch", "blocks", "occupancy", "limiter"),
    [
        ((256, 32), 8, 1.0, "threads"),
        ((32, 32), 32, 0.5, "blocks"),
        ((256, 64), 4, 0.5, "registers"),
        ((256, 32, 0, 100 * KB), 2, 0.25, "shared memory"),
    ],
)
def test_names_the_limiter(launch, blocks, occupancy, limiter):
    found = config(*launch)
    assert (found.blocks_per_sm, found.occupancy, found.limiter) == (blocks, occupancy, limiter)
    assert dict(found.curve())[launch[0]] == occupancy
    assert found.waves == 8 / blocks
    assert f"limited by {limiter}" in str(found)


def test_the_curve_drops_to_zero_where_no_block_fits():
    curve = dict(config(128, 128).curve())
    assert list(curve) == list(range(32, 1025, 32))
    assert (curve[512], curve[544]) == (0.25, 0)


def test_an_estimate_is_labelled_and_never_refuses_a_launch():
    guessed = config(1024, 200, estimated=True)
    assert (guessed.blocks_per_sm, guessed.registers, guessed.registers_estimated) == (1, 64, True)
    assert "estimate" in str(guessed)
    assert "estimate" not in str(config(1024, 64))


def test_the_estimate_grows_with_what_is_live_at_once():
    def program(together):
        b = Kernel()
        total, pending = b.constant(0, Type.F32), []
        for _ in range(60):
            pending.append(b.each(np.zeros(1, "f4")))
            while len(pending) == together:
                for value in pending:
                    total = b.apply("add", total, value)
                pending = []
        tile = b.buffer("tile", Space.SHARED, np.dtype("f4"), (100,))
        b.store(b.address(tile), [total])
        return b.trial().program

    few, many = resources_of(program(1)), resources_of(program(60))
    assert few.registers < 24 < 60 < many.registers
    assert (few.static_shared, few.estimated) == (400, True)
    assert resources_of(program(1), registers=40) == Resources(40, 400)


@pytest.mark.parametrize(
    ("ndrange", "block"),
    [
        ((10**6, 1, 1), (256, 1, 1)),
        ((20, 1, 1), (32, 1, 1)),
        ((1000, 1000, 1), (32, 8, 1)),
        ((1000, 2, 1), (128, 2, 1)),
        ((3, 1000, 1), (4, 64, 1)),
        ((100, 100, 100), (32, 4, 2)),
        ((1, 1, 1000), (1, 1, 64)),
        ((100, 5_000_000, 1), (2, 128, 1)),
    ],
)
def test_an_ndrange_gets_a_block_that_suits_its_shape(ndrange, block):
    geometry = ndrange_geometry(ndrange, Resources(32, 0))
    assert geometry.block == block
    assert geometry.grid == tuple(math.ceil(n / size) for n, size in zip(ndrange, block, strict=True))


def test_an_ndrange_block_follows_the_kernels_needs():
    items = (10**6, 1, 1)
    assert ndrange_geometry(items, Resources(32, 40 * KB)).block == (512, 1, 1)
    assert ndrange_geometry(items, Resources(32, 0), limit=100).block == (64, 1, 1)
    assert ndrange_geometry(items, Resources(32, 0), block=(100, 1, 1)).grid == (10**4, 1, 1)
    with pytest.raises(LaunchError, match="at least 1"):
        ndrange_geometry(items, Resources(32, 0), block=(0, 1, 1))
