"""Programs, built straight in the kernel IR, that use every operation and intrinsic.

Each comes with arguments and the values that it must leave, worked out in NumPy.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np

from kraise_lab.errors import Source, Span
from kraise_lab.ir import (
    Address,
    ArrayParam,
    Builder,
    Geometry,
    ScalarParam,
    Space,
    Subscript,
    Type,
    Value,
    ops,
)
from kraise_lab.ir.bessel import BESSEL
from kraise_lab.ir.directed import DIRECTED
from kraise_lab.ir.intrinsics import INTRINSICS, SCALARS, evaluate, result_type

SOURCE = Source("<test>", "")
I32, U32, I64 = Type.I32, Type.U32, Type.I64
THREADS = 256
WARP_THREADS = 128
TYPES = [type for type in Type if type in SCALARS]


@dataclass
class Check:
    label: str
    array: np.ndarray
    wanted: np.ndarray
    defined: np.ndarray | bool = True
    ulps: int = 0
    least_scale: np.ndarray | float = 0
    """Smaller results get the error that one of this size would."""


@dataclass
class Trial:
    program: object
    geometry: Geometry
    args: list
    checks: list = field(default_factory=list)

    def assert_right(self):
        assert self.checks
        wrong = []
        with np.errstate(all="ignore"):
            for check in self.checks:
                bad = np.flatnonzero(~_agree(check) & check.defined)
                if bad.size:
                    got, wanted = check.array.ravel()[bad[:3]], check.wanted.ravel()[bad[:3]]
                    wrong.append(f"{check.label} at {bad[:3]}: {got}, not {wanted}")
        assert not wrong, "\n".join(wrong)


def _agree(check):
    type = Type.of(check.array.dtype)
    if not type.is_float:
        return check.array == check.wanted
    got, wanted = check.array.astype("f8"), check.wanted.astype("f8")
    same = (got == wanted) & (np.signbit(got) == np.signbit(wanted)) | np.isnan(got) & np.isnan(wanted)
    epsilon = {Type.F16: 2**-10, Type.BF16: 2**-7, Type.F32: 2**-23, Type.F64: 2**-52}[type]
    scale = np.maximum(np.abs(wanted), check.least_scale)
    near = np.isfinite(wanted) & (np.abs(got - wanted) <= check.ulps * epsilon * scale)
    return same | near if check.ulps else same


class Kernel(Builder):
    def __init__(self, name="k", threads=THREADS):
        super().__init__(name, Span(SOURCE, 1))
        self.threads, self.params, self.args, self.checks = threads, [], [], []
        self.t = self.coordinate("thread", 0)

    def argument(self, array):
        buffer = self.buffer(f"a{len(self.args)}", Space.GLOBAL, array.dtype, (None,) * array.ndim)
        self.params.append(ArrayParam(buffer.name, buffer))
        self.args.append(array)
        return buffer

    def address(self, buffer, index=None, unit=None, ref=None):
        index = self.cast(index or self.t, I64)
        subscript = Subscript(index, None, self.constant(1, I64))
        ref = ref or self.reference(buffer)
        return Address(ref, self.constant(0, I64), unit or buffer.dtype.itemsize, (subscript,))

    def each(self, array):
        """Each thread's element of a new argument."""
        return self.load(self.address(self.argument(array)), Type.of(array.dtype))[0]

    def result(self, label, wanted, defined=True, ulps=0, first=None):
        array = np.zeros_like(wanted) if first is None else first.copy()
        self.checks.append(Check(label, array, wanted, defined, ulps))
        return self.argument(array)

    def expect(self, label, value, wanted, defined=True, ulps=0):
        wanted = np.broadcast_to(wanted, self.threads).astype(value.type.dtype)
        self.store(self.address(self.result(label, wanted, defined, ulps)), [value])

    def trial(self, geometry=None):
        geometry = geometry or Geometry((1, 1, 1), (self.threads, 1, 1))
        return Trial(self.finish(self.params), geometry, self.args, self.checks)


