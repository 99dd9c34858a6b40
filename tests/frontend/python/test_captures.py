"""A kernel is compiled again exactly when something that it captured has changed."""

import types

import numpy as np
import pytest

from kraise_lab.errors import CompileError, Source
from kraise_lab.frontend import python
from tests.frontend.python.harness import execute, lower, run

TEXT = "def k(out):\n    out[0] = N + TABLE[1] + STEPS[0][0] + config.scale + SIZES['a'] + helper()\n"


@pytest.fixture
def notebook():
    return {
        "N": 1,
        "TABLE": np.array([0, 10]),
        "STEPS": ([100],),
        "config": types.SimpleNamespace(scale=1000),
        "SIZES": {"a": 10_000},
        "helper": execute("K = 0\ndef helper(by=0):\n    return K + by\n")["helper"],
    }


def _define(notebook):
    return python.define(python.execute(Source("<cell>", TEXT), notebook)["k"])


@pytest.mark.parametrize(
    "change",
    [
        "N = 3",
        "N = 3.0",
        "TABLE[1] += 2",
        "TABLE = TABLE + 2",
        "STEPS[0][0] += 2",
        "config.scale += 2",
        "SIZES['a'] += 2",
        "helper.__globals__['K'] = 2",
        "helper.__defaults__ = (2,)",
        "helper = other",
    ],
)
def test_a_change_is_picked_up(notebook, change):
    definition = _define(notebook)
    assert run(definition, np.zeros(1)) == 11_111
    exec(change, {"other": execute("def other():\n    return 2\n")["other"]}, notebook)
    assert definition.is_stale()
    assert run(definition, np.zeros(1)) == 11_113
    assert not definition.is_stale()


def test_an_equal_value_is_no_change(notebook):
    definition = _define(notebook)
    program = lower(definition, np.zeros(1))
    notebook.update(TABLE=notebook["TABLE"].copy(), STEPS=([100],), unrelated=5)
    assert lower(definition, np.zeros(1)) is program


def test_a_name_may_be_defined_after_a_failure(notebook):
    definition = _define(notebook)
    del notebook["N"]
    with pytest.raises(CompileError, match="`N` is not defined"):
        lower(definition, np.zeros(1))
    notebook["N"] = 1
    assert run(definition, np.zeros(1)) == 11_111
