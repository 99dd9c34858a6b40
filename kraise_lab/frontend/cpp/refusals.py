"""The error for valid CUDA C++ that has no meaning in the IR."""

from __future__ import annotations

from kraise_lab.errors import CompileError, Span

_NATIVE_HINT = 'the kernel can still run on a GPU, unchecked: launch it with backend="cuda", check=False'


def refusal(construct: str, span: Span | None, advice: str = "", detail: str = "") -> CompileError:
    """It waits until the IR is asked for, so that the kernel can still be given to NVRTC."""
    hint = f"{advice}; or {_NATIVE_HINT}" if advice else _NATIVE_HINT
    message = f"{construct} is not supported" + (f": {detail}" if detail else "")
    return CompileError(message, span, hint, runs_natively=True)
