"""What the source's variables hold after each statement."""

import textwrap

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import ir, simulate
from kraise_lab.simulate.values import at
from kraise_lab.transforms.records import drop_records
from tests.samples import CASES, WORKLOADS, case, workload


class Follower(simulate.Observer):
    """One thread's statements: the line, and each variable in scope that has a value."""

    def __init__(self, program, lane):
        self.program, self.lane, self.held, self.steps = program, lane, {}, []

    def record(self, op, threads, held, defined):
        for position in (threads.lanes == self.lane).nonzero()[0]:
            parts = self.held.setdefault(op.variable, {})
            parts.pop(op.path, None) if op.path else parts.clear()
            if isinstance(held, tuple):
                buffer, byte = (int(at(part, position)) for part in held)
                parts[op.path] = "null" if buffer < 0 else f"{self.program.buffers[buffer].name}+{byte}"
            elif held is not None and at(defined, position):
                parts[op.path] = at(held, position).item()

    def statement(self, op, threads):
        if self.lane in threads.lanes:
            names = op.scope.visible() if op.scope else ()
            shown = {n.text + path: v for n in names for path, v in self.held.get(n, {}).items()}
            self.steps.append((op.span.line, shown))


def signature(kernel, args):
    return [
        ir.ArrayType(arg.dtype, arg.ndim)
        if isinstance(arg, np.ndarray)
        else ir.ScalarType(np.array(arg).dtype)
        for arg in args
    ]


def steps(source, *args, without=("y",)):
    """Of thread 1 of 2. Line 1 is the kernel's first."""
    kernel = kl.compile(textwrap.dedent(source).lstrip("\n"))
    program = kernel.definition.lower(signature(kernel, args), records=True)
    follower = Follower(program, 1)
    simulate.run(program, ir.Geometry((1, 1, 1), (2, 1, 1)), args, observers=[follower])
    return [(line, {k: v for k, v in shown.items() if k not in without}) for line, shown in follower.steps]


def test_python_keeps_names_that_leave_no_value_behind():
    source = """
    def k(y):
        mine = cuda.threadIdx.x
        dead = mine * 7
        copy = mine
        four = 2 + 2
        del dead
    """
    assert steps(source, np.zeros(2)) == [
        (2, {"mine": 1}),
        (3, {"mine": 1, "dead": 7}),
        (4, {"mine": 1, "dead": 7, "copy": 1}),
        (5, {"mine": 1, "dead": 7, "copy": 1, "four": 4}),
        (6, {"mine": 1, "copy": 1, "four": 4}),
    ]


def test_python_follows_branches_loops_and_calls():
    source = """
    def k(y):
        for i in range(3):
            if i == cuda.threadIdx.x:
                last = 0.5
                break
            last = twice(i + 4)
        y[cuda.threadIdx.x] = 1

    @cuda.jit(device=True)
    def twice(n):
        result = 2 * n
        return result
    """
    assert steps(source, np.zeros(2)) == [
        (2, {"i": 0}),
        (3, {"i": 0}),
        (11, {"n": 4, "result": 8}),
        (12, {"n": 4, "result": 8}),
        (6, {"i": 0, "last": 8}),
        (2, {"i": 1, "last": 8}),
        (3, {"i": 1, "last": 8}),
        (4, {"i": 1, "last": 0.5}),
        (5, {"i": 1, "last": 0.5}),
        (7, {"i": 1, "last": 0.5}),
    ]


def test_python_records_the_parts_of_things():
    source = """
    def k(y):
        v = (cuda.threadIdx.x, 2 + 3j)
        v = y[-1]
        v = None if cuda.threadIdx.x else 4
    """
    assert [shown for _, shown in steps(source, np.zeros((3, 5)))] == [
        {"v[0]": 1, "v[1].real": 2, "v[1].imag": 3},
        {"v": "y+80"},
        {},
    ]


def test_cpp_keeps_scopes_and_shadowing():
    source = """
    __global__ void k(float* y) {
        int mine = threadIdx.x, dead = mine * 7, unset;
        for (int i = 0; i < 1; ++i) {
            float mine = 2 + 0.5f;
        }
        dead++;
    }"""
    outer = {"mine": 1, "dead": 7}
    assert steps(source, np.zeros(2, np.float32)) == [
        (2, outer),
        (3, {**outer, "i": 0}),
        (3, {**outer, "i": 0}),
        (4, {**outer, "i": 0, "mine": 2.5}),
        (3, {**outer, "i": 1}),
        (3, {**outer, "i": 1}),
        (6, {**outer, "dead": 8}),
    ]


def test_cpp_follows_members_pointers_and_references():
    source = """
    __device__ void bump(float& f) { f += 1; }
    __global__ void k(float* y) {
        float2 p = {1, 2};
        bump(p.y);
        float* own = y + threadIdx.x;
        int table[3];
        table[threadIdx.x] = 1;
    }"""
    moved = {"p.x": 1, "p.y": 3}
    assert steps(source, np.zeros(2, np.float32))[:5] == [
        (3, {"p.x": 1, "p.y": 2}),
        (1, {}),
        (4, moved),
        (5, {**moved, "own": "y+4"}),
        (6, {**moved, "own": "y+4", "table": "table+0"}),
    ]


def test_cpp_shows_shared_arrays_and_bit_fields():
    source = """
    __global__ void k(float* y) {
        __shared__ float tile[2];
        struct { int a : 3; unsigned b : 5; } q = {1, 9};
        q.a = -2;
    }"""
    assert steps(source, np.zeros(2, np.float32))[-1] == (4, {"tile": "tile+0", "q.a": -2, "q.b": 9})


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
