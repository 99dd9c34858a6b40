"""The machine instructions that each operation of a kernel would become, with no compiler to ask."""

from __future__ import annotations

import re
from collections.abc import Callable

from kraise_lab.analysis.widths import needing_high_bits
from kraise_lab.hardware import functions
from kraise_lab.hardware.functions import Price
from kraise_lab.hardware.loopwork import Loopwork
from kraise_lab.hardware.speeds import ARITHMETIC_LATENCY, BARRIER_LATENCY, SHARED_LATENCY
from kraise_lab.ir import Op, Program, Space, Type, Value, ops

_FREE = Price()
_PLAIN = Price(1, latency=ARITHMETIC_LATENCY)
"""Integer sums and products can go to either of two units."""
_LOGIC = _PLAIN._replace(integer=1)
_SINGLE = _PLAIN._replace(float32=1)
_DOUBLE = Price(1, float64=1, latency=2 * ARITHMETIC_LATENCY)
_SPECIAL = Price(1, special=1, latency=4 * ARITHMETIC_LATENCY)
_FAST = Price(2, special=1, latency=5 * ARITHMETIC_LATENCY)

_SUMS, _BITWISE = ("add", "sub"), ("and", "or", "xor", "not")
_ONE_STEP = {*_BITWISE, "shl", "shr", "abs", "min", "max", "select", "eq", "ne", "lt", "le", "gt", "ge"}
_ONE_STEP |= {"signbit", "copysign", "isnan", "isinf", "isfinite", "saturate", "fdim", "ldexp"}
_HAVE_FAST_FORMS = {
    "div",
    "sqrt",
    "rsqrt",
    "exp",
    "exp2",
    "exp10",
    "log",
    "log2",
    "log10",
    "sin",
    "cos",
    "tan",
    "tanh",
    "pow",
}
_HAVE_SLOW_PATHS = ("div", "sqrt", "sin", "cos", "tan", "pow", "fmod")
_LONG_ARM = 8
# The IR gives a fast form the meaning of the accurate one, so only the source tells them apart.
_FAST_CALL = re.compile(r"(__[a-z0-9]+f|[\w.]*fast_\w+)\s*\(")
_FLOPS = {"add": 1, "sub": 1, "mul": 1, "div": 1, "sqrt": 1, "rsqrt": 1, "fma": 2}


def _times(price: Price, factor: float) -> Price:
    return Price(*(factor * part for part in price))


def _name(op: Op) -> str:
    """Without its way of rounding."""
    return op.intrinsic.partition("_")[0] if isinstance(op, ops.Apply) else ""


def flops(op: Op) -> int:
    return _FLOPS.get(_name(op), 0) if isinstance(op, ops.Apply) and op.result.type.is_float else 0


