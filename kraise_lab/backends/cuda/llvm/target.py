"""What the emitter asks of a vendor's GPU, and the warp operations that can be built from fewer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from kraise_lab.backends.llvm.writer import TRUE, Operand, Writer, i32
from kraise_lab.errors import Span
from kraise_lab.ir import Type, ops
from kraise_lab.ir.ops import WARP_SIZE

# Both vendors number these address spaces alike.
GLOBAL, SHARED, CONSTANT = 1, 3, 4


@dataclass(frozen=True)
class Target(ABC):
    arch: str

    triple: ClassVar[str]
    calling_convention: ClassVar[str]
    library: ClassVar[str]
    """Who provides the functions that a kernel calls and does not define."""
    stack_space: ClassVar[int]
    scopes: ClassVar[Mapping[ops.Scope, str]]
    has_system_updates: ClassVar[bool]
    """Whether ``atomicrmw`` keeps system scope. Where it does not, a compare-and-swap loop stands in."""
    has_exact_root: ClassVar[bool] = True

    @property
    @abstractmethod
    def features(self) -> str: ...

    def syncscope(self, scope: ops.Scope) -> str:
        return f'syncscope("{self.scopes[scope]}") ' if scope in self.scopes else ""

    def fence(self, w: Writer, scope: ops.Scope, ordering: str = "seq_cst") -> None:
        w.do(f"fence {self.syncscope(scope)}{ordering}")

    @abstractmethod
    def coordinate(self, w: Writer, kind: ops.CoordinateKind, axis: int) -> Operand:
        """An i32, for any kind but ``range_dim``."""

    @abstractmethod
    def dynamic_shared_bytes(self, w: Writer) -> Operand: ...

    @abstractmethod
    def math(self, w: Writer, name: str, *args: Operand) -> Operand:
        """A function of C's maths library, on floats or doubles."""

    @abstractmethod
    def barrier(self, w: Writer) -> None: ...

    @abstractmethod
    def barrier_vote(self, w: Writer, kind: ops.BarrierKind, predicate: Operand) -> Operand: ...

    @abstractmethod
    def warp_sync(self, w: Writer, mask: Operand) -> None: ...

    @abstractmethod
    def active_mask(self, w: Writer) -> Operand: ...

    @abstractmethod
    def vote(self, w: Writer, kind: ops.VoteKind, mask: Operand, predicate: Operand) -> Operand: ...

    @abstractmethod
    def shuffle_word(
        self, w: Writer, kind: ops.ShuffleKind, mask: Operand, word: Operand, lane: Operand, width: Operand
    ) -> Operand: ...

    @abstractmethod
    def print(self, w: Writer, format: str, args: Sequence[Operand]) -> None:
        """Each argument is an i32, an i64, a double or a pointer to a string."""

    @abstractmethod
    def fail(self, w: Writer, message: str, span: Span) -> None:
        """Report a failed assertion and stop the kernel."""

    def shuffle(
        self, w: Writer, kind: ops.ShuffleKind, mask: Operand, value: Operand, lane: Operand, width: Operand
    ) -> Operand:
        """The hardware moves 32 bits at a time."""
        bits = w.to_bits(value)
        moved = self.shuffle_word(w, kind, mask, w.resize(bits, "i32"), lane, width)
        if bits.bits == 64:
            high = self.shuffle_word(w, kind, mask, w.resize(w.binary("lshr", bits, 32), "i32"), lane, width)
            moved = w.binary("or", w.binary("shl", w.resize(high, "i64"), 32), w.resize(moved, "i64"))
        return w.from_bits(moved, value.type)

    def match(self, w: Writer, kind: ops.MatchKind, mask: Operand, bits: Operand) -> Operand:
        """``bits`` is an i32 or an i64."""

        def step(equal: Operand, other: Operand, bit: Operand) -> Operand:
            return w.select(w.binary("icmp eq", other, bits), w.binary("or", equal, bit), equal)

        equal = self._fold_lanes(w, mask, bits, i32(0), step)
        if kind == "any":
            return equal
        return w.select(w.binary("icmp eq", equal, self.vote(w, "ballot", mask, TRUE)), equal, i32(0))

    def reduce(self, w: Writer, kind: ops.ReduceKind, type: Type, mask: Operand, value: Operand) -> Operand:
        def step(total: Operand, other: Operand, _: Operand) -> Operand:
            if kind in ("min", "max"):
                return w.overloaded(("s" if type.is_signed else "u") + kind, total, other)
            return w.binary(kind, total, other)

        # The others are idempotent, so a lane's own value may be counted twice.
        return self._fold_lanes(w, mask, value, value.like(0) if kind in ("add", "xor") else value, step)

    def _fold_lanes(
        self,
        w: Writer,
        mask: Operand,
        value: Operand,
        start: Operand,
        step: Callable[[Operand, Operand, Operand], Operand],
    ) -> Operand:
        """``step(total, that lane's value, that lane's bit)`` for each lane that takes part."""
        with w.loop([self.vote(w, "ballot", mask, TRUE), start], ["lanes", "total"]) as loop:
            lanes, total = loop.params
            loop.leave_unless(w.binary("icmp ne", lanes, 0))
            lane = w.overloaded("cttz", lanes, TRUE)
            bit = w.binary("shl", i32(1), lane)
            other = self.shuffle(w, "idx", mask, value, lane, i32(WARP_SIZE))
            loop.following = w.binary("xor", lanes, bit), step(total, other, bit)
        return total
