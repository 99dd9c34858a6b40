"""The simplifying constructors, fuzzed against Python's integers."""

import operator
import random

import pytest

from kraise_lab.ir import Type
from kraise_lab.raising.algebra.arithmetic import apply, compare
from kraise_lab.raising.algebra.integers import exact
from kraise_lab.raising.algebra.linear import add, masked, quotient, remainder, scale, subtract, weighted
from kraise_lab.raising.algebra.logic import both, either, given, implies, less, negate, select
from kraise_lab.raising.algebra.record import Record, recording
from kraise_lab.raising.algebra.rewrite import substitute
from kraise_lab.raising.algebra.tensors import Blank, Update
from kraise_lab.raising.algebra.terms import INT, TRUE, Axis, Monoid, integer
from kraise_lab.raising.passes.inverse import element, invert
from tests.raising import oracle

AXES = [Axis(3), Axis(4), Axis(12)]
POINTS = oracle.points(AXES)
OPERATIONS = oracle.OPERATIONS | {"sub": operator.sub}


def number(rng, depth):
    """A term, and its value at each point."""
    if not depth:
        leaf = rng.choice([*AXES, *AXES, integer(rng.randint(-9, 20))])
        return leaf, [oracle.value(leaf, at) for at in POINTS]
    a, xs = number(rng, depth - 1)
    name = rng.choice(
        ["add", "add", "sub", "mul", "min", "max", "xor", "select", "by constant", "by constant"]
    )
    if name == "by constant":
        name = rng.choice(["mul", "floordiv", "mod", "div", "rem", "and", "or", "xor", "shl", "shr"])
        constant = rng.choice([1, 2, 3, 4, 6] if name.startswith("sh") else [2, 3, 4, 8, 12, 16, -4, 7])
        b, ys = integer(constant), [constant] * len(xs)
    else:
        b, ys = number(rng, rng.randrange(depth))
    if name == "select":
        test, truths = condition(rng, depth - 1)
        return select(test, a, b), [x if truth else y for truth, x, y in zip(truths, xs, ys, strict=True)]
    type = rng.choice([Type.I64, Type.I64, Type.I64, Type.I8, Type.U8, Type.U32])
    return apply(name, [a, b], type, type), [
        oracle.wrapped(OPERATIONS[name](x, y), type) for x, y in zip(xs, ys, strict=True)
    ]


def condition(rng, depth):
    if depth and rng.random() < 0.5:
        (a, xs), (b, ys) = condition(rng, depth - 1), condition(rng, depth - 1)
        if rng.random() < 0.5:
            return both(a, b), list(map(operator.and_, xs, ys))
        return either(a, negate(b)), [x or not y for x, y in zip(xs, ys, strict=True)]
    name = rng.choice(["lt", "le", "gt", "ge", "eq", "ne"])
    (a, xs), (b, ys) = number(rng, depth), number(rng, min(depth, 1))
    return compare(name, a, b), list(map(getattr(operator, name), xs, ys))


@pytest.mark.parametrize("seed", range(4))
def test_integers_keep_their_values_and_their_bounds(seed):
    rng = random.Random(seed)
    for _ in range(120):
        term, values = number(rng, 4)
        assert [oracle.value(term, at) for at in POINTS] == values
        assert term.bounds[0] <= min(values) <= max(values) <= term.bounds[1]


@pytest.mark.parametrize("name", ["div", "rem", "floordiv", "mod", "shl", "shr"])
def test_bounds_hold_in_lanes_whose_divisor_is_zero_or_whose_shift_is_too_long(name):
    rng = random.Random(name)
    for _ in range(40):
        a, b = number(rng, 2)[0], scale(AXES[2], rng.choice([1, -1, 9]), rng.choice([0, -3, -9]))
        term = exact(name, [a, b], Type.I64)
        for at in POINTS[::5]:
            folded = substitute(term, {axis: integer(n) for axis, n in at.items()})
            assert folded.bounds.within(term.bounds)


def test_conditions_keep_their_truth_and_imply_only_what_they_do():
    rng = random.Random(0)
    for _ in range(300):
        (a, xs), (b, ys) = condition(rng, 2), condition(rng, 1)
        assert [oracle.value(a, at) for at in POINTS] == xs
        assert not implies(a, b) or all(y for x, y in zip(xs, ys, strict=True) if x)


def test_digits_recombine_and_come_apart():
    p, b, t = Axis(10_000), Axis(40), Axis(256)
    assert weighted([(256, quotient(p, 256)), (1, remainder(p, 256))]) is p
    assert remainder(weighted([(256, b), (1, t)]), 32) is remainder(t, 32)
    assert masked(t, 31) is remainder(t, 32)
    assert subtract(t, masked(t, 16)).bounds == (0, 239)
    assert substitute(quotient(p, 1000), {p: add(scale(Axis(10), 1000), t)}).bounds == (0, 9)


@pytest.mark.parametrize("combine", [None, Monoid("add", INT)], ids=["store", "add"])
def test_an_inverted_store_gives_each_element_its_value(combine):
    rng, inverted = random.Random(1), 0
    for _ in range(60):
        strides = rng.choice(
            [(48, 12, 1), (1, 3, 12), (50, -12, 1), (4, 1, 13), (0, 12, 1), (2, 1, 7), (12, 40, 1)]
        )
        index = weighted(zip(strides, AXES, strict=True), rng.choice([0, 5, 36]))
        index = rng.choice([index, index, weighted([(17, quotient(index, 16)), (1, remainder(index, 16))])])
        guard = rng.choice([TRUE, condition(rng, 1)[0]])
        # Points that share an element must store the same value, unless they combine.
        stored = number(rng, 2)[0] if combine else scale(index, 3, 1)
        update = Update(
            Update(Blank("y", Type.I64, [60]), [], [integer(7)], TRUE, integer(-1)),
            AXES,
            [index],
            guard,
            stored,
            combine,
        )
        if inverse := invert(update):
            inverted += 1
            hits = {oracle.value(index, at) for at in POINTS if oracle.value(guard, at)}
            for place in sorted(hits & set(range(60)) | {7})[::5]:
                assert oracle.value(element(update, inverse), {inverse.position[0]: place}) == oracle.element(
                    update, [place]
                )
    assert inverted > 30


def test_a_pass_remembers_what_a_condition_decides_and_then_lets_its_terms_go():
    few, most = (less(AXES[2], integer(n)) for n in (3, 9))
    with recording(record := Record()):
        assert [given(few, most), given(most, few), given(few, most)] == [TRUE, few, TRUE]
        assert len(record.simplified) == 2
    assert not record.simplified
