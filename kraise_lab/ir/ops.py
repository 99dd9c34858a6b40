"""The operations of the kernel IR. Each is written from the point of view of one thread."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kraise_lab.ir.forms import Form
from kraise_lab.ir.forms import Name as Name
from kraise_lab.ir.program import Address, Buffer, Op, Region, Value
from kraise_lab.ir.types import Type

CoordinateKind: TypeAlias = Literal["thread", "block", "block_dim", "grid_dim", "range_dim"]
Scope: TypeAlias = Literal["block", "device", "system"]
Order: TypeAlias = Literal["relaxed", "acquire", "release", "acq_rel", "seq_cst"]
AtomicKind: TypeAlias = Literal["add", "sub", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"]
BarrierKind: TypeAlias = Literal["sync", "and", "or", "count"]
ShuffleKind: TypeAlias = Literal["idx", "up", "down", "xor"]
VoteKind: TypeAlias = Literal["all", "any", "uni", "ballot"]
MatchKind: TypeAlias = Literal["any", "all"]
ReduceKind: TypeAlias = Literal["add", "min", "max", "and", "or", "xor"]

WARP_SIZE = 32
SHUFFLE_WIDTHS = (1, 2, 4, 8, 16, 32)
CALL_RESULT = "the result of the call"
"""Stands for a variable's name in a ``Read`` of what a function returned."""


@dataclass(eq=False)
class Apply(Op):
    """A pure function from the table in ``ir.intrinsics``."""

    intrinsic: str
    args: tuple[Value, ...]
    no_wrap: bool = False
    """C++ signed arithmetic, division included: it still wraps, but the checker warns when it does."""

    @property
    def operands(self) -> tuple[Value, ...]:
        return self.args

    @property
    def may_divide_by_zero(self) -> bool:
        return self.intrinsic in DIVISIONS and self.result.type.is_integer and not self.args[1].constant


@dataclass(eq=False)
class Undefined(Op):
    """The value of a variable that was never assigned."""


@dataclass(eq=False)
class Read(Op):
    """The identity. It marks where the source reads a variable that may hold an undefined value."""

    value: Value
    variable: str


@dataclass(eq=False)
class Coordinate(Op):
    """An i32. ``range_dim`` is how many threads exist along the axis: the ndrange, else grid times block.

    As that can pass 32 bits, ``range_dim`` alone is an i64.
    """

    kind: CoordinateKind
    axis: int


@dataclass(eq=False)
class Reference(Op):
    """The ref of a buffer, or the null ref."""

    buffer: Buffer | None


@dataclass(eq=False)
class Extent(Op):
    """The i64 length of an axis that the launch decides."""

    buffer: Buffer
    axis: int


@dataclass(eq=False)
class Stride(Op):
    """The i64 step, in elements, along an axis of an array argument. It may be zero or negative."""

    buffer: Buffer
    axis: int


@dataclass(eq=False, kw_only=True)
class MemoryOp(Op):
    """The base of accesses and fences. Orders and scopes mean what they do in C++ and PTX."""

    order: Order | None = None
    """None on an access that is not atomic."""
    scope: Scope = "device"
    """The threads among which it is atomic and ordered."""

    @property
    def acquires(self) -> bool:
        return self.order in ("acquire", "acq_rel", "seq_cst") and not isinstance(self, Store)

    @property
    def releases(self) -> bool:
        return self.order in ("release", "acq_rel", "seq_cst") and not isinstance(self, Load)


@dataclass(eq=False)
class Access(MemoryOp):
    """The base of the operations that touch memory."""

    address: Address
    volatile: bool = field(default=False, kw_only=True)
    packed: bool = field(default=False, kw_only=True)
    """A wide access that is no fault if aligned only as one element is, like NumPy's complex numbers."""
    caching: str = field(default="", kw_only=True)
    """PTX's cache operator for one number in global memory, such as "cg". It changes no value."""

    @property
    def is_atomic(self) -> bool:
        return self.order is not None

    @property
    def polls(self) -> bool:
        """Whether it is a way to see what other threads do meanwhile."""
        return bool(self.results) and (self.volatile or self.is_atomic)

    @property
    def element(self) -> Type:
        return self.results[0].type

    @property
    def count(self) -> int:
        """How many consecutive elements are touched."""
        return len(self.results)

    @property
    def alignment(self) -> int:
        """What the address must be a multiple of."""
        return self.element.size * (1 if self.packed else self.count)


@dataclass(eq=False)
class Load(Access):
    """Has several results for a wide access, such as a ``float4`` or a complex number."""


@dataclass(eq=False)
class Store(Access):
    values: tuple[Value, ...]
    ignored: int = 0
    """The bits that need not be defined: padding, and the neighbours that a bit-field's write puts back."""

    @property
    def element(self) -> Type:
        return self.values[0].type

    @property
    def count(self) -> int:
        return len(self.values)


