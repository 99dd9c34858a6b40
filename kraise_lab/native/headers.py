"""The headers of a user's CUDA C++ under NVRTC, which has no host library and includes nothing unasked."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

PRELUDE = "kraise_prelude.cuh"

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)[>"]', re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_HOST_ONLY = re.compile(
    r"thrust/|cu(da|da_runtime(_api)?|da_profiler_api|blas\w*|dnn\w*|fft\w*|rand)\.h|device_\w+\.h"
)

# Large headers come in only when a name of theirs is used: some take a second to compile.
_BY_USE = {
    r"__half|\bhalf2?\b|2half": "#include <cuda_fp16.h>",
    r"bfloat16": "#include <cuda_bf16.h>",
    r"\bcooperative_groups\b": "#include <cooperative_groups.h>",
    r"\bCUDART_\w+": "#include <math_constants.h>",
    r"\bnumeric_limits\b": "#include <cuda/std/limits>\nnamespace std { using cuda::std::numeric_limits; }",
    r"\b(is_\w+|conditional|enable_if|remove_\w+|make_(un)?signed|decay|common_type|\w+_constant)(_[tv])?\s*<"
    r"|\b(true|false)_type\b": "#include <cuda/std/type_traits>\nnamespace std { using namespace cuda::std; }",
    r"\bstd::(pair|make_pair)\b": "#include <cuda/std/utility>\nnamespace std { using namespace cuda::std; }",
    r"\bstd::array\b": "#include <cuda/std/array>\nnamespace std { using cuda::std::array; }",
}
_CUB_PARTS = [
    *(f"block/block_{name}" for name in ("reduce", "scan", "load", "store", "radix_sort", "exchange")),
    *(f"warp/warp_{name}" for name in ("reduce", "scan")),
]


@functools.cache
def toolkit_folders() -> tuple[Path, ...]:
    pathfinder = importlib.import_module("cuda.pathfinder")
    found = (pathfinder.find_nvidia_header_directory(name) for name in ("cudart", "cccl", "nvcc"))
    return tuple(dict.fromkeys(Path(folder) for folder in found if folder))


def fingerprint() -> list[str]:
    """Changes when another version of NVIDIA's headers is installed."""
    marks = (folder / name for folder in toolkit_folders() for name in ("cuda_fp16.h", "cuda/version"))
    return [f"{path}:{path.stat().st_mtime_ns}" for path in marks if path.exists()]


def stand_ins(text: str, local: Mapping[str, str]) -> dict[str, str]:
    """The prelude, and an empty file for each header that is missing or is for the host alone."""
    code = _COMMENT.sub(" ", "\n".join([text, *local.values()]))
    found = {name: "" for name in _INCLUDE.findall(code) if name not in local and not _is_in_toolkit(name)}
    if "cub/cub.cuh" in code:  # It refuses NVRTC, though its block and warp parts do not.
        found["cub/cub.cuh"] = "".join(f"#include <cub/{part}.cuh>\n" for part in _CUB_PARTS)
    prelude = resources.files(__package__).joinpath("prelude.cuh").read_text(encoding="utf-8")
    needed = [
        lines for pattern, lines in _BY_USE.items() if re.search(pattern, code) and _is_wanted(lines, code)
    ]
    return found | {PRELUDE: "\n".join([prelude, *needed, ""])}


def _is_wanted(lines: str, code: str) -> bool:
    """A source that has a ``half`` of its own, say, gets NVIDIA's only if it asks."""
    return "cuda_fp16" not in lines or not re.search(r"\b(struct|class|using|void|float|int)\s+half\b", code)


def _is_in_toolkit(name: str) -> bool:
    return not _HOST_ONLY.match(name) and any((folder / name).is_file() for folder in toolkit_folders())


def hint_for(message: str) -> str | None:
    if re.search(r"(cannot|could not) open source file", message):
        return 'NVIDIA\'s headers come with the extras: pip install ".[cu13]", or ".[cu12]"'
    return None
