import random

import pytest

from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.errors import Source, Span
from kraise_lab.ir import Builder, ScalarParam, Type, Value, ops
from kraise_lab.ir.intrinsics import fold

SMALL = Interval(0, 2**30 - 1)


class Kernel(Builder):
    """Has two integer parameters. `keep` holds a value in the program, under a label."""

    def __init__(self, type=Type.I64):
        super().__init__("k", Span(Source("<test>", ""), 1))
        self.type, self.a, self.b = type, Value(type), Value(type)

    def __call__(self, name, *args):
        return self.apply(
            name, *(self.constant(arg, self.type) if isinstance(arg, int) else arg for arg in args)
        )

    def keep(self, value, label=""):
        self.emit(ops.Print(label, (value,), span=self.span))

    def repeat(self, first, condition, step, body):
        counter = self.variable(self.type)
        self.set(counter, first)
        loop = self.loop()
        with self.inside(loop.header):
            loop.condition = condition(self.get(counter))
        with self.inside(loop.body):
            body(self.get(counter))
            self.set(counter, step(self.get(counter)))
        return self.get(counter)

    def analyse(self, a, b):
        params = [ScalarParam("p", self.type.dtype, ((0, value),)) for value in (self.a, self.b)]
        self.program = self.finish(params)
        self.ranges = Ranges(self.program, {self.a: a, self.b: b})
        kept = (op for op in self.program.body.walk() if isinstance(op, ops.Print))
        return {op.format: self.ranges.at(op, op.args[0]) for op in kept}


def test_a_guard_bounds_a_difference():
    k = Kernel()
    branch = k.branch(k("ge", k.a, k.b))
    with k.inside(branch.then):
        k.keep(k("sub", k.a, k.b), "then")
    with k.inside(branch.otherwise):
        k.keep(k("sub", k.a, k.b), "otherwise")
    assert k.analyse(SMALL, SMALL) == {"then": SMALL, "otherwise": (-SMALL.high, -1)}


def test_a_grid_stride_counter_fits_32_bits():
    k = Kernel()
    last = k.repeat(
        k.a, lambda i: k("lt", i, k.b), lambda i: k("add", i, 1 << 29), lambda i: k.keep(i, "inside")
    )
    k.keep(last, "after")
    found = k.analyse(SMALL, SMALL)
    assert found["inside"].within(SMALL)
    assert found["after"].fits(Type.I32)


def test_a_value_that_grows_without_a_bound_is_not_narrowed():
    k = Kernel()
    k.repeat(k.a, lambda v: k("ne", v, 1), lambda v: k("add", k("mul", v, 3), 1), lambda v: k.keep(v, "v"))
    assert k.analyse(SMALL, SMALL)["v"] == Interval.of(Type.I64)


def test_a_sum_that_may_wrap_gives_no_fact():
    k = Kernel(Type.I32)
    with k.inside(k.branch(k("lt", k("add", k.a, 10), 100)).then):
        k.keep(k.a, "a")
    assert k.analyse(Interval.of(Type.I32), SMALL)["a"].has(2**31 - 1)


def _grow(k, rng, values, depth):
    def pick():
        return rng.choice(values) if rng.random() < 0.7 else rng.choice([0, 1, 2, 3, 7, 60, -1, -5])

    def condition(value):
        test = k(rng.choice(["lt", "le", "gt", "ge", "eq", "ne"]), value, pick())
        if rng.random() < 0.3:
            test = k(rng.choice(["and", "or"]), test, condition(rng.choice(values)))
        return k("not", test) if rng.random() < 0.2 else test

    def arithmetic(value):
        names = "add add sub sub mul min max floordiv mod div rem and or xor shl shr".split()  # noqa: SIM905
        name = rng.choice(names)
        return k(name, value, rng.randint(0, 3) if name in ("shl", "shr") else pick())

    values = list(values)
    for _ in range(rng.randint(1, 4)):
        kind, value = rng.random(), rng.choice(values)
        if kind < 0.55 or depth == 2:
            value = arithmetic(value)
        elif kind < 0.65:
            value = k("select", condition(value), value, pick())
        elif kind < 0.85:
            joined, branch = k.variable(k.type), k.branch(condition(value))
            for arm in branch.regions:
                with k.inside(arm):
                    k.set(joined, _grow(k, rng, values, depth + 1))
            value = k.get(joined)
        else:
            value = k.repeat(value, condition, arithmetic, lambda i: _grow(k, rng, [*values, i], depth + 1))
        k.keep(value)
        values.append(value)
    return values[-1]


class _Stop(Exception):
    """A division by zero, or a loop that has shown enough."""


def _run(region, known, ranges):
    """Interprets the region, and checks each range on the way."""

    def get(value):
        return known[value] if value.constant is None else value.constant

    def assign(targets, numbers):
        for target, number in zip(targets, numbers, strict=True):
            assert ranges.of(target).has(number)
            known[target] = number

    for op in region.ops:
        assert all(ranges.at(op, value).has(get(value)) for value in op.operands)
        if isinstance(op, ops.Apply):
            if op.intrinsic in ops.DIVISIONS and not get(op.args[1]):
                raise _Stop
            assign(
                op.results, [fold(op.intrinsic, [(get(arg), arg.type) for arg in op.args], op.result.type)]
            )
        elif isinstance(op, ops.If):
            assign(op.results, _run(op.then if get(op.condition) else op.otherwise, known, ranges))
        elif isinstance(op, ops.Loop):
            assign(op.params, list(map(get, op.initial)))
            for _ in range(12):
                going, *exits = _run(op.header, known, ranges)
                if not going:
                    break
                assign(op.params, _run(op.body, known, ranges))
            else:
                raise _Stop
            assign(op.results, exits)
    return list(map(get, region.yields))


def finished_runs(seed):
    rng = random.Random(seed)
    k = Kernel(rng.choice([Type.I8, Type.U8, Type.I32, Type.I64]))
    _grow(k, rng, [k.a, k.b], 0)
    low, high = k.type.limits
    given = [Interval(rng.choice([low, max(low, -9), 0]), rng.choice([9, 100, high])) for _ in range(2)]
    k.analyse(*given)
    for _ in range(6):
        a, b = (rng.choice([*bounds, rng.randint(0, 9)]) for bounds in given)
        try:
            yield _run(k.program.body, {k.a: a, k.b: b}, k.ranges)
        except _Stop:
            continue


@pytest.mark.parametrize("first", [0, 100])
def test_every_value_of_a_random_program_stays_in_its_range(first):
    assert sum(1 for seed in range(first, first + 100) for _ in finished_runs(seed)) > 300
