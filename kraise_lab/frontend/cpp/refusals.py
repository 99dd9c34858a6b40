"""The error for valid CUDA C++ that has no meaning in the IR."""

from __future__ import annotations

from kraise_lab.errors import CompileError, Span

NATIVE_HINT = 'the kernel can still run on a GPU, unchecked: launch it with backend="cuda", check=False'


def refusal(construct: str, span: Span | None, advice: str = "") -> CompileError:
    hint = f"{advice}; or {NATIVE_HINT}" if advice else NATIVE_HINT
    return CompileError(f"{construct} is not supported", span, hint)


def is_refusal(error: CompileError) -> bool:
    """Such an error waits until the IR is asked for, so that the kernel can still be given to NVRTC."""
    return (error.hint or "").endswith(NATIVE_HINT)