@dataclass(eq=False)
class Atomic(Access):
    """Updates one element and gives its old value. Float ``min`` and ``max`` ignore a NaN."""

    kind: AtomicKind
    value: Value
    compare: Value | None = None
    """For ``cas``: the value is stored if the old bits equal these."""
    order: Order = field(default="relaxed", kw_only=True)
    vector: int = field(default=1, kw_only=True)
    """How many elements one instruction updates from here on. Each of the others has its own operation."""

    @property
    def alignment(self) -> int:
        return self.element.size * self.vector


@dataclass(eq=False, kw_only=True)
class Fence(MemoryOp):
    order: Order = "seq_cst"


@dataclass(eq=False)
class Barrier(Op):
    """A block barrier. With a predicate it gives a bool (``and``, ``or``) or an i32 (``count``)."""

    kind: BarrierKind = "sync"
    predicate: Value | None = None


@dataclass(eq=False)
class GridSync(Op):
    """A barrier for every thread of the launch."""

    predicate: Value | None = None
    """With one, it gives whether that holds in every thread. Only ``transforms.interleave`` asks."""


@dataclass(eq=False)
class WarpOp(Op):
    """The base of the operations that the lanes named by a u32 mask do together."""

    mask: Value


@dataclass(eq=False)
class WarpSync(WarpOp):
    """The one warp operation that orders memory."""


@dataclass(eq=False)
class Shuffle(WarpOp):
    """CUDA's ``__shfl*_sync``. ``lane`` (a source lane, a delta or an xor mask) and ``width`` are i32."""

    kind: ShuffleKind
    value: Value
    lane: Value
    width: Value


@dataclass(eq=False)
class Vote(WarpOp):
    """Gives a u32 for ``ballot``, otherwise a bool."""

    kind: VoteKind
    predicate: Value


@dataclass(eq=False)
class Match(WarpOp):
    """Gives a u32. ``any``: the lanes whose bits equal ours. ``all``: the lanes if all are equal, else 0."""

    kind: MatchKind
    value: Value


@dataclass(eq=False)
class WarpReduce(WarpOp):
    """CUDA's ``__reduce_*_sync``, on an i32 or a u32."""

    kind: ReduceKind
    value: Value


@dataclass(eq=False)
class ActiveMask(Op):
    """A u32 of the lanes that came here along the same path as this one."""


@dataclass(eq=False)
class Print(Op):
    """``format`` is C's. Each conversion takes one argument, whose IR type replaces any length modifier.

    ``%s`` takes only a bool, and prints ``True`` or ``False``.
    """

    format: str
    args: tuple[Value, ...]


@dataclass(eq=False)
class Assert(Op):
    condition: Value
    message: str

    @property
    def complaint(self) -> str:
        return f"assertion failed: {self.message}" if self.message else "assertion failed"


@dataclass(eq=False)
class Record(Op):
    """A source variable has changed. Only a program lowered with ``records`` has these and statements."""

    variable: Name
    path: str
    """A part of it, such as ``.x`` or ``[2]``. With none, all its earlier records are void."""
    held: Value | Address | None
    """An address for a pointer, an array and whatever lives in memory."""
    form: Form | None = None
    axes: tuple[Value, ...] = ()


@dataclass(eq=False)
class Statement(Op):
    """A statement, or the test of a branch or a loop, has run. Each variable is as its records left it."""

    scope: Name | None


@dataclass(eq=False)
class Renew(Op):
    """A local array is declared in a loop, so what earlier trips left in it is undefined."""

    buffer: Buffer


@dataclass(eq=False)
class If(Op):
    """Its results are the yields of the region that ran."""

    condition: Value
    then: Region
    otherwise: Region

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.then, self.otherwise


@dataclass(eq=False)
class Loop(Op):
    """``params`` start as ``initial``. Each trip runs ``header``, which yields ``(condition, *results)``.

    If the condition is false the loop ends with those results. Otherwise ``body``, which also sees the
    header's values, runs and yields the next ``params``.
    """

    initial: tuple[Value, ...]
    params: tuple[Value, ...]
    header: Region
    body: Region
    remark: str = ""
    """Why a transform made it, for those who read the code."""

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.header, self.body

    @property
    def condition(self) -> Value:
        return self.header.yields[0]

    @property
    def exits(self) -> tuple[Value, ...]:
        return self.header.yields[1:]


PURE = (Apply, Undefined, Read, Coordinate, Reference, Extent, Stride)

REMARKS = (Record, Statement, Renew)
"""They tell the simulator about the source, and compute nothing."""

ALL: tuple[type[Op], ...] = (
    *PURE,
    *(Load, Store, Atomic, Fence, Barrier, GridSync),
    *(WarpSync, Shuffle, Vote, Match, WarpReduce, ActiveMask),
    *(Print, Assert, If, Loop),
    *REMARKS,
)
"""What the simulator handles. ``transforms.lower`` takes out those that a back end need not."""

MASKS = frozenset({"and", "or", "shl", "shr"})
"""One operand can make the undefined bits of the other irrelevant."""
DIVISIONS = frozenset({"div", "rem", "floordiv", "mod"})


def orders_memory(op: Op) -> bool:
    """Whether it is a fence, or an atomic access that is not relaxed."""
    return isinstance(op, MemoryOp) and (op.acquires or op.releases)
