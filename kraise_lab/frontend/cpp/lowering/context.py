"""The state of one attempt at lowering a kernel, and the parts that share it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager

from kraise_lab.errors import Span
from kraise_lab.frontend.cpp.files import Files
from kraise_lab.frontend.cpp.lowering.arithmetic import Arithmetic
from kraise_lab.frontend.cpp.lowering.calls import Calls
from kraise_lab.frontend.cpp.lowering.expressions import Expressions
from kraise_lab.frontend.cpp.lowering.frame import Frame
from kraise_lab.frontend.cpp.lowering.initializers import Initializers
from kraise_lab.frontend.cpp.lowering.memory import Memory
from kraise_lab.frontend.cpp.lowering.pointers import Pointers
from kraise_lab.frontend.cpp.lowering.statements import Statements
from kraise_lab.frontend.cpp.lowering.statics import Statics
from kraise_lab.frontend.cpp.lowering.values import Pointer
from kraise_lab.frontend.cpp.lowering.writer import Facts, Writer
from kraise_lab.frontend.cpp.tree import Position, Tree
from kraise_lab.frontend.cpp.types import CType


class Context:
    def __init__(
        self, tree: Tree, files: Files, name: str, span: Span, facts: Facts, records: bool = False
    ) -> None:
        self.tree, self.files = tree, files
        self.b = Writer(name, span, facts, records)
        self.frame = Frame(None)
        self.pointers = Pointers(self.b)
        self.memory = Memory(self.pointers)
        self.arithmetic = Arithmetic(self.pointers)
        self.statics = Statics(self)
        self.expressions = Expressions(self)
        self.initializers = Initializers(self)
        self.calls = Calls(self)
        self.statements = Statements(self)

    def at(self, position: Position) -> AbstractContextManager[None]:
        function = self.frame.function
        span = self.files.span(position, function.name if function else "", self.frame.call)
        return self.b.at(span or self.b.span)

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    def temporary(self, purpose: Hashable, type: CType) -> Pointer:
        return self.memory.local((self.frame.path, purpose), "", type)

    def scratch(self) -> Context:
        """A context whose operations are thrown away."""
        return Context(self.tree, self.files, self.b.name, self.b.span, Facts())
