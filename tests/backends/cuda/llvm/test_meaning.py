"""What the emitted IR computes, without a GPU."""

import struct

import pytest

from kraise_lab.ir import Type
from tests.backends.cuda.llvm import programs
from tests.backends.cuda.llvm.waves import run_on_model

# A CPU needs a compiler's support library for 16-bit floats, so those are left to the GPU's tests.
HOST_TYPES = [type for type in programs.TYPES if type not in (Type.F16, Type.BF16)]


def run(trial, arch="gfx942"):
    messages = run_on_model(trial.program, trial.geometry, trial.args, arch)
    trial.assert_right()
    return messages


@pytest.mark.parametrize("type", HOST_TYPES, ids=str)
def test_every_intrinsic_matches_its_definition(type):
    run(programs.intrinsics(type, HOST_TYPES))


@pytest.mark.parametrize("type", HOST_TYPES[1:], ids=str)
def test_every_atomic_in_every_space(type):
    run(programs.atomics(type))


@pytest.mark.parametrize(
    ("arch", "moved", "reduced"), [("gfx942", Type.F64, Type.I32), ("gfx1201", Type.I8, Type.U32)]
)
def test_a_warp_has_32_lanes_whatever_the_wave_size(arch, moved, reduced):
    run(programs.warps([moved], [reduced]), arch)


def test_addresses_refs_and_control_flow():
    run(programs.memory())


def test_printf_gets_each_argument_in_the_type_that_its_conversion_reads():
    first, *rest = run(programs.printing())
    (one_and_a_half,) = struct.unpack("q", struct.pack("d", 1.5))
    format = 'é "100%%" %d %x %u %lld %5.2f %s %c\n\0'.encode()
    assert first == [format, 2**32 - 5, 0xFF, 2**32 - 1, -(2**53) - 1, one_and_a_half, b"True\0", 65]
    assert [len(message) - 1 for message in rest] == [32, 8]
