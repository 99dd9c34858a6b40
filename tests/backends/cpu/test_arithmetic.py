"""Each operation as machine code, against the simulator's definition."""

import pytest

from kraise_lab.ir import Type
from tests.backends.cpu import arithmetic
from tests.backends.cpu.running import run
from tests.backends.cuda.llvm import programs
from tests.ir.test_elementary import BOUNDS, both_types

both_halves = pytest.mark.parametrize("half", [Type.F16, Type.BF16], ids=str)


@both_types
def test_every_elementary_function_is_within_its_bound(type):
    arithmetic.assert_functions_are_accurate(list(BOUNDS), type)


@both_halves
def test_conversions_of_halves_are_the_simulators(half):
    arithmetic.assert_halves_convert_exactly(half)


@both_halves
def test_arithmetic_on_halves_is_the_simulators(half):
    arithmetic.assert_halves_compute_exactly(half)


@pytest.mark.parametrize("type", [Type.I8, Type.U32, Type.I64], ids=str)
def test_every_intrinsic_on_integers(type):
    run(trial := programs.intrinsics(type))
    trial.assert_right()


@pytest.mark.parametrize("type", [Type.I32, Type.U64, Type.F16, Type.F32], ids=str)
def test_every_atomic(type):
    run(trial := programs.atomics(type))
    trial.assert_right()


@pytest.mark.parametrize("name", ["warps", "memory", "ragged_grid"])
def test_every_other_operation(name):
    run(trial := programs.OPERATIONS[name]())
    trial.assert_right()
