"""NVIDIA GPUs: NVVM intrinsics, and libdevice for the maths."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from kraise_lab.backends.cuda.llvm.target import GLOBAL, Target
from kraise_lab.backends.llvm.writer import Operand, Writer, i32, i64
from kraise_lab.errors import Span
from kraise_lab.ir import Type, ops
from kraise_lab.ir.ops import WARP_SIZE
from kraise_lab.versions import of_llvm

# The oldest PTX that has both the architecture and our instructions, so that older drivers load it.
PTX_VERSIONS = {
    **dict.fromkeys(("sm_70", "sm_72", "sm_75", "sm_80", "sm_86", "sm_87", "sm_89", "sm_90"), 78),
    "sm_90a": 80,
    **dict.fromkeys(("sm_100", "sm_100a"), 86),
    **dict.fromkeys(("sm_103", "sm_103a"), 88),
    **dict.fromkeys(("sm_110", "sm_110a"), 90),
    **dict.fromkeys(("sm_120", "sm_120a"), 87),
    **dict.fromkeys(("sm_121", "sm_121a"), 88),
}

_SPECIAL_REGISTERS = {"thread": "tid", "block": "ctaid", "block_dim": "ntid", "grid_dim": "nctaid"}


class Nvptx(Target):
    triple = "nvptx64-nvidia-cuda"
    calling_convention = "ptx_kernel"
    library = "NVIDIA's libdevice"
    stack_space = 0
    has_system_updates = False
    scopes: ClassVar[Mapping[ops.Scope, str]] = {"block": "block", "device": "device"}

    @property
    def features(self) -> str:
        return f"+ptx{of_llvm.ptx_version(PTX_VERSIONS[self.arch])}"

    def coordinate(self, w: Writer, kind: ops.CoordinateKind, axis: int) -> Operand:
        return w.call("i32", f"llvm.nvvm.read.ptx.sreg.{_SPECIAL_REGISTERS[kind]}.{'xyz'[axis]}")

    def dynamic_shared_bytes(self, w: Writer) -> Operand:
        return w.call("i32", "llvm.nvvm.read.ptx.sreg.dynamic_smem_size")

    def math(self, w: Writer, name: str, *args: Operand) -> Operand:
        return w.call(args[0].type, f"__nv_{name}{'f' if args[0].type == 'float' else ''}", *args)

    def barrier(self, w: Writer) -> None:
        w.call("void", "llvm.nvvm.barrier.cta.sync.aligned.all", i32(0))

    def barrier_vote(self, w: Writer, kind: ops.BarrierKind, predicate: Operand) -> Operand:
        type, name = ("i32", "popc") if kind == "count" else ("i1", kind)
        return w.call(type, f"llvm.nvvm.barrier.cta.red.{name}.aligned.all", i32(0), predicate)

    def warp_sync(self, w: Writer, mask: Operand) -> None:
        w.call("void", "llvm.nvvm.bar.warp.sync", mask)

    def active_mask(self, w: Writer) -> Operand:
        return w.call("i32", "llvm.nvvm.activemask")

    def vote(self, w: Writer, kind: ops.VoteKind, mask: Operand, predicate: Operand) -> Operand:
        return w.call("i32" if kind == "ballot" else "i1", f"llvm.nvvm.vote.{kind}.sync", mask, predicate)

    def shuffle_word(
        self, w: Writer, kind: ops.ShuffleKind, mask: Operand, word: Operand, lane: Operand, width: Operand
    ) -> Operand:
        # One operand holds the lane bits that name a segment, and the last lane that may be read in it.
        clamp = 0 if kind == "up" else WARP_SIZE - 1
        if width.known is None:
            control = w.binary("or", w.binary("shl", w.binary("sub", i32(WARP_SIZE), width), 8), clamp)
        else:
            control = i32((WARP_SIZE - width.known) % WARP_SIZE << 8 | clamp)
        mode = "bfly" if kind == "xor" else kind
        return w.call("i32", f"llvm.nvvm.shfl.sync.{mode}.i32", mask, word, lane, control)

    def match(self, w: Writer, kind: ops.MatchKind, mask: Operand, bits: Operand) -> Operand:
        if kind == "any":
            return w.call("i32", f"llvm.nvvm.match.any.sync.{bits.type}", mask, bits)
        both = w.call("{ i32, i1 }", f"llvm.nvvm.match.all.sync.{bits.type}p", mask, bits)
        return w.value("i32", f"extractvalue {both}, 0")

    def reduce(self, w: Writer, kind: ops.ReduceKind, type: Type, mask: Operand, value: Operand) -> Operand:
        if self.arch.startswith("sm_7"):
            return super().reduce(w, kind, type, mask, value)
        unsigned = "u" if kind in ("min", "max") and not type.is_signed else ""
        return w.call("i32", f"llvm.nvvm.redux.sync.{unsigned}{kind}", value, mask)

    def print(self, w: Writer, format: str, args: Sequence[Operand]) -> None:
        packed = Operand("ptr", "null")
        if args:
            layout = f"{{ {', '.join(arg.type for arg in args)} }}"
            packed = w.allocate("arguments", layout, 8, self.stack_space)
            for position, arg in enumerate(args):
                slot = w.value("ptr", f"getelementptr {layout}, {packed}, i32 0, i32 {position}")
                w.do(f"store {arg}, {slot}")
        w.call("i32", "vprintf", w.string(format, GLOBAL), packed)

    def fail(self, w: Writer, message: str, span: Span) -> None:
        text, file, function = (w.string(part, GLOBAL) for part in (message, span.source.name, span.function))
        w.call("void", "__assertfail", text, file, i32(span.number), function, i64(1))
