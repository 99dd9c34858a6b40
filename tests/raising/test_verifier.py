"""The verifier of the tensor IR rejects each kind of broken term and tensor, and terms cannot change."""

from dataclasses import FrozenInstanceError, fields

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.analysis.intervals import Interval
from kraise_lab.ir import Type
from kraise_lab.ir.verifier import InvalidIR
from kraise_lab.raising import pipeline
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import add, quotient, scale
from kraise_lab.raising.algebra.tensors import (
    Atomics,
    Blank,
    Input,
    Loop,
    Result,
    Running,
    StandIn,
    State,
    Update,
    define,
    read,
)
from kraise_lab.raising.algebra.terms import (
    INT,
    ONE,
    TRUE,
    Axis,
    Const,
    Monoid,
    Quotient,
    Read,
    Reduce,
    Sum,
    Wrap,
    op,
    undefined,
)
from kraise_lab.raising.verifier import verify_tensors

i, j, trip = Axis(8), Axis(8), Axis(5)
X, N, STATE = Input("x", Type.F32, [8]), Input("n", Type.I32, [8]), State("v", Type.F32, [8])
x, n, ADD = read(X, [i]), read(N, [i]), Monoid("add", Type.F32)


def of(value):
    return define("y", [i], value)


def loop(first=X, following=None, condition=None):
    following = following or of(op("add", (read(STATE, [i]), read(X, [trip])), Type.F32))
    return Loop(trip, condition, {STATE: (first, following)}, None)


def after(source, key=STATE):
    return Result(source, key, STATE)


BROKEN = {
    "an unbound axis": (lambda: of(read(X, [j])), "nothing binds"),
    "a state outside its loop": (lambda: of(read(STATE, [i])), "nothing binds"),
    "an axis bound twice": (lambda: Update(X, [i, i], [i], TRUE, x), "binds an axis twice"),
    "an axis reduced twice": (lambda: of(Reduce(ADD, (j, j), x)), "each one once"),
    "mixed operands": (lambda: of(op("add", (x, n), Type.F32)), "does not take"),
    "a missing operand": (lambda: of(op("add", (x,), Type.F32)), "does not take"),
    "an unknown operation": (lambda: of(op("frobnicate", (x,), Type.F32)), "does not take"),
    "a root of an integer": (lambda: of(op("sqrt", (n,), INT)), "does not take"),
    "a comparison that is no bool": (lambda: of(op("lt", (x, x), Type.F32)), "does not take"),
    "a choice on a float": (lambda: of(op("select", (x, x, x), Type.F32)), "does not take"),
    "a bitcast to another size": (lambda: of(op("bitcast", (x,), Type.F64)), "does not take"),
    "a cast with no width": (lambda: of(op("cast", (x,), INT)), "does not take"),
    "an integer with a width": (lambda: of(Const(1, Type.I32)), "not exact"),
    "a wrapped float": (lambda: of(Wrap(x, Type.I32)), "no integer"),
    "a negative divisor": (lambda: of(Quotient(ONE, -2)), "not positive"),
    "a nested sum": (lambda: of(Sum(0, (add(i, 1),), (2,), Interval(2, 16))), "normal form"),
    "bounds that are too tight": (lambda: of(Sum(1, (i,), (1,), Interval(1, 7))), "do not give"),
    "empty bounds": (lambda: of(Sum(1, (i,), (1,), Interval(8, 1))), "empty bounds"),
    "bounds past the type": (lambda: Blank("b", Type.U8, [8], Interval(0, 256)), "cannot hold"),
    "a float sum of integers": (lambda: of(Reduce(ADD, (j,), n)), "another type"),
    "a float scan of integers": (lambda: Running(ADD, [i], n, like=n), "another type"),
    "two indices of a vector": (lambda: of(Read(X, (i, i))), "number of indices"),
    "a float index": (lambda: of(Read(X, (x,))), "no integer"),
    "a store with no index": (lambda: Update(X, [i], [], TRUE, x), "number of indices"),
    "a store of another type": (lambda: Update(X, [i], [i], TRUE, n), "another type"),
    "an integer guard": (lambda: Update(X, [i], [i], n, x), "guard"),
    "another base": (lambda: of(x).made_of(of(x).terms, [Input("z", Type.F32, [9])]), "than its base"),
    "a float atomic of integers": (
        lambda: Atomics("add", Type.F32, X, [i], [TRUE, n, n, i], None),
        "another type",
    ),
    "a stand-in left behind": (lambda: of(read(StandIn(X), [i])), "neither given nor computed"),
    "a state that changes type": (lambda: after(loop(following=of(n))), "changes the shape or type"),
    "a start that needs the trip": (lambda: after(loop(first=of(read(X, [trip])))), "starts v from"),
    "a condition for each thread": (
        lambda: after(loop(condition=op("lt", (x, x), Type.BOOL))),
        "nothing binds",
    ),
    "a result that the loop lacks": (lambda: after(loop(), "old"), "no result"),
    "a read of a whole loop": (lambda: of(Read(loop(), ())), "only results"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_rejects(name):
    make, complaint = BROKEN[name]
    verify_tensors([after(loop()), of(Reduce(ADD, (j,), read(X, [j]))), Update(X, [i], [n], TRUE, x, ADD)])
    with pytest.raises(InvalidIR, match=complaint):
        verify_tensors([make()])


@pytest.mark.parametrize(
    ("output", "complaint"),
    [
        (lambda: of(read(X, [j])), "nothing binds"),
        (lambda: X, "no argument"),
        (lambda: of(ONE), "its argument"),
    ],
)
def test_a_pass_that_breaks_the_ir_fails_any_test_that_raises(monkeypatch, output, complaint):
    monkeypatch.setattr(pipeline, "lay_out", lambda roots: [output(), roots[-1]])
    launch = kl.compile("__global__ void k(float* y) { y[threadIdx.x] = 1; }")[1, 8]
    with pytest.raises(InvalidIR, match=complaint):
        launch.raised(np.zeros(8, np.float32))


def test_no_kind_of_term_can_be_changed():
    terms = [i, ONE, x, add(i, 1), quotient(i, 2), wrap(scale(n, 3), Type.I32), undefined(INT)]
    for term in [*terms, op("neg", (x,), Type.F32), Reduce(ADD, (i,), x)]:
        assert not hasattr(term, "__dict__")
        for field in fields(term):
            with pytest.raises(FrozenInstanceError):
                setattr(term, field.name, getattr(term, field.name))
