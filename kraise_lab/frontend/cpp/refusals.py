"""The error for valid CUDA C++ that has no meaning in the IR."""

from __future__ import annotations

from kraise_lab.errors import CompileError, Span

NATIVE_HINT = 'the kernel can still run on a GPU, unchecked: launch it with backend="cuda", check=False'


class Refusal(CompileError):
    """Raised only when the IR is asked for, so that the kernel can still be given to NVRTC."""


def refusal(construct: str, span: Span | None, advice: str = "") -> Refusal:
    return Refusal(
        f"{construct} is not supported", span, f"{advice}; or {NATIVE_HINT}" if advice else NATIVE_HINT
    )
