"""Records change nothing else in a program. tests/check/test_watch.py has what they say."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import ir
from kraise_lab.transforms.records import drop_records
from tests.samples import CASES, WORKLOADS, case, workload


def signature(kernel, args):
    return [
        ir.ArrayType(arg.dtype, arg.ndim)
        if isinstance(arg, np.ndarray)
        else ir.ScalarType(np.array(arg).dtype)
        for arg in args
    ]


def samples():
    for name in CASES:
        yield pytest.param(case(name).SOURCE, case(name).KERNEL, case(name).args, id=name)
    for name in WORKLOADS:
        for language in ("PYTHON", "CUDA"):
            sample = workload(name)
            arguments = lambda sample=sample: sample.problem(sample.SIZES["test"])[1]  # noqa: E731
            yield pytest.param(getattr(sample, language), sample.KERNEL, arguments, id=f"{name}-{language}")


def effects(program):
    """The pure operations between them may come in another order."""
    return [
        (type(op), op.span, len(op.results)) for op in program.body.walk() if not isinstance(op, ir.ops.PURE)
    ]


@pytest.mark.parametrize(("source", "name", "arguments"), list(samples()))
def test_without_its_records_a_program_is_the_plain_one(source, name, arguments):
    kernel = kl.compile(source, name)
    types = signature(kernel, arguments())
    plain, recorded = kernel.definition.lower(types), kernel.definition.lower(types, records=True)
    before = str(ir.listing(recorded))
    dropped = drop_records(recorded)
    assert effects(dropped) == effects(plain) != effects(recorded)
    assert len([*dropped.body.walk()]) <= len([*plain.body.walk()])
    assert str(ir.listing(recorded)) == before