class Prices:
    def __init__(
        self, program: Program, loops: Loopwork, fits: Callable[[Value], bool], fastmath: bool
    ) -> None:
        """``fits`` says whether an integer's range is that of 32 bits."""
        self._loops, self._fits, self._fastmath = loops, fits, fastmath
        self._high_bits = needing_high_bits(program)
        self._fused: set[Op] = set()
        self._fuse()

    def of(self, op: Op) -> Price:
        """For one run, before loops are unrolled. An access's wait for memory is not in it."""
        match op:
            case _ if op in self._fused:
                return _FREE
            case ops.Apply():
                return self._arithmetic(op)
            case ops.Access():
                return self._access(op)
            case ops.Coordinate():
                return _PLAIN if op.kind in ("thread", "block") else _FREE
            case ops.If():
                # A jump also needs a point where lanes meet.
                return _FREE if self._loops.is_constant(op.condition) else Price(1 + self.jumps(op))
            case ops.Barrier() | ops.GridSync() | ops.Fence():
                return Price(1, latency=BARRIER_LATENCY)
            case ops.Shuffle() | ops.Match() | ops.WarpReduce():
                return Price(1 + (op.value.type.size > 4), latency=SHARED_LATENCY)
            case ops.Vote() | ops.ActiveMask() | ops.WarpSync() | ops.Print():
                return _LOGIC
        return _FREE

    def jumps(self, op: Op) -> bool:
        """A short arm is predicated instead. Some exact functions jump to a slow path for rare arguments."""
        if isinstance(op, ops.If):
            size = sum(1 for arm in op.regions for _ in arm.walk())
            return size >= _LONG_ARM and not self._loops.is_constant(op.condition)
        is_slow = functions.ALIKE.get(_name(op), _name(op)) in _HAVE_SLOW_PATHS and op.result.type.is_float
        return is_slow and self.of(op).issue > 2 * _FAST.issue

    def _access(self, op: ops.Access) -> Price:
        loops, targets = self._loops, self._loops.graph.targets[op]
        if loops.in_registers.issuperset(targets):
            return _FREE
        # Where the trips are written out and the address moves evenly, it is an offset in the instruction.
        loop = loops.loop_of(op)
        is_offset = loop and loop not in loops.bends(op)
        axes = sum(not loops.is_constant(subscript.index) for subscript in op.address.subscripts)
        address = axes + any(buffer.space is Space.GLOBAL for buffer in targets) / 2
        return Price(1 + address / (loops.unrolling(loop) if loop and is_offset else 1))

    def _fuse(self) -> None:
        """One instruction multiplies and adds, adds three integers, shifts and adds, or mixes three masks."""
        loops = self._loops
        for op in loops.graph.ops:
            name = _name(op)
            if name not in (*_SUMS, *_BITWISE):
                continue
            if op.result.type.is_float:
                partners: tuple[str, ...] = ("mul",)
            elif name in _SUMS:
                partners = ("mul", "shl", *_SUMS)
            else:
                partners = (*_BITWISE, "eq", "ne", "lt", "le", "gt", "ge")
            inner = [
                other
                for value in op.operands
                if (other := loops.graph.definitions.get(value))
                and len(loops.users[value]) == 1
                and loops.share(other) == loops.share(op)
            ]
            if name == "or" and sorted(map(_name, inner)) == ["shl", "shr"]:
                self._fused.update(inner)  # A rotation.
                continue
            whole = (
                o for o in inner if not any(loops.graph.definitions.get(v) in self._fused for v in o.operands)
            )
            self._fused.update([other for other in whole if _name(other) in partners][:1])

    def _arithmetic(self, op: ops.Apply) -> Price:
        name, type = _name(op), op.args[-1].type
        if name == "cast":
            return self._conversion(type, op.result.type)
        if name == "bitcast" or (name == "not" and type is Type.BOOL):
            return _FREE
        return self._float(op, name, type) if type.is_float else self._integer(op, name, type)

    @staticmethod
    def _conversion(source: Type, target: Type) -> Price:
        if Type.BOOL in (source, target):
            return _LOGIC
        if source.is_integer and target.is_integer:
            return _FREE if target.size >= 4 else _times(_LOGIC, 0.5)
        return _SPECIAL if target.is_integer or Type.F64 in (source, target) else _LOGIC

    def _float(self, op: ops.Apply, name: str, type: Type) -> Price:
        step, constant = _DOUBLE if type is Type.F64 else _SINGLE, op.args[-1].constant
        if name in ("neg", "abs"):
            return _FREE
        if name in (*_SUMS, "mul", "fma") or (name == "pow" and constant in (1, 2, 3, 4)):
            return step
        if name == "div" and constant and float(constant).hex().partition("p")[0].endswith("0" * 13):
            return step  # By a power of two.
        if name in _ONE_STEP:
            return _LOGIC if type is not Type.F64 else _DOUBLE._replace(issue=2)
        is_fast = self._fastmath or _FAST_CALL.match(op.span.user.text)
        if type is not Type.F64 and name in _HAVE_FAST_FORMS and is_fast:
            return _times(_FAST, 2) if name in ("tan", "pow") else _FAST
        table = functions.FLOAT64 if type is Type.F64 else functions.FLOAT32
        return table.get(functions.ALIKE.get(name, name), table["exp"])

    def _integer(self, op: ops.Apply, name: str, type: Type) -> Price:
        values = (*op.args, op.result)
        is_wide = type.size == 8 and not all(map(self._fits, values))
        is_wide = is_wide and (op.result in self._high_bits or op.result.type is Type.BOOL)
        if name in ops.DIVISIONS:
            divisor = op.args[1].constant
            if divisor and abs(int(divisor)).bit_count() == 1:
                return _times(_LOGIC, 1 + (name in ("div", "rem") and type.limits[0] < 0) + is_wide)
            table = functions.LONG_INTEGERS if is_wide else functions.INTEGERS
            return table["div7" if self._loops.is_constant(op.args[1]) else "div"]
        if name in ("popc", "clz", "ffs", "brev"):
            return _times(_SPECIAL, 1 + is_wide)
        price = _LOGIC if name in _ONE_STEP else _PLAIN._replace(integer=0.5 * (name in _SUMS))
        return _times(price, 3 if name in ("mul", "mulhi", "pow") else 2) if is_wide else price
