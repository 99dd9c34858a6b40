"""``cuda.compile_ptx``."""

from __future__ import annotations

from typing import Any

from kraise_lab.cuda.decorator import function_of, jit
from kraise_lab.errors import CompileError
from kraise_lab.language import NumberType, void


def compile_ptx(
    pyfunc: Any, sig: Any, *, device: bool = False, cc: tuple[int, int] | None = None, **options: Any
) -> tuple[str, NumberType]:
    """A kernel's PTX and the type of its result. By default it is for this machine's GPU, or an H100."""
    if device:
        raise CompileError(
            "a device function is always inlined here, so it has no PTX of its own",
            hint="call it from a kernel, and compile that with device=False",
        )
    return jit(function_of(pyfunc, "cuda.compile_ptx"), **options).compile(sig).inspect_asm(cc), void


compile_ptx_for_current_device = compile_ptx
