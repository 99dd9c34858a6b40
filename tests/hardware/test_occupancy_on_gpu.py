"""The table of GPUs and the calculator, against the driver of a real one."""

import random

import pytest

from kraise_lab.errors import LaunchError
from kraise_lab.hardware import gpus
from kraise_lab.hardware.gpus import KB
from kraise_lab.hardware.occupancy import Resources, best_block_size, launch_config
from kraise_lab.ir import Geometry
from tests.gpu.device import Driver

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def driver():
    return Driver()


@pytest.fixture(scope="module")
def gpu(driver):
    return gpus.gpu_of("this GPU", driver.capability, driver.limit("MULTIPROCESSOR_COUNT"))


def hungry_kernel(live, shared_bytes):
    """PTX that holds so many values at once. Volatile accesses keep the assembler from reordering them."""
    rows = [f"ld.volatile.global.u32 %r{n}, [%address + {4 * n}];" for n in range(live)]
    if shared_bytes:
        rows += [f".shared .b8 tile[{shared_bytes}];", "st.volatile.shared.u8 [tile], %r0;", "bar.sync 0;"]
    rows += [f"st.volatile.global.u32 [%address + {4 * n}], %r{n};" for n in range(live)]
    return f""".version 7.0
        .target sm_70
        .address_size 64
        .visible .entry hungry(.param .u64 pointer) {{
            .reg .u32 %r<{live}>;
            .reg .u64 %address;
            ld.param.u64 %address, [pointer];
            {" ".join(rows)}
            ret;
        }}""".encode()


def test_the_table_has_this_gpus_limits(driver, gpu):
    ours = {
        "MAX_THREADS_PER_MULTIPROCESSOR": gpu.threads_per_sm,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": gpu.blocks_per_sm,
        "MAX_REGISTERS_PER_MULTIPROCESSOR": gpu.registers_per_sm,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": gpu.shared_per_sm,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": gpu.shared_per_block,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": gpu.reserved_shared,
        "MAX_SHARED_MEMORY_PER_BLOCK": gpus.MAX_STATIC_SHARED,
        "MAX_THREADS_PER_BLOCK": gpus.MAX_THREADS_PER_BLOCK,
        "TOTAL_CONSTANT_MEMORY": gpus.MAX_CONSTANT,
        **{f"MAX_BLOCK_DIM_{axis}": size for axis, size in zip("XYZ", gpus.MAX_BLOCK, strict=True)},
        **{f"MAX_GRID_DIM_{axis}": size for axis, size in zip("XYZ", gpus.MAX_GRID, strict=True)},
    }
    assert ours == {name: driver.limit(name) for name in ours}


@pytest.mark.parametrize("static", [0, 100, 9 * KB + 1, 48 * KB])
@pytest.mark.parametrize("live", [1, 27, 35, 50, 62, 90, 125, 165, 245])
def test_the_calculator_agrees_with_the_driver(driver, gpu, live, static):
    choose = random.Random(live + static)
    with driver.loaded(hungry_kernel(live, static), "hungry") as kernel:
        resources = Resources(driver.fact(kernel, "NUM_REGS"), driver.fact(kernel, "SHARED_SIZE_BYTES"))
        assert resources.registers > live
        assert resources.static_shared >= static
        room = gpu.shared_per_block - resources.static_shared
        for threads in range(1, 1025):
            # Sizes at which one more byte costs a block are where rounding shows.
            edge = gpu.shared_per_sm // choose.randint(1, 32) - gpu.reserved_shared - resources.static_shared
            dynamic = choose.choice([0, min(max(edge + choose.randint(-128, 8), 0), room)])
            geometry = Geometry((1, 1, 1), (threads, 1, 1), shared_bytes=dynamic)
            if blocks := driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(kernel, threads, dynamic):
                assert launch_config(geometry, resources, gpu).blocks_per_sm == blocks, geometry
            else:
                with pytest.raises(LaunchError, match="limit"):
                    launch_config(geometry, resources, gpu)
            _, best = driver.cuOccupancyMaxPotentialBlockSize(kernel, None, dynamic, threads)
            assert best_block_size(resources, gpu, dynamic, limit=threads) == best, geometry
