"""One inlined call."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from kraise_lab.errors import Span
from kraise_lab.frontend.cpp.lowering.values import Pointer
from kraise_lab.frontend.cpp.tree import Function, Variable
from kraise_lab.frontend.cpp.types import VOID, CType
from kraise_lab.ir.draft import Block
from kraise_lab.ir.ops import Name


@dataclass(eq=False)
class Frame:
    function: Function | None
    caller: Frame | None = None
    call: Span | None = None
    path: tuple[Hashable, ...] = ()
    """Names this call in every attempt at lowering."""
    variables: dict[Variable, Pointer] = field(default_factory=dict)
    """The place of each variable, or of what a reference is bound to."""
    this: Pointer | None = None
    this_class: CType = VOID
    result: Pointer | None = None
    exit: Block | None = None
    breaks: list[Block] = field(default_factory=list)
    continues: list[Block] = field(default_factory=list)
    scope: Name | None = None
    """The last recorded variable that is in scope."""

    def functions(self) -> Iterator[Function | None]:
        frame: Frame | None = self
        while frame:
            yield frame.function
            frame = frame.caller
