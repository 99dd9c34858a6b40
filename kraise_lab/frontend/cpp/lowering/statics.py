"""What outlives a call: shared memory, device variables, constant tables and strings."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from kraise_lab.errors import CompileError
from kraise_lab.frontend.cpp.lowering.registers import Registers
from kraise_lab.frontend.cpp.lowering.values import Piece, Pointer
from kraise_lab.frontend.cpp.tree import Node, Variable
from kraise_lab.frontend.cpp.types import SCALARS, ArrayType, CType, element_and_shape, is_reference
from kraise_lab.ir import Array, ArrayParam, Buffer, Space, Type, Value, ops

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp.lowering.context import Context

MAX_STATIC_BYTES = 1 << 30


class Statics:
    def __init__(self, context: Context) -> None:
        self.cx, self.b, self.memory = context, context.b, context.memory
        self.strings: dict[Buffer, str] = {}
        self._places: dict[Variable | str, Pointer] = {}
        self._dynamic: Buffer | None = None

    def coordinate(self, variable: Variable, axis: int) -> Value:
        return self.b.cast(self.b.coordinate(cast(ops.CoordinateKind, variable.builtin), axis), Type.U32)

    def string(self, text: str) -> Pointer:
        """Each character of the text stands for one byte."""
        if text not in self._places:
            data = np.frombuffer(text.encode("latin-1") + b"\0", np.uint8).copy()
            self._places[text] = self.memory.table("string", ArrayType("", SCALARS[Type.I8], data.size), data)
            self.strings[self.b.buffers[-1]] = text
        return self._places[text]

    def symbol(self, variable: Variable) -> ArrayParam:
        element, _ = element_and_shape(variable.type)
        with self.cx.at(variable.at):
            self.memory.require_supported(variable.type)
            data = self.initial_data(variable).view(element.dtype)
            space = Space.CONSTANT if variable.storage == "constant" else Space.GLOBAL
            buffer = self.b.buffer(variable.name, space, element.dtype, data.shape, data)
        self._places[variable] = Pointer(buffer, name=variable.name)
        return ArrayParam(variable.name, buffer, symbol=True)

    def place(self, variable: Variable) -> Pointer:
        if variable in self._places:
            return self._places[variable]
        if variable.builtin:
            copy = self.cx.temporary(variable, variable.type)
            self.memory.store(
                copy, variable.type, [Piece(4 * n, self.coordinate(variable, n)) for n in range(3)]
            )
            return copy
        if variable.storage in ("shared", "dynamic"):
            self.memory.require_supported(variable.type)
            with self.cx.at(variable.at):
                self._places[variable] = self._shared(variable)
            return self._places[variable]
        if variable.initial and (variable.const or is_reference(variable.type)):
            return self._constant(variable, variable.initial)
        if variable.storage == "automatic" and variable.name:
            raise self.b.refuse(f"this use of `{variable.name}`")
        if variable.storage == "automatic":
            raise self.b.refuse("an anonymous union outside a struct", "give it a name")
        if variable.storage == "static":
            raise self.b.refuse(
                f"the static variable `{variable.name}`", "declare it __device__, outside any function"
            )
        raise self.b.refuse(f"a pointer in the device variable `{variable.name}`", "pass it as an argument")

    def _shared(self, variable: Variable) -> Pointer:
        name = variable.name.rpartition("::")[2]
        if variable.storage == "shared":
            return self.memory.allocate(name, Space.SHARED, variable.type)
        self._dynamic = self._dynamic or self.b.buffer(name, Space.SHARED, np.dtype(np.uint8), (None,))
        return Pointer(self._dynamic, name=name)

    def _constant(self, variable: Variable, initial: Node) -> Pointer:
        if is_reference(variable.type):
            return self.cx.expressions.place(initial)
        self._require_modest(variable)
        data = np.zeros(variable.type.size, np.uint8)
        if not variable.type.holds_pointers and self._evaluate(data, variable.type, initial):
            with self.cx.at(variable.at):
                self._places[variable] = self.memory.table(variable.name, variable.type, data)
            return self._places[variable]
        # It takes a loop or an address to compute, so each thread computes it for itself.
        place = self.memory.local((self.cx.frame.path, variable), variable.name, variable.type)
        self.cx.initializers.initialize(place, variable.type, initial)
        return place

    def initial_data(self, variable: Variable) -> Array:
        self._require_modest(variable)
        data = np.zeros(variable.type.size, np.uint8)
        if variable.initial and not self._evaluate(data, variable.type, variable.initial):
            raise self.b.refuse(
                f"the initialiser of `{variable.name}`", "make it const, or set it from Python"
            )
        return data

    def _require_modest(self, variable: Variable) -> None:
        if variable.type.size > MAX_STATIC_BYTES:
            raise CompileError(
                f"`{variable.name}` takes {variable.type.size:,} bytes; the limit is {MAX_STATIC_BYTES:,}",
                self.b.span,
                "pass an array that large as an argument",
            )

    def _evaluate(self, data: Array, type: CType, node: Node) -> bool:
        """Fills zeroed bytes with the value, if it is a constant."""
        if node.kind == "implicit" and node.children[0].type is type:
            return self._evaluate(data, type, node.children[0])
        if node.kind == "default" and not type.needs_construction:
            return True
        if isinstance(type, ArrayType) and node.kind in ("default", "construct"):
            element, _ = element_and_shape(type)
            is_constant = self._evaluate(data, element, node)
            data[: type.size].reshape(-1, element.size)[1:] = data[: element.size]
            return is_constant
        if isinstance(type, ArrayType) and node.kind == "list" and not type.needs_construction:
            if node.children and node.children[0].kind == "string":
                return self._evaluate(data, type, node.children[0])
            size = type.element.size
            return all(
                self._evaluate(data[n * size :], type.element, item) for n, item in enumerate(node.children)
            )
        scratch = self.cx.scratch()
        place = Pointer(Registers(scratch.pointers, node, "", type, varies=False))
        scratch.memory.zero(place, type)
        scratch.initializers.initialize(place, type, node)
        for start, item in scratch.memory.load(place, type):
            if not isinstance(item, Value) or item.constant is None:
                return False
            data[start : start + item.type.size] = np.array([item.constant], item.type.dtype).view(np.uint8)
        return not scratch.b.facts
