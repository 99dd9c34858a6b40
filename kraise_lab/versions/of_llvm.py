"""llvmlite, from 0.44. Our IR is written for LLVM 22, and respelled here for 15 and 20.

A light worker imports this, so it imports little.
"""

from __future__ import annotations

import functools
import re
from types import ModuleType

import llvmlite

_RELEASES = {15: "0.44", 20: "0.45", 22: "0.48"}
"""The first llvmlite with each LLVM."""
_RELEASE = [int(part) for part in llvmlite.__version__.split(".")[:2]]
LLVM = max(major for major, first in _RELEASES.items() if [*map(int, first.split("."))] <= _RELEASE)

_NEW_ARCHITECTURES = {
    20: re.compile(r"sm_(8[79]|90|100|120)a?|gfx(942|950|115.|120.)"),
    22: re.compile(r"sm_(103|110|121)a?"),
}
_NEWEST_PTX = {15: 75, 20: 87}

_READ = '%r = call i32 asm sideeffect "{}", "=r"() convergent\nret i32 %r'
# The LLVM that brought each intrinsic, and a body that does the same before it.
_INTRINSICS = {
    "barrier.cta.sync.aligned.all": (22, "void", "i32 %id", "call void @llvm.nvvm.barrier0()\nret void"),
    "activemask": (20, "i32", "", _READ.format("activemask.b32 $0;")),
    "read.ptx.sreg.dynamic_smem_size": (22, "i32", "", _READ.format("mov.u32 $0, %dynamic_smem_size;")),
    **{
        f"barrier.cta.red.{kind}.aligned.all": (
            22,
            type,
            "i32 %id, i1 %p",
            f"%w = zext i1 %p to i32\n%r = call i32 @llvm.nvvm.barrier0.{kind}(i32 %w)\n{ending}",
        )
        for kind, type, ending in (
            ("popc", "i32", "ret i32 %r"),
            ("and", "i1", "%b = icmp ne i32 %r, 0\nret i1 %b"),
            ("or", "i1", "%b = icmp ne i32 %r, 0\nret i1 %b"),
        )
    },
}
_OLD_INTRINSICS = """
declare void @llvm.nvvm.barrier0()
declare i32 @llvm.nvvm.barrier0.popc(i32)
declare i32 @llvm.nvvm.barrier0.and(i32)
declare i32 @llvm.nvvm.barrier0.or(i32)
declare void @llvm.nvvm.membar.cta()
declare void @llvm.nvvm.membar.gl()
declare void @llvm.nvvm.membar.sys()
"""
_FENCE = re.compile(r'^  fence (?:syncscope\("(\w+)"\) )?\w+', re.MULTILINE)
_MEMBARS = {"block": "cta", "device": "gl", None: "sys"}

_WRAPPING = re.compile(
    r"^(?P<result>  \S+ = )atomicrmw u(?P<kind>inc|dec)_wrap (?P<ptr>ptr(?: addrspace\(\d\))?) "
    r"(?P<place>\S+), (?P<T>i\d+) (?P<limit>\S+) (?P<order>(?:syncscope\S+ )?monotonic)(?:, align \d+)?",
    re.MULTILINE,
)
_WRAPPING_STEPS = {
    "inc": "%up = add {T} %old, 1\n%wraps = icmp uge {T} %old, %limit\n"
    "%new = select i1 %wraps, {T} 0, {T} %up",
    "dec": "%down = sub {T} %old, 1\n%wraps = icmp uge {T} %down, %limit\n"
    "%new = select i1 %wraps, {T} %limit, {T} %down",
}
_SWAPPING_LOOP = """
define internal {T} @{name}({ptr} %place, {T} %limit) alwaysinline {{
entry:
  %first = load volatile {T}, {ptr} %place
  br label %again
again:
  %old = phi {T} [ %first, %entry ], [ %seen, %again ]
  {step}
  %pair = cmpxchg {ptr} %place, {T} %old, {T} %new {order} monotonic
  %seen = extractvalue {{ {T}, i1 }} %pair, 0
  %swapped = extractvalue {{ {T}, i1 }} %pair, 1
  br i1 %swapped, label %done, label %again
done:
  ret {T} %old
}}
"""

# What an older LLVM has no right code for: the first that has, the triple's start, and an instruction.
_BEYOND = {
    "bfloat16": (20, "", r"^ .*[ (<]bfloat\b"),
    "an atomic exchange of under 32 bits": (20, "amdgcn", r"^  \S+ = atomicrmw xchg [^,]+, i(8|16) "),
    "an atomic of system scope": (22, "nvptx", r"^  \S+ = cmpxchg (?!.*syncscope)"),
}


def newer_needed(major: int) -> str:
    return f"needs llvmlite {_RELEASES[major]} or later, and this is {llvmlite.__version__}"


def lacks(arch: str) -> str | None:
    """What this architecture needs, if LLVM does not know it."""
    needs = (major for major, names in _NEW_ARCHITECTURES.items() if major > LLVM and names.fullmatch(arch))
    return next(map(newer_needed, needs), None)


def ptx_version(wanted: int) -> int:
    return min(wanted, _NEWEST_PTX.get(LLVM, wanted))


def has_exact_amd_maths() -> bool:
    """Before, ``llvm.sqrt``, ``llvm.exp`` and their like were the hardware's approximations."""
    return LLVM >= 20


def cannot_compile(module: str, triple: str) -> str | None:
    for what, (major, vendor, pattern) in _BEYOND.items():
        if major > LLVM and triple.startswith(vendor) and re.search(pattern, module, re.MULTILINE):
            return f"{what} {newer_needed(major)}"
    return None


def respelled(module: str, triple: str) -> str:
    if LLVM < 20:
        module = _without_wrapping_atomics(module)
    return _with_old_intrinsics(module) if LLVM < 22 and triple.startswith("nvptx") else module


def _without_wrapping_atomics(module: str) -> str:
    loops: list[str] = []

    def call(found: re.Match[str]) -> str:
        parts, name = found.groupdict(), f"wrapping.{len(loops)}"
        step = _WRAPPING_STEPS[found["kind"]].format(**parts)
        loops.append(_SWAPPING_LOOP.format(name=name, step=step, **parts))
        return "{result}call {T} @{name}({ptr} {place}, {T} {limit})".format(name=name, **parts)

    return "".join([_WRAPPING.sub(call, module), *loops])


def _with_old_intrinsics(module: str) -> str:
    if LLVM < 20:
        module = _FENCE.sub(lambda fence: f"  call void @llvm.nvvm.membar.{_MEMBARS[fence[1]]}()", module)
    for name, (major, type, parameters, body) in _INTRINSICS.items():
        declared = re.search(rf"^declare \w+ @llvm\.nvvm\.{name}\(.*", module, re.MULTILINE)
        if declared and major > LLVM:
            defined = f"define internal {type} @{name}({parameters}) alwaysinline convergent {{\n{body}\n}}"
            module = module.replace(declared[0], defined)
            module = re.sub(rf"^(  .*@)llvm\.nvvm\.(?={name}\()", r"\1", module, flags=re.MULTILINE)
    return module + _OLD_INTRINSICS


@functools.cache
def binding() -> ModuleType:
    """``llvmlite.binding``, for a process of our own: Numba would not work in one with these settings."""
    if LLVM < 20:
        vars(llvmlite)["opaque_pointers_enabled"] = True
    import llvmlite.binding as llvm

    if LLVM < 20:
        llvm.set_option("llvm", "--amdhsa-code-object-version=5")
    module: ModuleType = llvm
    return module
