"""What is known of a thread that goes on from one trip of a loop to the next."""

from __future__ import annotations

from collections.abc import Iterator

from kraise_lab.ir import Region, Value, ops


class GoingOn:
    def __init__(self, loop: ops.Loop) -> None:
        self.definitions = {value: op for op in Region([loop]).walk() for value in op.results}
        self._following = dict(zip(loop.params, loop.body.yields, strict=True))
        self.truths = dict(self.implied(loop.condition, True))
        self.flags = [param for param in loop.params if self.truths.get(param) is False]
        """Each is set by a ``break`` or a ``return``, and ends the loop at its next test."""
        for flag in self.flags:
            self.truths.update(self.implied(self._following[flag], False))

    def implied(self, value: Value, truth: bool) -> Iterator[tuple[Value, bool]]:
        yield value, truth
        op = self.definitions.get(value)
        if isinstance(op, ops.Apply) and op.intrinsic in ("not", "and" if truth else "or"):
            for arg in op.args:
                yield from self.implied(arg, truth != (op.intrinsic == "not"))
        elif choice := self._choice(value):
            condition, *arms = choice
            ways = [way for way in zip((True, False), arms, strict=True) if way[1].constant in (None, truth)]
            if len(ways) == 1:
                yield from self.implied(condition, ways[0][0])
                yield from self.implied(ways[0][1], truth)

    def following(self, param: Value) -> Value:
        """Its next value, which may lie inside the arm of a branch that such a thread takes."""
        value = self._following[param]
        while (choice := self._choice(value)) and choice[0] in self.truths:
            value = choice[1 if self.truths[choice[0]] else 2]
        return value

    def _choice(self, value: Value) -> tuple[Value, ...]:
        op = self.definitions.get(value)
        if isinstance(op, ops.If):
            return op.condition, *(arm.yields[op.results.index(value)] for arm in op.regions)
        return op.args if isinstance(op, ops.Apply) and op.intrinsic == "select" else ()
