"""``vectorize`` and ``guvectorize``, built on kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kraise_lab.cuda.ufuncs.ufunc import Ufunc
from kraise_lab.errors import CompileError

__all__ = ["Ufunc", "guvectorize", "vectorize"]

_TARGETS = ("cuda", "cpu", "parallel")


def vectorize(signatures: Any = (), /, *, target: str = "cuda", **options: Any) -> Any:
    """Makes a function of numbers into one of arrays, with a thread for each element."""
    if callable(signatures) and hasattr(signatures, "__name__"):
        return _decorator((), None, target, options)(signatures)
    return _decorator(signatures, None, target, options)


def guvectorize(*signatures_and_layout: Any, target: str = "cuda", **options: Any) -> Callable[[Any], Ufunc]:
    """As ``vectorize``, for a function of the last axes of its arrays, which a layout names: "(n)->()"."""
    *signatures, layout = signatures_and_layout or (None,)
    if len(signatures) > 1 or not isinstance(layout, str):
        raise CompileError(
            "guvectorize takes a list of signatures and a layout",
            hint='write @guvectorize(["(float32[:], float32[:])"], "(n)->()", target="cuda")',
        )
    return _decorator(signatures[0] if signatures else (), layout, target, options)


def _decorator(
    signatures: Any, layout: str | None, target: str, options: dict[str, Any]
) -> Callable[[Any], Ufunc]:
    if target not in _TARGETS:
        raise CompileError(f"there is no target {target!r}", hint=f"choose from {', '.join(_TARGETS)}")

    def decorate(function: Any) -> Ufunc:
        ufunc = Ufunc(function, layout, targetoptions=options, as_in_numpy=target != "cuda")
        for signature in signatures if isinstance(signatures, list | tuple) else [signatures]:
            ufunc.add(signature)
        return ufunc

    return decorate
