"""A workload's CUDA source as OpenCL C, by macros and substitutions, so the twins cannot drift apart."""

import math
import re
from pathlib import Path

_PRELUDE = Path(__file__).with_name("opencl_prelude.cl").read_text()
_COORDINATES = {
    "threadIdx": "get_local_id",
    "blockIdx": "get_group_id",
    "blockDim": "get_local_size",
    "gridDim": "get_num_groups",
}
_TYPES = {
    "unsigned long long": "ulong",
    "long long": "long",
    "uint8_t": "uchar",
    "int8_t": "char",
    "uint16_t": "ushort",
    "int16_t": "short",
    "uint32_t": "uint",
    "int32_t": "int",
    "uint64_t": "ulong",
    "int64_t": "long",
}
_MATHS = "exp|exp2|expm1|log|log2|log1p|r?sqrt|cbrt|pow|a?sin|a?cos|a?tan|atan2|tanh|erfc?|hypot|sinpi|cospi"
_ARITHMETIC = "fabs|fmin|fmax|fma|fmod|floor|ceil|round|rint|trunc|copysign"
_RESERVED = "half|local|global|constant|private|kernel|pipe"
_ELEMENT = r"(?:unsigned )?u?(?:char|short|int|long|float|double)[234]?|unsigned"
_POINTER = rf"(?:const |volatile )*\b(?:{_ELEMENT})(?: const)?\s*\*"
_SPELLINGS = (
    (r"#include.*|extern \"C\"", ""),
    (r"(?m)^(?:static )?const(?:expr)? (?:int|unsigned|float) (\w+) = ([^;,]+);", r"#define \1 (\2)"),
    (r"\bconstexpr\b", "const"),
    (rf"\b({'|'.join(_TYPES)})\b", lambda match: _TYPES[match[1]]),
    (rf"\b({_RESERVED})\b", r"\1_"),
    (rf"\b({_MATHS}|{_ARITHMETIC})f\(", r"\1("),
    (r"\bmake_(\w+[234])\(", r"(\1)("),
    (r"\b(?:static|reinterpret)_cast<([^>]+)>", r"(\1)"),
    (r"\bstruct (\w+) \{", r"typedef struct \1 \1;\nstruct \1 {"),
    (rf"({_POINTER})", r"__global \1"),
)


def uses_lanes(cuda):
    return bool(re.search(r"__(shfl\w*|ballot|any|all)_sync", cuda))


def warps_are_independent(cuda, block):
    """Then each warp can be a work-group, and need not wait for the others at a shuffle."""
    shares = re.search(r"__shared__|__syncthreads", cuda)
    return uses_lanes(cuda) and not shares and len(block) == 1 and block[0] % 32 == 0


def translate(cuda, block, shared_bytes=0, group_per_warp=False):
    text = cuda
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)
    text = re.sub(
        r"extern __shared__ ([\w ]+) (\w+)\[\]", rf"__shared__ \1 \2[{shared_bytes} / sizeof(\1)]", text
    )
    text = _with_local_pointers(text)
    if uses_lanes(cuda):
        text = _with_lanes(text, math.prod(block))
    if group_per_warp:
        text = _with_blocks_of(text, block[0])
    return _PRELUDE + re.sub(
        rf"({'|'.join(_COORDINATES)})\.([xyz])",
        lambda match: f"(int){_COORDINATES[match[1]]}({'xyz'.index(match[2])})",
        text,
    )


def _with_local_pointers(text):
    """A pointer is taken to be global, unless it starts in shared memory."""
    for declaration in re.findall(r"__shared__([^;]+)", text):
        for name in re.findall(r"(\w+)\[", declaration):
            text = re.sub(rf"__global ({_POINTER}\s*\w+ = &?{name}\b)", r"__local \1", text)
    return text


def _with_lanes(text, threads):
    """Only a kernel may declare local memory, so it is passed to every device function."""
    for name in re.findall(r"__device__[^(;=]*\b(\w+)\(", text):
        text = re.sub(rf"\b{name}\(", f"{name}(warp_lanes, ", text)
    text = re.sub(r"(__device__[^(;=]*\()warp_lanes", r"\1__local uint* warp_lanes", text)
    text = text.replace("warp_lanes, )", "warp_lanes)")
    return re.sub(r"(__global__[^{]*\{)", rf"\1 __local uint warp_lanes[{threads}];", text)


def _with_blocks_of(text, threads):
    for name, value in {
        "threadIdx.x": f"get_global_id(0) % {threads}",
        "blockIdx.x": f"get_global_id(0) / {threads}",
        "blockDim.x": threads,
        "gridDim.x": f"get_global_size(0) / {threads}",
    }.items():
        text = text.replace(name, f"(int)({value})")
    return text
