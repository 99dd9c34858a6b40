import numpy as np
import pytest

from kraise_lab.errors import LaunchError
from kraise_lab.hardware.gpus import GPUS, KB, check_launch, find_gpu, gpu_of
from kraise_lab.ir import ArrayParam, Geometry, Space, Type
from tests.backends.cuda.llvm.programs import Kernel

ONE = (1, 1, 1)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        *((name, name) for name in ("T4", "V100", "A100", "L4", "RTX 3090", "RTX 4090", "H100", "B200")),
        ("rtx4090", "RTX 4090"),
        ("3090", "RTX 3090"),
        ("Tesla T4", "T4"),
        ("NVIDIA A100-SXM4-80GB", "A100"),
        ("NVIDIA L40S", "L40S"),
        ("sm_86", "sm_86"),
        ("compute_120", "sm_120"),
        ("8.6", "sm_86"),
        (None, "H100"),
    ],
)
def test_finds_a_gpu_however_it_is_spelled(spelling, name):
    assert find_gpu(spelling).name == name


@pytest.mark.parametrize("name", ["H10", "L40", "", "sm_20", 7])
def test_an_unknown_gpu_lists_the_known_ones(name):
    with pytest.raises(LaunchError, match="Choose from V100, T4"):
        find_gpu(name)


def test_a_future_gpu_gets_the_latest_limits():
    assert gpu_of("next", (99, 0), 10).shared_per_block == GPUS["RTX 5090"].shared_per_block


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        (Geometry(ONE, (1025, 1, 1)), "limit is 1024 threads per block"),
        (Geometry(ONE, (64, 32, 1)), "64 x 32 = 2048 threads"),
        (Geometry((256, 1, 1), (4096, 1, 1)), "the grid comes first"),
        (Geometry(ONE, (1, 1, 65)), "blockDim.z is 64"),
        (Geometry((1, 65536, 1), ONE), "gridDim.y is 65535"),
        (Geometry((2**31, 1, 1), ONE), "gridDim.x is 2147483647"),
        (Geometry((0, 1, 1), ONE), "grid's size along x is 0"),
        (Geometry(ONE, ONE, (1, -1, 1)), "ndrange's size along y is -1"),
        (Geometry(ONE, ONE, shared_bytes=-1), "must not be negative"),
        (Geometry(ONE, ONE, shared_bytes=227 * KB + 1), r"shared memory .* 232448 bytes \(227 KB\)"),
    ],
)
def test_refusals_name_the_limit(geometry, message):
    with pytest.raises(LaunchError, match=message):
        check_launch(None, geometry)


def declaring(space, size, touched=True, symbol=True):
    b = Kernel()
    buffer = b.buffer("big", space, np.dtype("u1"), (size,))
    if touched:
        b.expect("first", b.load(b.address(buffer), Type.U8)[0], 0)
    if symbol and space is Space.CONSTANT:
        b.params.append(ArrayParam(buffer.name, buffer, symbol=True))
    return b.trial().program


@pytest.mark.parametrize(("space", "limit"), [(Space.SHARED, 48), (Space.CONSTANT, 64), (Space.LOCAL, 512)])
def test_declared_memory_may_reach_its_limit_and_no_more(space, limit):
    geometry = Geometry((2**31 - 1, 65535, 65535), (4, 4, 64))
    check_launch(declaring(space, limit * KB), geometry)
    check_launch(declaring(space, limit * KB + 1, touched=False), geometry)
    with pytest.raises(LaunchError, match=rf"{space.value} memory.*\({limit} KB\)\n--> <test>:1"):
        check_launch(declaring(space, limit * KB + 1), geometry)


def test_a_captured_table_may_be_larger_than_constant_memory():
    program = declaring(Space.CONSTANT, 100 * KB, symbol=False)
    assert check_launch(program, Geometry(ONE, ONE), GPUS["T4"]) is None


def test_dynamic_shared_memory_passes_48_kb_where_the_gpu_has_it():
    program, geometry = declaring(Space.SHARED, KB), Geometry(ONE, ONE, shared_bytes=64 * KB)
    check_launch(program, geometry, GPUS["A100"])
    with pytest.raises(LaunchError, match=r"1024 static, 65536 dynamic.*on T4 is 65536"):
        check_launch(program, geometry, GPUS["T4"])


def test_too_many_registers_suggests_a_block_that_fits():
    with pytest.raises(LaunchError, match=r"65536 registers per block\n.*at most 896 threads"):
        check_launch(None, Geometry(ONE, (1024, 1, 1)), registers=65)
