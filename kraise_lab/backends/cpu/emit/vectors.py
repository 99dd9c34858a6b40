"""LLVM functions that work on vectors and masks, and the module that holds them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from kraise_lab.backends.llvm.locations import FIRST_FREE_METADATA
from kraise_lab.backends.llvm.writer import TRUE, Operand, Writer, i32, i64, integers, repeated
from kraise_lab.ir import Lines, Listing
from kraise_lab.ir.listings import Row

FALSE = Operand("i1", "false")

_ATTRIBUTES = 'nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512"'


def zero(like: Operand) -> Operand:
    return Operand(like.element, "zeroinitializer", like.lanes)


class Module:
    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self._rows: list[Row] = []
        self._helpers: dict[Hashable, tuple[str, str, Sequence[Operand]]] = {}
        self._metadata: list[str] = []

    def function(self, line: Lines = ()) -> Function:
        function = Function(line, declarations=self.declarations)
        function.module = self
        return function

    def define(self, heading: str, function: Function) -> None:
        opening = [(f"define {heading} {_ATTRIBUTES} {{", ()), ("entry:", ())]
        self._rows += [*opening, *function.stack, *function.body, ("}", ())]

    def helper(
        self, key: Hashable, args: Sequence[Operand], write: Callable[..., Sequence[Operand]]
    ) -> tuple[str, str, Sequence[Operand]]:
        """Its name, its type and what it gives. Arguments that are literals are compiled in."""
        key = key, *[str(arg) if arg.is_literal else arg.type for arg in args]
        if key not in self._helpers:
            w = self.function()
            params = [
                arg if arg.is_literal else Operand(arg.element, f"%.{number}", arg.lanes)
                for number, arg in enumerate(args)
            ]
            results = write(w, *params)
            whole = Operand(f"{{ {', '.join(result.type for result in results)} }}", "poison")
            for number, result in enumerate(results):
                whole = w.value(whole.type, f"insertvalue {whole}, {result}, {number}")
            w.do(f"ret {whole}")
            name = f"@helper.{len(self._helpers)}"
            self.define(f"internal fastcc {whole.type} {name}({_passed(params)})", w)
            self._helpers[key] = name, whole.type, results
        return self._helpers[key]

    def lock(self) -> Operand:
        self.declarations["lock"] = "@lock = internal global i32 0"
        return Operand("ptr", "@lock")

    def unrolled(self) -> str:
        """The metadata for a loop that is to be written out in full."""
        name = f"!{FIRST_FREE_METADATA + len(self._metadata)}"
        self._metadata.append(f'{name} = distinct !{{{name}, !{{!"llvm.loop.unroll.full"}}}}')
        return f", !llvm.loop {name}"

    def listing(self) -> Listing:
        rest = (*self.declarations.values(), *self._metadata)
        return Listing.of([*self._rows, *((text, ()) for text in rest)])


def _passed(args: Sequence[Operand]) -> str:
    return ", ".join(str(arg) for arg in args if not arg.is_literal)


class Function(Writer):
    module: Module

    def outlined(
        self,
        key: Hashable,
        args: Sequence[Operand],
        write: Callable[..., Sequence[Operand]],
        cold: bool = False,
    ) -> list[Operand]:
        """Calls ``write(function, *args)``, which is compiled once for each key and list of types."""
        # LLVM's calling conventions mishandle vectors of bits, so masks travel as integers.
        masks = tuple(bool(arg.lanes) and arg.element == "i1" and not arg.is_literal for arg in args)
        args = [self.bits(arg) if is_mask else arg for arg, is_mask in zip(args, masks, strict=True)]

        def unpacked(w: Function, *params: Operand) -> Sequence[Operand]:
            return write(w, *(w.mask(p) if is_mask else p for p, is_mask in zip(params, masks, strict=True)))

        name, type, results = self.module.helper((key, masks), args, unpacked)
        whole = self.value(type, f"call fastcc {type} {name}({_passed(args)}) noinline{' cold' * cold}")
        return [
            self.value(result.element, f"extractvalue {whole}, {number}", result.lanes)
            for number, result in enumerate(results)
        ]

    # Vectors

    def splat(self, operand: Operand, lanes: int) -> Operand:
        if operand.lanes or not lanes:
            return operand
        if operand.is_literal:
            return repeated(operand, lanes)
        return replace(self.shuffle(self.vector([operand]), [0] * lanes), repeated=operand)

    def vector(self, scalars: Sequence[Operand]) -> Operand:
        vector = Operand(scalars[0].element, "poison", len(scalars))
        for lane, scalar in enumerate(scalars):
            vector = self.value(
                vector.element, f"insertelement {vector}, {scalar}, {i32(lane)}", vector.lanes
            )
        return vector

    def shuffle(self, a: Operand, lanes: Sequence[int], b: Operand | None = None) -> Operand:
        return self.value(
            a.element, f"shufflevector {a}, {b or zero(a)}, {integers('i32', lanes)}", len(lanes)
        )

    def spread(self, scalars: Sequence[Operand], length: int) -> Operand:
        """Each in so many lanes."""
        return self.joined([self.splat(scalar, length) for scalar in scalars])

    def joined(self, parts: Sequence[Operand]) -> Operand:
        """Vectors of one length, end to end. Zeros make their number up to a power of two."""
        while len(parts) > 1:
            pairs = zip(parts[::2], [*parts[1::2], zero(parts[0])], strict=False)
            parts = [self.shuffle(a, range(2 * a.lanes), b) for a, b in pairs]
        return parts[0]

    def lane(self, operand: Operand, lane: Operand) -> Operand:
        if not operand.lanes or operand.repeated:
            return operand.repeated or operand
        return self.value(operand.element, f"extractelement {operand}, {lane}")

    # Masks and conditions

    def both(self, a: Operand, b: Operand) -> Operand:
        lanes = max(a.lanes, b.lanes)
        if is_true(a) or is_true(b):
            return self.splat(b if is_true(a) else a, lanes)
        return self.binary("and", self.splat(a, lanes), self.splat(b, lanes))

    def every(self, conditions: Sequence[Operand]) -> Operand:
        result = TRUE
        for condition in conditions:
            result = self.both(result, condition)
        return result

    def negated(self, condition: Operand) -> Operand:
        return self.binary("xor", condition, 1)

    def bits(self, mask: Operand) -> Operand:
        type = f"i{mask.lanes or 1}"
        return Operand(type, "-1") if is_true(mask) else self.value(type, f"bitcast {mask} to {type}")

    def mask(self, bits: Operand) -> Operand:
        return self.value("i1", f"bitcast {bits} to <{bits.bits} x i1>", bits.bits)

    def any(self, mask: Operand) -> Operand:
        return TRUE if is_true(mask) else self.binary("icmp ne", self.bits(mask), 0)

    def all(self, mask: Operand) -> Operand:
        return TRUE if is_true(mask) else self.binary("icmp eq", self.bits(mask), -1)

    def count(self, mask: Operand) -> Operand:
        return self.overloaded("ctpop", self.resize(self.bits(mask), "i32"))

    def first(self, bits: Operand) -> Operand:
        return self.overloaded("cttz", self.resize(bits, "i32"), TRUE)

    def ends(self, mask: Operand, length: int) -> tuple[Operand, Operand]:
        """The first and the last place, in rows of this length, at which a lane is on. Some lane must be."""
        bits = places = self.resize(self.bits(mask), "i64")
        for start in range(length, mask.lanes, length):
            places = self.binary("or", places, self.binary("lshr", bits, start))
        places = self.binary("and", places, (1 << length) - 1)
        low, high = (self.overloaded(name, places, TRUE) for name in ("cttz", "ctlz"))
        return low, self.binary("sub", i64(63), high)

    def blend(self, mask: Operand, new: Operand, old: Operand) -> Operand:
        return new if is_true(mask) else self.select(mask, new, old)

    def when(self, condition: Operand, write: Callable[[], object]) -> None:
        def arm() -> None:
            write()

        if is_true(condition):
            write()
        else:
            self.choose(condition, arm)

    def rarely(self, condition: Operand) -> Operand:
        return self.overloaded("expect", condition, FALSE)

    def usually(self, condition: Operand) -> Operand:
        return self.overloaded("expect", condition, TRUE)

    def return_if(self, condition: Operand, result: Operand) -> None:
        stem = self.fresh("return")
        self.do(f"br {self.rarely(condition)}, label %{stem}, label %{stem}.not")
        self.start(stem)
        self.do(f"ret {result}")
        self.start(f"{stem}.not")

    @contextmanager
    def each_lane(self, mask: Operand) -> Iterator[Operand]:
        with self.loop([self.resize(self.bits(mask), "i32")]) as loop:
            (left,) = loop.params
            loop.leave_unless(self.binary("icmp ne", left, 0))
            yield self.first(left)
            loop.following = [self.binary("and", left, self.binary("sub", left, 1))]

    # Memory

    def at(self, pointer: Operand, offset: int) -> Operand:
        return self.advance(pointer, i64(offset))

    def load(self, element: str, pointer: Operand, lanes: int = 0, volatile: bool = False) -> Operand:
        type = Operand(element, "", lanes).type
        return self.value(element, f"load {'volatile ' * volatile}{type}, {pointer}, align 1", lanes)

    def store(self, operand: Operand, pointer: Operand, volatile: bool = False) -> None:
        self.do(f"store {'volatile ' * volatile}{operand}, {pointer}, align 1")

    def load_some(self, element: str, pointer: Operand, mask: Operand) -> Operand:
        """Through one pointer for all lanes, or one for each."""
        nothing = Operand(element, "zeroinitializer", mask.lanes)
        name = f"llvm.masked.{'gather' if pointer.lanes else 'load'}.{nothing.suffix}.{pointer.suffix}"
        return self.call(element, name, pointer, i32(1), mask, nothing, lanes=mask.lanes)

    def store_some(self, vector: Operand, pointer: Operand, mask: Operand) -> None:
        name = f"llvm.masked.{'scatter' if pointer.lanes else 'store'}.{vector.suffix}.{pointer.suffix}"
        self.call("void", name, vector, pointer, i32(1), mask)

    def acquired(self, pointer: Operand) -> Operand:
        return self.value("i64", f"load atomic i64, {pointer} acquire, align 8")

    def atomically(self, update: str, pointer: Operand, operand: Operand, order: str = "acq_rel") -> Operand:
        return self.value(operand.element, f"atomicrmw {update} {pointer}, {operand} {order}")

    def spilled(self, vector: Operand) -> Operand:
        """A copy on the stack, whose lanes are cheap to reach by number."""
        slot = self.allocate("lanes", vector.type, 64)
        self.store(vector, slot)
        return slot

    def reader(self, operand: Operand) -> Callable[[Operand], Operand]:
        """Gives the lanes of an operand by number."""
        if scalar := operand.repeated or (not operand.lanes and operand):
            return lambda lane: scalar
        slot, element = self.spilled(operand), operand.element
        return lambda lane: self.load(element, self.advance(slot, lane, element))


def is_true(condition: Operand) -> bool:
    return (condition.repeated or condition).text == "true"
