"""C++ identifiers that stay as close to the source's names as they can."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Container

KEYWORDS = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
    class compl concept const const_cast consteval constexpr constinit continue co_await co_return co_yield
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires return short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true try typedef typeid typename typeof union
    unsigned using virtual void volatile wchar_t while xor xor_eq
    threadIdx blockIdx blockDim gridDim uint3 size_t assert offsetof linux unix main
    NULL NAN INFINITY NDEBUG""".split()  # noqa: SIM905
)
_LIKE_A_MACRO = re.compile(r"cuda[A-Z]|(CUDA\w*|CU|NV|IF|CLOCKS)_")


def identifier(wanted: str, *taken: Container[str]) -> str:
    letters = unicodedata.normalize("NFKD", wanted)
    spelled = "".join(c if c.isascii() else unicodedata.name(c, "").split(" ")[-1].lower() for c in letters)
    stem = re.sub(r"[\W_]+", "_", spelled).strip("_") or "tmp"
    if stem[0].isdigit() or _LIKE_A_MACRO.match(stem):
        stem = f"v_{stem}"
    candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(name for name in candidates if not any(name in names for names in (KEYWORDS, *taken)))
