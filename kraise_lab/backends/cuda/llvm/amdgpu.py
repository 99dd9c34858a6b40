"""AMD GPUs: AMDGCN intrinsics, and ROCm's OCML and OCKL libraries for maths and printing.

A warp keeps its 32 lanes. Where a wave has 64, it holds two warps, and each sees only its own half.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from kraise_lab.backends.cuda.llvm.target import CONSTANT, GLOBAL, SHARED, Target
from kraise_lab.backends.llvm.writer import TRUE, Operand, Writer, i32, i64, pointer_type
from kraise_lab.errors import Span
from kraise_lab.ir import ops
from kraise_lab.ir.ops import WARP_SIZE
from kraise_lab.versions import of_llvm

WAVE_SIZES = {
    **dict.fromkeys(("gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"), 64),
    **dict.fromkeys(("gfx1030", "gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151"), 32),
    **dict.fromkeys(("gfx1200", "gfx1201"), 32),
}
AMD_GPUS = {
    "MI100": "gfx908",
    "MI250X": "gfx90a",
    "MI300X": "gfx942",
    "MI355X": "gfx950",
    "RX 7900": "gfx1100",
    "RX 9070": "gfx1201",
}

# Offsets among the arguments that the runtime appends, from code object version 5 on.
_GRID_DIM, _BLOCK_DIM, _DYNAMIC_SHARED = 0, 12, 120
# LLVM expands these itself to full accuracy, for floats.
_EXPANDED = frozenset({"exp", "exp2", "log", "log2", "log10"})
_PRINTF_SLOTS = 7


class Amdgpu(Target):
    triple = "amdgcn-amd-amdhsa"
    calling_convention = "amdgpu_kernel"
    library = "ROCm's device libraries"
    stack_space = 5
    has_system_updates = True
    has_exact_root = of_llvm.has_exact_amd_maths()
    scopes: ClassVar[Mapping[ops.Scope, str]] = {"block": "workgroup", "device": "agent"}

    @property
    def features(self) -> str:
        return f"+wavefrontsize{WAVE_SIZES[self.arch]}"

    def _hidden_argument(self, w: Writer, type: str, offset: int) -> Operand:
        address = w.advance(w.call(pointer_type(CONSTANT), "llvm.amdgcn.implicitarg.ptr"), i64(offset))
        return w.resize(w.value(type, f"load {type}, {address}"), "i32")

    def coordinate(self, w: Writer, kind: ops.CoordinateKind, axis: int) -> Operand:
        if kind == "grid_dim":
            return self._hidden_argument(w, "i32", _GRID_DIM + 4 * axis)
        if kind == "block_dim":
            return self._hidden_argument(w, "i16", _BLOCK_DIM + 2 * axis)
        return w.call(
            "i32", f"llvm.amdgcn.{'workitem' if kind == 'thread' else 'workgroup'}.id.{'xyz'[axis]}"
        )

    def dynamic_shared_bytes(self, w: Writer) -> Operand:
        return self._hidden_argument(w, "i32", _DYNAMIC_SHARED)

    def math(self, w: Writer, name: str, *args: Operand) -> Operand:
        if name in _EXPANDED and args[0].type == "float" and of_llvm.has_exact_amd_maths():
            return w.overloaded(name, *args)
        return w.call(args[0].type, f"__ocml_{name}_f{args[0].bits}", *args)

    def barrier(self, w: Writer) -> None:
        self.fence(w, "block", "release")
        w.call("void", "llvm.amdgcn.s.barrier")
        self.fence(w, "block", "acquire")

    def barrier_vote(self, w: Writer, kind: ops.BarrierKind, predicate: Operand) -> Operand:
        tally = w.variable("tally", SHARED, "internal {space} global i32 poison, align 4")
        order = f"{self.syncscope('block')}monotonic, align 4"
        counted = w.binary("xor", predicate, TRUE) if kind == "and" else predicate
        # The first barrier lets every thread finish reading the last tally.
        self.barrier(w)
        w.do(f"store atomic i32 0, {tally} {order}")
        self.barrier(w)
        w.value("i32", f"atomicrmw add {tally}, {w.resize(counted, 'i32')} {order}")
        self.barrier(w)
        count = w.value("i32", f"load i32, {tally}")
        return count if kind == "count" else w.binary("icmp eq" if kind == "and" else "icmp ne", count, 0)

    def warp_sync(self, w: Writer, mask: Operand) -> None:
        w.do('fence syncscope("wavefront") release')
        w.call("void", "llvm.amdgcn.wave.barrier")
        w.do('fence syncscope("wavefront") acquire')

    def _wave_lane(self, w: Writer) -> Operand:
        lane = w.call("i32", "llvm.amdgcn.mbcnt.lo", i32(-1), i32(0))
        return w.call("i32", "llvm.amdgcn.mbcnt.hi", i32(-1), lane) if WAVE_SIZES[self.arch] == 64 else lane

    def _ballot(self, w: Writer, predicate: Operand) -> Operand:
        type = f"i{WAVE_SIZES[self.arch]}"
        lanes = w.call(type, f"llvm.amdgcn.ballot.{type}", predicate)
        if type == "i64":
            lanes = w.binary("lshr", lanes, w.resize(w.binary("and", self._wave_lane(w), WARP_SIZE), type))
        return w.resize(lanes, "i32")

    def active_mask(self, w: Writer) -> Operand:
        return self._ballot(w, TRUE)

    def vote(self, w: Writer, kind: ops.VoteKind, mask: Operand, predicate: Operand) -> Operand:
        ayes = w.binary("and", self._ballot(w, predicate), mask)
        if kind == "ballot":
            return ayes
        if kind == "any":
            return w.binary("icmp ne", ayes, 0)
        unanimous = w.binary("icmp eq", ayes, w.binary("and", self.active_mask(w), mask))
        return unanimous if kind == "all" else w.binary("or", unanimous, w.binary("icmp eq", ayes, 0))

    def shuffle_word(
        self, w: Writer, kind: ops.ShuffleKind, mask: Operand, word: Operand, lane: Operand, width: Operand
    ) -> Operand:
        own, within = self._wave_lane(w), w.binary("sub", width, 1)
        first, last = w.binary("and", own, w.binary("xor", within, -1)), w.binary("or", own, within)
        if kind == "idx":
            source = w.binary("or", first, w.binary("and", lane, within))
        else:
            opcode = {"up": "sub", "down": "add", "xor": "xor"}[kind]
            source = w.binary(opcode, own, w.binary("and", lane, WARP_SIZE - 1))
            inside = (
                w.binary("icmp sge", source, first) if kind == "up" else w.binary("icmp sle", source, last)
            )
            source = w.select(inside, source, own)
        return w.call("i32", "llvm.amdgcn.ds.bpermute", w.binary("shl", source, 2), word)

    def print(self, w: Writer, format: str, args: Sequence[Operand]) -> None:
        message = w.call("i64", "__ockl_printf_begin", i64(0))
        parts = [w.string(format, GLOBAL), *args]
        for position, part in enumerate(parts, 1):
            is_last = i32(int(position == len(parts)))
            if part.type == "ptr":
                size = self._size_of_string(w, part)
                message = w.call("i64", "__ockl_printf_append_string_n", message, part, size, is_last)
            else:
                slots = [w.resize(w.to_bits(part), "i64"), *[i64(0)] * (_PRINTF_SLOTS - 1)]
                message = w.call("i64", "__ockl_printf_append_args", message, i32(1), *slots, is_last)

    def _size_of_string(self, w: Writer, string: Operand) -> Operand:
        with w.loop([i64(0)], ["length"]) as loop:
            character = w.value("i8", f"load i8, {w.advance(string, loop.params[0])}")
            size = w.binary("add", loop.params[0], 1)
            loop.leave_unless(w.binary("icmp ne", character, 0))
            loop.following = [size]
        return size

    def fail(self, w: Writer, message: str, span: Span) -> None:
        self.print(
            w, "%s\n", [w.string(f"{span.source.name}:{span.number}: assertion failed: {message}", GLOBAL)]
        )
        w.call("void", "llvm.trap")
