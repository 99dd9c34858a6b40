from textwrap import dedent

import numpy as np
import pytest

from kraise_lab.errors import Source, Span
from kraise_lab.ir import Address, ArrayParam, Builder, Space, Subscript, Type, Value, listing, ops, verify
from kraise_lab.ir.verifier import InvalidIR


class Kernel(Builder):
    def __init__(self):
        super().__init__("k", Span(Source("<test>", ""), 1))
        self.out = self.buffer("out", Space.GLOBAL, np.dtype("i4"), (None,))
        self.t = self.coordinate("thread", 0)
        self.t.name = "t"

    def int(self, value):
        return self.constant(value, Type.I32)

    def output(self, value):
        zero, one = self.constant(0, Type.I64), self.constant(1, Type.I64)
        self.store(Address(self.reference(self.out), zero, 4, (Subscript(zero, None, one),)), [value])

    def program(self):
        return self.finish([ArrayParam("out", self.out)])

    def text(self):
        return dedent(str(listing(self.program())).split("\n", 1)[1])


def test_an_early_return_moves_the_rest_into_the_other_arm():
    b = Kernel()
    with b.block() as kernel:
        with b.inside(b.branch(b.apply("ge", b.t, b.int(4))).then):
            b.leave(kernel)
        b.output(b.t)
    assert b.text() == dedent("""\
        %t: i32 = thread.x
        %0: bool = %t >= 4
        if %0:
          pass
        else:
          store @out[0], %t
        """)


def test_a_break_becomes_a_flag_and_values_escape_the_loop():
    b = Kernel()
    i = b.variable(Type.I32, "i")
    b.set(i, b.int(0))
    with b.block() as out, b.inside(b.loop().body):
        square = b.apply("mul", b.get(i), b.get(i))
        with b.inside(b.branch(b.apply("gt", square, b.t)).then):
            b.leave(out)
        b.set(i, b.apply("add", b.get(i), b.int(1)))
    b.output(square)
    program = b.program()
    (loop,) = (op for op in program.body.ops if isinstance(op, ops.Loop))
    assert [param.type for param in loop.params] == [Type.I32, Type.BOOL, Type.I32]
    assert program.body.ops[-1].values == loop.results


def test_only_reads_that_may_be_undefined_stay_marked():
    b = Kernel()
    sure, unsure = b.variable(Type.I32, "sure"), b.variable(Type.I32, "unsure")
    b.set(sure, b.t)
    with b.inside(b.branch(b.apply("lt", b.t, b.int(4))).then):
        b.set(sure, b.int(1))
        b.set(unsure, b.int(2))
    b.output(b.apply("add", b.read(b.get(sure), "sure"), b.read(b.get(unsure), "unsure")))
    assert [op.variable for op in b.program().body.walk() if isinstance(op, ops.Read)] == ["unsure"]


def test_folding_keeps_a_division_by_zero_for_the_checker():
    b = Kernel()
    assert b.apply("floordiv", b.int(-7), b.int(2)).constant == -4
    assert b.apply("div", b.int(-7), b.int(2)).constant == -3
    b.apply("div", b.int(1), b.int(0))
    assert "1 / 0" in b.text()


def test_the_verifier_points_at_the_broken_operation():
    b = Kernel()
    b.output(b.t)
    program = b.program()
    program.body.ops[-1].values = (Value(Type.I32, "stray"),)
    with pytest.raises(InvalidIR, match=r"(?s)outside its scope.*>\s+store @out\[0\], %stray"):
        verify(program)
