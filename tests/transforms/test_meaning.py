"""Each transform gives valid IR that computes the same, and leaves its input as it was."""

import numpy as np
import pytest

from kraise_lab import ir, simulate
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.transforms import lower
from kraise_lab.transforms.interleave import interleave
from kraise_lab.transforms.short_loops import with_short_loops
from tests.check.marked import bind, zeros
from tests.differential import kernels
from tests.oracle import agreement


def assert_same_meaning(transform, program, geometry, values):
    before = str(ir.listing(program))
    changed = transform(program)
    ir.verify(changed)
    assert str(ir.listing(program)) == before
    wanted, got = (simulate.run(p, geometry, values) for p in (program, changed))
    assert (got.stopped, got.printed) == (wanted.stopped, wanted.printed)
    for a, b in zip(got.values, wanted.values, strict=True):
        np.testing.assert_array_equal(a, b)
    return changed


def keeping_nothing(program):
    return lower(program, lambda name, type: False)


@pytest.mark.parametrize("transform", [keeping_nothing, interleave])
@pytest.mark.parametrize("seed", range(200, 212))
def test_on_generated_kernels(transform, seed):
    bound = agreement.bind(kernels.generate(seed))
    assert_same_meaning(transform, bound.program, bound.geometry, bound.values)


def test_interleaved_blocks_wait_for_each_other_at_a_grid_sync():
    source = """
    def k(y, x):
        b = cuda.blockIdx.x
        for _ in range(b):
            cuda.syncthreads()
        x[b] = b + 1
        cuda.cg.this_grid().sync()
        y[b] = x[2 - b]
    """
    changed = assert_same_meaning(interleave, *bind(source, (3, 1), zeros(3), zeros(3)))
    assert "= gridsync %" in str(ir.listing(changed))


def test_a_short_loop_hands_over_to_the_long_one():
    source = """
    def k(y, x):
        v = x[cuda.grid(1)] + 0
        while v > 1:
            v = 3 * v + 1 if v % 2 else v // 2
            y[cuda.grid(1)] = max(y[cuda.grid(1)], v)
    """
    launch = bind(source, (1, 3), zeros(3, dtype=np.int64), np.array([1, 27, 159487], np.int32))
    changed = assert_same_meaning(lambda program: with_short_loops(program, Ranges(program, {})), *launch)
    assert sum(isinstance(op, ir.ops.Loop) for op in changed.body.walk()) == 2
