"""The IR builder, with the few facts about values that choose between a plain and a general lowering."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import reduce

from kraise_lab.errors import CompileError, Span
from kraise_lab.frontend.python.refusals import Unsupported
from kraise_lab.frontend.python.things import Thing
from kraise_lab.ir import Buffer, Builder, Caution, Region, Type, Value, ops
from kraise_lab.ir.builder import OpT
from kraise_lab.ir.simplify import same

MAX_STEPS = 100_000

_KEEP_SIGN = frozenset({"add", "mul", "floordiv", "div", "mod", "shr", "min", "max", "and", "or"})


@dataclass(frozen=True)
class Mark:
    buffers: int
    postponed: int


class Emitter(Builder):
    def __init__(self, name: str, span: Span, records: bool = False) -> None:
        super().__init__(name, span, records)
        self.certain: set[Value] = set()
        """Never undefined: made from coordinates, shapes and arguments alone."""
        self.varying: set[Value] = set()
        """Those of them that may differ between the threads of a block."""
        self.natural: set[Value] = set()
        """Never negative."""
        self.doubtful: set[Value] = set()
        """Held by a variable that some path leaves unassigned."""
        self.whole: set[Value] = set()
        """Floats from ``math.floor`` and its kin, which Python would give as integers."""
        self.cautions: dict[Caution, None] = {}
        self.postponed: list[CompileError] = []
        """Errors that stand unless the trial of a loop that met them is thrown away."""
        self.unnamed: dict[str, Buffer] = {}
        """By its stopgap name, the last buffer declared, until it is assigned to a variable."""
        self.lifted: dict[int, Thing] = {}
        """The parameter that stands for each captured device array, by the array's id."""
        self._declared: dict[Hashable, Buffer] = {}
        self._steps = 0

    def emit(self, op: OpT, *results: Type) -> OpT:
        super().emit(op, *results)
        if isinstance(op, ops.Coordinate | ops.Extent):
            self.certain.add(op.result)
            self.natural.add(op.result)
            if isinstance(op, ops.Coordinate) and op.kind == "thread":
                self.varying.add(op.result)
        elif isinstance(op, ops.Apply):
            self.derive(op.result, op.args)
            widens = op.intrinsic == "cast" and op.args[0].type.size < op.result.type.size
            if (widens or op.intrinsic in _KEEP_SIGN) and all(map(self.is_natural, op.args)):
                self.natural.add(op.result)
        return op

    def spend(self, steps: int) -> None:
        """Folding emits nothing, so the builder's own limit would not bound the time that compiling takes."""
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise Unsupported(
                f"the kernel grows past {MAX_STEPS:,} expressions once its calls are inlined and unrolled",
                "use a loop over a range in place of repeated calls or a loop over a long tuple",
            )

    def derive(self, value: Value, sources: Sequence[Value]) -> None:
        if all(map(self.is_certain, sources)):
            self.certain.add(value)
            if not self.varying.isdisjoint(sources):
                self.varying.add(value)

    def is_uniform(self, value: Value) -> bool:
        return self.is_certain(value) and value not in self.varying

    def is_certain(self, value: Value) -> bool:
        return value.constant is not None or value in self.certain

    def is_natural(self, value: Value) -> bool:
        return value in self.natural if value.constant is None else value.constant >= 0

    def integer(self, value: int) -> Value:
        return self.constant(value, Type.I64)

    def product(self, values: list[Value]) -> Value:
        return reduce(lambda a, b: self.apply("mul", a, b), values, self.integer(1))

    def choose(self, test: Value, then: Value, otherwise: Value) -> Value:
        if same(then, otherwise):
            return then
        # Only a select discards an undefined value that it does not choose.
        if then.type is Type.BOOL and otherwise.constant is False and self.is_certain(then):
            return self.apply("and", test, then)
        if then.type is Type.BOOL and then.constant is True and self.is_certain(otherwise):
            return self.apply("or", test, otherwise)
        return self.apply("select", test, then, otherwise)

    def splice(self, region: Region) -> None:
        """Append operations that were built aside."""
        self._region.ops.extend(region.ops)

    def require(self, condition: Value, message: str) -> None:
        if condition.constant is not True:
            self.emit(ops.Assert(condition, message, span=self.span))

    def declare(self, key: Hashable, make: Callable[[], Buffer]) -> Buffer:
        """One buffer for a declaration, however often it is unrolled or inlined."""
        if key not in self._declared:
            self._declared[key] = make()
        return self._declared[key]

    def name_buffer(self, stopgap: str, name: str) -> None:
        if stopgap in self.unnamed:
            self.unnamed.pop(stopgap).name = name

    def mark(self) -> Mark:
        return Mark(len(self.buffers), len(self.postponed))

    def forget_since(self, mark: Mark) -> None:
        """Undo a trial."""
        del self.buffers[mark.buffers :], self.postponed[mark.postponed :]
        self._declared = {key: buffer for key, buffer in self._declared.items() if buffer in self.buffers}


def is_harmless(region: Region) -> bool:
    """Whether it may run when the source would skip it. Float arithmetic could spoil a gradient."""
    return all(
        isinstance(op, ops.Coordinate)
        or (isinstance(op, ops.Apply) and not op.result.type.is_float and not op.may_divide_by_zero)
        for op in region.ops
    )
