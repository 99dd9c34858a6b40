"""Uniformity is sound: what it calls uniform has one value in each block when the kernel really runs."""

from collections import defaultdict

import pytest

from kraise_lab.analysis.uniformity import Uniformity
from kraise_lab.ir import ops
from tests.differential import kernels
from tests.oracle import interpreter
from tests.oracle.agreement import bind


@pytest.mark.parametrize("seed", range(100, 115))
def test_a_uniform_condition_goes_one_way_for_all_who_come_together(seed, monkeypatch):
    bound = bind(kernels.generate(seed))
    uniformity, ways = Uniformity(bound.program), defaultdict(set)
    conditions = {op.condition for op in bound.program.body.walk() if isinstance(op, ops.If | ops.Loop)}
    get = interpreter.Thread.get

    def watch(thread, value):
        if value in conditions:
            ways[value, thread.block, tuple(thread.trips)].add(bool(get(thread, value)))
        return get(thread, value)

    monkeypatch.setattr(interpreter.Thread, "get", watch)
    interpreter.judge(bound.program, bound.geometry, bound.values)
    assert ways
    assert all(uniformity.varies(value) for (value, _, _), seen in ways.items() if len(seen) > 1)
