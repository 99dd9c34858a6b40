"""Reshapes the counters of loops, so that the threads of a vector agree on them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from kraise_lab.analysis.going_on import GoingOn
from kraise_lab.ir import Builder, Op, Program, Region, Type, Value, ops
from kraise_lab.ir.cleanup import clean_up
from kraise_lab.ir.flow import free_values
from kraise_lab.transforms.rewriting import rewrite


def with_steady_counters(program: Program) -> Program:
    """A thread that breaks out of a loop leaves its counter behind. Here a twin goes on counting."""
    loops = (op for op in program.body.walk() if isinstance(op, ops.Loop))
    steady = rewrite(program, [loop for loop in loops if _steps_unless_done(loop)], _with_twins)
    if steady is not program:
        clean_up(steady.body)
    return steady


def _steps_unless_done(loop: ops.Loop) -> dict[Value, ops.Apply]:
    """For each such counter, what steps it in the threads that go on."""
    if all(param.type is not Type.BOOL for param in loop.params):
        return {}
    going_on, found = GoingOn(loop), {}
    at_hand = {*free_values([loop]), *(value for op in loop.body.ops for value in op.results)}
    for param, following in zip(loop.params, loop.body.yields, strict=True):
        op = going_on.definitions.get(own := going_on.following(param))
        if own is following or not isinstance(op, ops.Apply) or op.intrinsic not in ("add", "sub"):
            continue
        is_step = param.type.is_integer and op.args[0] is param and op.args[1] in at_hand
        if is_step and _only_tested(loop, param, going_on):
            found[param] = op
    return found


def _only_tested(loop: ops.Loop, param: Value, going_on: GoingOn) -> bool:
    """Whether the header does nothing with the counter of a thread that is done, but hand it out."""

    def is_skipped(op: Op) -> bool:
        if not isinstance(op, ops.If) or op.otherwise.ops:
            return False
        return {(flag, False) for flag in going_on.flags}.issubset(going_on.implied(op.condition, True))

    derived = {param}
    for op in loop.header.ops:
        if not derived.isdisjoint(free_values([op])):
            if not (isinstance(op, ops.PURE) or is_skipped(op)):
                return False
            derived.update(op.results)
    return (derived - {param}).isdisjoint(loop.exits)


def _with_twins(loop: ops.Loop, b: Builder) -> Sequence[Value]:
    steps = _steps_unless_done(loop)
    twins = {param: Value(param.type, param.name) for param in steps}
    for op in (*loop.header.walk(), *loop.body.walk()):
        op.map_operands(lambda value: twins.get(value, value))
        for region in op.regions:
            region.yields = tuple(twins.get(value, value) for value in region.yields)
    with b.inside(loop.body):
        loop.body.yields += tuple(b.apply(step.intrinsic, *step.args) for step in steps.values())
    loop.initial += tuple(loop.initial[loop.params.index(param)] for param in steps)
    loop.params += tuple(twins.values())
    b.append(loop)
    return loop.results


def rising_counter(loop: ops.Loop) -> Value | None:
    """Of a loop that is simply ``for (i = start; i < end; i++)``, and does not hand ``i`` out."""
    if len(loop.header.ops) != 1 or not isinstance(test := loop.header.ops[0], ops.Apply):
        return None
    counter = test.args[0]
    if test.intrinsic not in ("lt", "le") or counter not in loop.params or test.args[1] in loop.params:
        return None
    following = loop.body.yields[loop.params.index(counter)]
    step = next((op for op in loop.body.ops if following in op.results), None)
    is_one = isinstance(step, ops.Apply) and step.intrinsic == "add" and step.args[1].constant == 1
    is_plain = loop.condition is test.result and {counter, test.result}.isdisjoint(loop.exits)
    return counter if is_one and is_plain and step and step.operands[0] is counter else None


def counting(loop: ops.Loop) -> tuple[Value, Value, bool]:
    """Where its ``rising_counter`` starts, its limit, and whether it makes a trip at the limit."""
    (test,) = loop.header.ops
    assert isinstance(test, ops.Apply)
    return loop.initial[loop.params.index(test.args[0])], test.args[1], test.intrinsic == "le"


def with_common_starts(program: Program, loops: Collection[ops.Loop], axis: int, length: int) -> Program:
    """Each loop has a ``rising_counter`` that starts one later in each thread of a row of this length.

    They all start where the first does, and sit out the trips before their own.
    """

    def rule(loop: ops.Loop, b: Builder) -> Sequence[Value]:
        counter = rising_counter(loop)
        assert counter
        own = loop.initial[position := loop.params.index(counter)]
        place = b.apply("and", b.coordinate("thread", axis), b.constant(length - 1, Type.I32))
        start = b.apply("sub", own, b.cast(place, own.type))
        with b.inside(body := Region()):
            trip = ops.If(b.apply("ge", counter, own), loop.body, Region([], loop.params), span=loop.span)
            following = list(b.emit(trip, *(param.type for param in loop.params)).results)
            following[position] = b.apply("add", counter, b.constant(1, own.type))
        body.yields = tuple(following)
        b.append(
            replace(loop, initial=(*loop.initial[:position], start, *loop.initial[position + 1 :]), body=body)
        )
        return loop.results

    return rewrite(program, loops, rule)