def edge_values(type):
    if type is Type.BOOL:
        return np.arange(16) % 2 == 1
    if type.is_float:
        finite = [0.0, -0.0, 1, -1, 0.5, -2.5, 0.1, -0.7, 1.5, 3, 7.25, 1000, 0.49999997]
        return np.array([*finite, np.inf, -np.inf, np.nan]).astype(type.dtype)
    low, high = type.limits
    numbers = [0, 1, 2, 3, 5, 7, 8, 100, -1, -2, -7, -100, low, low + 1, high, high // 3]
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(type.dtype)


_EXACT = {"add", "sub", "mul", "div", "rem", "floordiv", "mod", "neg", "abs", "sqrt", "copysign", "nextafter"}
_EXACT |= {"floor", "ceil", "trunc", "rint", "round", "select", "cast", "bitcast"}
_EXACT |= {intrinsic.name for intrinsic in DIRECTED}


def _defined(name, args, type, result):
    a, b = args[0], args[-1]
    if type.is_integer and name in ops.DIVISIONS:
        return b != 0
    if name in ("shl", "shr"):
        return (b >= 0) & (b < type.bits)
    if name == "cast" and type.is_float and result.is_integer:
        return (a.astype("f8") > result.limits[0] - 1) & (a.astype("f8") < result.limits[1])
    if name in ("lgamma", "tgamma"):
        # SciPy and C differ at the poles.
        return (a.astype("f8") > 0) | (a.astype("f8") % 1 > 0)
    return True


def intrinsics(type, targets=TYPES):
    """Every intrinsic that takes the type, on every pair of sixteen awkward values."""
    b, values = Kernel(), edge_values(type)
    arrays = [np.repeat(values, 16), np.tile(values, 16), np.roll(np.tile(values, 16), 5)]
    operands = [b.each(array) for array in arrays]
    flags = np.arange(THREADS) % 3 == 0

    def check(name, values, args, target=None):
        result = result_type(name, [value.type for value in values], target)
        with np.errstate(all="ignore"):
            wanted, defined = evaluate(name, args, result), _defined(name, args, type, result)
        value = b.apply(name, *values, to=target)
        b.expect(f"{name} {type} -> {result}", value, wanted, defined, 0 if name in _EXACT else 8)
        if name == "lgamma":
            # Below zero it is a difference of logarithms, which cancel near its roots (one is at -2.457).
            b.checks[-1].least_scale = np.where(args[0].astype("f8") < 0, 1, 0)
        if INTRINSICS[name] in BESSEL:
            # From 8 on, CUDA bounds only the absolute error.
            b.checks[-1].least_scale = np.where(abs(args[0]) < 8, 1, 4096 if type is Type.F64 else 4)

    for name, intrinsic in INTRINSICS.items():
        if type not in intrinsic.accepts:
            continue
        if name == "select":
            check(name, [b.each(flags), *operands[:2]], [flags, *arrays[:2]])
        elif name in ("cast", "bitcast"):
            for target in targets:
                if target in intrinsic.accepts and (name == "cast" or target.size == type.size):
                    check(name, operands[:1], arrays[:1], target)
        else:
            check(name, operands[: intrinsic.arity], arrays[: intrinsic.arity])
    if type.is_integer:
        for name, divisor in itertools.product(sorted(ops.DIVISIONS), (8, 7, -1, -4)):
            known = b.constant(divisor, type)
            check(name, [operands[0], known], [arrays[0], np.full(THREADS, known.constant, type.dtype)])
    for value in values:
        b.expect(f"literal {value}", b.constant(value.item(), type), value)
    return b.trial()


def _updated(kind, old, value, compare, type):
    if kind == "exch":
        return value
    if kind == "cas":
        return np.where(old.view(f"u{type.size}") == compare.view(f"u{type.size}"), value, old)
    if kind == "inc":
        return np.where(old >= value, 0, old + 1).astype(type.dtype)
    if kind == "dec":
        return np.where((old == 0) | (old > value), value, old - 1)
    return evaluate(kind, [old, value], type)


def atomics(type):
    """Every kind in every space. Neighbouring threads update neighbouring elements."""
    b, values = Kernel(), edge_values(type)
    old, new = np.repeat(values, 16), np.tile(values, 16)
    compare = np.where(np.arange(THREADS) % 2, old, new)
    first, value, comparand = b.each(old), b.each(new), b.each(compare)
    kinds = ["add", "sub", "min", "max", "exch", "cas"]
    kinds += ["and", "or", "xor"] * type.is_integer + ["inc", "dec"] * (type in (U32, Type.U64))
    shared = b.buffer("shared", Space.SHARED, type.dtype, (THREADS,))
    local = b.buffer("local", Space.LOCAL, type.dtype, (THREADS,))
    for kind, scope in zip(kinds, itertools.cycle(["device", "block", "system"])):
        with np.errstate(all="ignore"):
            wanted = _updated(kind, old, new, compare, type)
        # The sign of a zero is open in min and max.
        ulps = int(kind in ("min", "max"))
        for buffer in b.argument(old.copy()), shared, local:
            label, address = f"{kind} {type} {buffer.space.value}", b.address(buffer)
            b.store(address, [first])
            b.expect(
                f"{label} gives",
                b.atomic(kind, address, value, comparand if kind == "cas" else None, scope),
                old,
            )
            b.expect(f"{label} leaves", b.load(address, type)[0], wanted, ulps=ulps)
    total = b.result("contended", np.array([THREADS]).astype(type.dtype))
    b.atomic("add", b.address(total, b.constant(0, I32)), b.constant(1, type))
    return b.trial()


def _source_lanes(kind, amount, width):
    own = np.arange(WARP_THREADS)
    first = own // width * width
    source = {"idx": first + amount % width, "up": own - amount, "down": own + amount, "xor": own ^ amount}[
        kind
    ]
    # Only xor may read an earlier segment.
    return np.where((source < first + width) & ((source >= first) | (kind == "xor")), source, own)


def warps(moved=(Type.BOOL, Type.I8, Type.U16, Type.F32, I64, Type.F64), reduced=(I32, U32)):
    b, random = Kernel(threads=WARP_THREADS), np.random.default_rng(0)
    full, lanes = b.constant(-1, U32), np.arange(WARP_THREADS) % 32

    def emit(op, *args, type):
        return b.emit(op(*args, span=b.span), type).result

    def per_warp(function, array):
        return np.repeat(function(array.reshape(-1, 32), axis=1), 32)

    for type in moved:
        data = (random.integers(-3, 3, WARP_THREADS) * (2**33 + 1 if type.size == 8 else 1)).astype(
            type.dtype
        )
        data[:32] = data[0]
        value = b.each(data)
        for kind, (amount, width) in itertools.product(
            ("idx", "up", "down", "xor"), [(3, 32), (9, 8), (5, 16)]
        ):
            size = b.each(np.full(WARP_THREADS, width, "i4")) if width == 16 else b.constant(width, I32)
            shuffled = emit(ops.Shuffle, full, kind, value, b.constant(amount, I32), size, type=type)
            b.expect(f"shuffle {kind} {type} {width}", shuffled, data[_source_lanes(kind, amount, width)])
        rows = data.reshape(-1, 32)
        equal = ((rows[:, :, None] == rows[:, None, :]) << np.arange(32)).sum(2).ravel()
        b.expect(f"match any {type}", emit(ops.Match, full, "any", value, type=U32), equal)
        b.expect(
            f"match all {type}", emit(ops.Match, full, "all", value, type=U32), equal * (equal == 2**32 - 1)
        )
    flags = np.r_[[True] * 32, [False] * 32, random.random(WARP_THREADS - 64) < 0.5]
    flag, ayes = b.each(flags), per_warp(np.sum, flags << lanes)
    for kind, wanted in {"all": ayes == 2**32 - 1, "any": ayes > 0, "uni": ayes % (2**32 - 1) == 0}.items():
        b.expect(f"vote {kind}", emit(ops.Vote, full, kind, flag, type=Type.BOOL), wanted)
    ballot = emit(ops.Vote, full, "ballot", flag, type=U32)
    b.expect("ballot", ballot, ayes)
    functions = {"add": np.add, "min": np.minimum, "max": np.maximum}
    functions |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    for type in reduced:
        data = random.integers(-1000, 1000, WARP_THREADS).astype(type.dtype)
        value = b.each(data)
        for kind, function in functions.items():
            total = emit(ops.WarpReduce, full, kind, value, type=type)
            b.expect(f"reduce {kind} {type}", total, per_warp(function.reduce, data))
    with b.inside(b.branch(flag).then):
        b.emit(ops.WarpSync(ballot, span=b.span))
        b.expect("active mask", emit(ops.ActiveMask, type=U32), ayes * flags)
        some = emit(ops.WarpReduce, ballot, "add", b.t, type=I32)
        b.expect("partial reduce", some, per_warp(np.sum, np.arange(WARP_THREADS) * flags) * flags)
    for array in flags, np.ones(WARP_THREADS, bool), np.zeros(WARP_THREADS, bool):
        for kind, wanted in {"and": array.all(), "or": array.any(), "count": array.sum()}.items():
            type = I32 if kind == "count" else Type.BOOL
            b.expect(f"barrier {kind}", emit(ops.Barrier, kind, b.each(array), type=type), wanted)
    return b.trial()


def memory():
    b, t = Kernel(), np.arange(THREADS)
    odd = b.cast(b.apply("and", b.t, b.constant(1, I32)), Type.BOOL)
    floats = np.arange(4 * THREADS, dtype="f4")
    wide = b.argument(floats)
    quad = b.load(b.address(wide, unit=16), Type.F32, 4)
    b.store(b.address(b.result("wide", floats.reshape(-1, 4)[:, ::-1].ravel()), unit=16), quad[::-1])

    grid = np.arange(6 * THREADS, dtype="i2").reshape(THREADS, 6)[::-1, ::2]
    strided = b.argument(grid)
    indices = b.apply("not", b.cast(b.t, I64)), b.constant(-2, I64)
    subscripts = tuple(
        Subscript(i, b.extent(strided, n), b.stride(strided, n)) for n, i in enumerate(indices)
    )
    address = Address(b.reference(strided), b.constant(0, I64), 2, subscripts)
    b.expect("strided", b.load(address, Type.I16, volatile=True)[0], grid[~t, -2])

    dynamic = b.buffer("dynamic", Space.SHARED, np.dtype("u1"), (None,))
    b.expect("dynamic bytes", b.extent(dynamic, 0), 60_000)
    far = b.apply("add", b.t, b.constant(14_000, I32))
    b.store(b.address(dynamic, far, unit=4), [quad[1]], volatile=True)
    for scope in "block", "device", "system":
        b.emit(ops.Fence(scope=scope, span=b.span))
    b.emit(ops.Barrier(span=b.span))
    neighbour = b.apply("xor", far, b.constant(1, I32))
    b.expect("dynamic", b.load(b.address(dynamic, neighbour, unit=4), Type.F32)[0], floats[4 * (t ^ 1) + 1])

    table = b.buffer("table", Space.CONSTANT, floats.dtype, (THREADS,), -floats[:THREADS])
    local = b.buffer("local", Space.LOCAL, floats.dtype, (THREADS,))
    b.store(b.address(local), [quad[2]])
    either = b.apply("select", odd, b.reference(table), b.reference(local))
    b.expect("either", b.load(b.address(table, ref=either), Type.F32)[0], np.where(t % 2, -t, 4 * t + 2))
    b.expect("same ref", b.apply("eq", either, b.reference(table)), t % 2)
    maybe = b.apply("select", odd, b.reference(None), b.reference(dynamic))
    b.expect("null", b.apply("ne", maybe, b.reference(None)), t % 2 == 0)

    record = np.dtype([("flag", "?"), ("number", "f8")], align=True)
    fields = Value(Type.BOOL), Value(Type.F64)
    b.params.append(ScalarParam("record", record, tuple(zip((0, 8), fields, strict=True))))
    b.args.append(np.array((True, 2.5), record)[()])
    b.expect("flag", fields[0], True)
    b.expect("number", fields[1], 2.5)

    unset, count = b.variable(I32, "unset"), b.variable(I32, "count")
    b.set(count, b.constant(0, I32))
    loop = b.loop()
    with b.inside(loop.header):
        loop.condition = b.apply("le", b.get(count), b.t)
    with b.inside(loop.body):
        b.set(unset, b.get(count))
        b.set(count, b.apply("add", b.get(count), b.constant(3, I32)))
    b.expect("loop", b.read(b.get(unset), "unset"), t // 3 * 3)
    b.emit(ops.Assert(b.apply("lt", b.t, b.constant(THREADS, I32)), 'a "quoted" 100%', span=b.span))
    return b.trial(Geometry((1, 1, 1), (THREADS, 1, 1), shared_bytes=60_000))


def ragged_grid():
    """An ndrange that fills its last blocks in part, with grid-wide syncs."""
    geometry = Geometry((3, 2, 2), (16, 4, 2), (37, 5, 3))
    b, count = Kernel(), 37 * 5 * 3
    index = b.constant(0, I64)
    for axis in 2, 1, 0:
        block, size, thread = (
            b.cast(b.coordinate(kind, axis), I64) for kind in ("block", "block_dim", "thread")
        )
        along = b.apply("add", b.apply("mul", block, size), thread)
        index = b.apply("add", b.apply("mul", index, b.coordinate("range_dim", axis)), along)
    arrivals = b.address(b.result("arrivals", np.array([3 * count], "i4")), b.constant(0, I32))
    for round in 1, 2, 3:
        b.atomic("add", arrivals, b.constant(1, I32))
        b.emit(ops.GridSync(span=b.span))
        seen = b.result("seen", np.full(count, round * count + 3, "i4"))
        b.store(
            b.address(seen, index), [b.apply("add", b.load(arrivals, I32)[0], b.coordinate("grid_dim", 0))]
        )
        b.emit(ops.GridSync(span=b.span))
    return b.trial(geometry)


PRINTED = 'é "100%" -5 ff 4294967295 -9007199254740993  1.50 True A\n' + "-5," * 40 + "\n"


def printing():
    b = Kernel(threads=1)
    numbers = [
        (-5, "i1"),
        (-1, "i1"),
        (2**32 - 1, "u4"),
        (-(2**53) - 1, "i8"),
        (1.5, "f4"),
        (1, "?"),
        (65, "i8"),
    ]
    args = tuple(b.each(np.array([number], dtype)) for number, dtype in numbers)
    b.emit(ops.Print('é "100%%" %ld %x %u %d %5.2f %s %c\n', args, span=b.span))
    b.emit(ops.Print("%d," * 40 + "\n", args[:1] * 40, span=b.span))
    b.expect("went on", args[0], -5)
    return b.trial()


OPERATIONS = {function.__name__: function for function in (warps, memory, ragged_grid, printing)}
