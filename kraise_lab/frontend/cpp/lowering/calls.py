"""Calls, which are all inlined, and the things that can be called."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from kraise_lab.errors import CompileError
from kraise_lab.frontend.cpp.lowering import builtins
from kraise_lab.frontend.cpp.lowering.frame import Frame
from kraise_lab.frontend.cpp.lowering.records import record_object
from kraise_lab.frontend.cpp.lowering.values import Closure, Item, Pointer
from kraise_lab.frontend.cpp.tree import Function, Node, Variable
from kraise_lab.frontend.cpp.types import (
    VOID,
    ClosureType,
    CType,
    PointerType,
    RecordType,
    ScalarType,
    is_aggregate,
    is_reference,
)
from kraise_lab.ir import Type, ops

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp.lowering.context import Context

MAX_CALL_DEPTH = 200


class Calls:
    def __init__(self, context: Context) -> None:
        self.cx, self.b, self.memory = context, context.b, context.memory

    def call(self, node: Node, destination: Pointer | None = None) -> Item | None:
        """A class is returned into the destination, and a reference as the place that it is bound to."""
        function: Function | None = node.data
        if function is None:
            return self._call_through_pointer(node, destination)
        if node.kind == "method":
            return self._call_method(function, node, destination)
        if function.is_kernel:
            raise self.b.refuse("launching a kernel from a kernel")
        if builtins.handles(self.cx, function, node.children):
            return builtins.lower(self.cx, function, node.children)
        return self.inline(function, node, node.children, destination=destination)

    def _call_method(self, method: Function, node: Node, destination: Pointer | None) -> Item | None:
        expressions, (receiver, *arguments) = self.cx.expressions, node.children
        if method.defaulted and method.name == "operator=":
            assert method.owner
            self.cx.initializers.require_plain_copy(method.owner)
            contents, target = expressions.contents(arguments[0]), self._receiver(receiver)
            with self.cx.at(receiver.at):
                self.memory.store(target, method.owner, contents, receiver.volatile)
            return target
        if isinstance(method.owner, ClosureType):
            closure = self.memory.read(self._receiver(receiver), method.owner)
            assert isinstance(closure, Closure)
            if method.name != "operator()":
                raise self.b.refuse(
                    "turning a lambda into a function pointer", "take it as a template parameter"
                )
            return self.inline(method, node, arguments, closure=closure, destination=destination)
        return self.inline(method, node, arguments, this=self._receiver(receiver), destination=destination)

    def _receiver(self, node: Node) -> Pointer:
        is_pointer = node.kind == "this" or isinstance(node.type, PointerType)
        return self.cx.expressions.pointer(node) if is_pointer else self.cx.expressions.place(node)

    def inline(
        self,
        function: Function,
        site: Hashable,
        arguments: Sequence[Node],
        *,
        this: Pointer | None = None,
        closure: Closure | None = None,
        destination: Pointer | None = None,
    ) -> Item | None:
        caller = self.cx.frame
        self._require_inlinable(function, len(arguments))
        frame = Frame(function, caller, self.b.span, (*caller.path, site), {}, this, function.owner or VOID)
        if closure:
            frame.variables, frame.this, frame.this_class = (
                dict(closure.variables),
                closure.this,
                closure.this_class,
            )
        if self.b.records:
            self._bring_into_scope(frame, closure)
        for param, argument in zip(function.params, arguments, strict=True):
            frame.variables[param] = self.bind(frame, param, argument)
        if function.result is not VOID:
            frame.result = destination or self.memory.local((frame.path, "result"), "", function.result)
        self.run(frame)
        if frame.result is None or is_aggregate(function.result):
            return None
        return self.memory.read(frame.result, function.result)

    def bind(self, frame: Frame, variable: Variable, initial: Node) -> Pointer:
        if is_reference(variable.type):
            return self.refer(frame, variable, initial)
        place = self.new_variable(frame, variable)
        if isinstance(variable.type, PointerType) and self.cx.files.is_builtin(variable.at):
            # Messages should name the user's array, not our parameter.
            pointer = self.cx.expressions.pointer(initial)
            self.memory.write(place, variable.type, pointer)
            return replace(place, name=pointer.name)
        self.cx.initializers.initialize(place, variable.type, initial)
        return place

    def new_variable(self, frame: Frame, variable: Variable) -> Pointer:
        name = "" if self.cx.files.is_builtin(variable.at) else variable.name
        varies = variable.changes and isinstance(variable.type, ScalarType)
        place = self.memory.local((frame.path, variable), name, variable.type, varies)
        self.enters_scope(frame, variable, place, is_new=True)
        return place

    def refer(self, frame: Frame, variable: Variable, target: Node) -> Pointer:
        place = self.cx.expressions.place(target)
        self.enters_scope(frame, variable, place)
        return place

    def enters_scope(self, frame: Frame, variable: Variable, place: Pointer, is_new: bool = False) -> None:
        """Those that the user named are recorded. One that is not new is another name for its place."""
        is_hidden = not variable.name or variable.name.startswith(("__", "["))
        if self.b.records and not is_hidden and not self.cx.files.is_builtin(variable.at):
            type = variable.type
            type = type.target if isinstance(type, PointerType) and type.reference else type
            frame.scope = ops.Name(variable.name.rpartition("::")[2], frame.scope)
            record_object(self.cx.pointers, frame.scope, type, place, is_new)

    def _bring_into_scope(self, frame: Frame, closure: Closure | None) -> None:
        """What a method or a lambda sees besides its parameters."""
        if closure:
            frame.scope = closure.scope
            for variable in closure.copied:
                self.enters_scope(frame, variable, closure.variables[variable])
        elif frame.this and frame.function and not self.cx.files.is_builtin(frame.function.at):
            frame.scope = ops.Name("this")
            record_object(self.cx.pointers, frame.scope, frame.this_class, frame.this, is_new=False)

    def run(self, frame: Frame) -> None:
        function = frame.function
        assert function and function.body
        with self.cx.entering(frame), self.cx.at(function.at):
            if function.is_constructor and frame.this and isinstance(function.owner, RecordType):
                self.cx.initializers.members(frame.this, function.owner, function.initializers)
            with self.b.jump_target() as frame.exit:
                self.cx.statements.run(function.body, last=True)

    def _require_inlinable(self, function: Function, arguments: int) -> None:
        if function.body is None and function.name.startswith("__builtin_"):
            raise self.b.refuse(f"`{function.name}`")
        if function.body is None:
            raise CompileError(
                f"`{function.name}` is declared, but its definition is not in this source",
                self.b.span,
                "paste the definition, or #include the file that holds it",
            )
        if function in self.cx.frame.functions():
            raise self.b.refuse(f"recursion (`{function.name}` calls itself)", "write it as a loop")
        if arguments != len(function.params):
            raise self.b.refuse("a function with C's `...`", "use a variadic template")
        if len(self.cx.frame.path) >= MAX_CALL_DEPTH:
            raise CompileError(
                f"calls are nested more than {MAX_CALL_DEPTH} deep", replace(self.b.span, caller=None)
            )

    # Function pointers

    def address_of(self, function: Function) -> Pointer:
        return Pointer(None, offset=self.cx.tree.addressed.index(function) + 1)

    def _call_through_pointer(self, node: Node, destination: Pointer | None) -> Item | None:
        callee, *arguments = node.children
        if not isinstance(callee.type, PointerType):
            raise self.cx.expressions.unsupported(node)
        number = self.cx.pointers.position(self.cx.expressions.pointer(callee))
        result_type: CType = PointerType("", node.type) if node.glvalue else node.type
        gives_item = result_type is not VOID and not is_aggregate(result_type)
        result = self.cx.temporary((node, "result"), result_type) if gives_item else None

        def call(function: Function) -> None:
            if builtins.handles(self.cx, function, arguments):
                item = builtins.lower(self.cx, function, arguments)
            else:
                item = self.inline(function, (node, function), arguments, destination=destination)
            if result and item is not None:
                self.memory.write(result, result_type, item)

        found = self.b.constant(False, Type.BOOL)
        for position, function in enumerate(self.cx.tree.addressed, 1):
            if function.type is callee.type.target:
                chosen = self.b.apply("eq", number, self.b.i64(position))
                found = self.b.apply("or", found, chosen)
                self.b.either(chosen, partial(call, function), lambda: None)
        if found.constant is not True:
            self.b.emit(
                ops.Assert(found, "the pointer that is called points at no function", span=self.b.span)
            )
        return self.memory.read(result, result_type) if result else None

    # Lambdas

    def closure(self, node: Node) -> Closure:
        frame = self.cx.frame
        for capture in node.children:
            if capture.kind == "declare":
                self.cx.statements.run(capture)
        copied = tuple(
            capture.data
            for capture in node.children
            if capture.kind == "variable" or not is_reference(capture.data.type)
        )
        closure = Closure(frame.variables, copied, frame.this, frame.this_class, frame.scope)
        return self.copy_of_closure(node, closure)

    def copy_of_closure(self, site: Node, closure: Item) -> Closure:
        assert isinstance(closure, Closure)
        variables = dict(closure.variables)
        for variable in closure.copied:
            type = variable.type
            type = type.target if isinstance(type, PointerType) and type.reference else type
            if any(isinstance(part, RecordType) and part.copies for part in type.parts()):
                raise self.b.refuse(
                    f"capturing a copy of `{variable.name}`, whose class says how it is copied,",
                    "capture it by reference",
                )
            original = variables[variable]
            variables[variable] = self.memory.local((self.cx.frame.path, site, variable), variable.name, type)
            self.memory.store(variables[variable], type, self.memory.load(original, type))
        return replace(closure, variables=variables)
