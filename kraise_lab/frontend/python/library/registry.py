"""The table of names that a kernel may use, and the way that a call reaches its entry."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias, TypeVar

from kraise_lab.frontend.python import numbers
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.frame import Frame
from kraise_lab.frontend.python.refusals import Unsupported, error, whole_array
from kraise_lab.frontend.python.things import NONE, ArrayView, Builtin, Number, Thing, describe
from kraise_lab.ir import Type, Value

Handler: TypeAlias = Callable[..., Thing | None]
HandlerT = TypeVar("HandlerT", bound=Handler)

FUNCTIONS: dict[str, Handler] = {}
"""Each takes a ``Call``, then the arguments as the kernel's author names them."""
VALUES: dict[str, Callable[[Emitter], Thing]] = {}


@dataclass(frozen=True)
class Call:
    frame: Frame
    name: str

    @property
    def b(self) -> Emitter:
        return self.frame.b

    def number(self, thing: Thing, role: str = "an argument") -> Number:
        if isinstance(thing, ArrayView) and thing.ndim and self.name.startswith("np."):
            raise whole_array(f"`{self.name}`", thing.name)
        return numbers.as_number(thing, f"{role} of {self.name}")

    def integer(self, thing: Thing, role: str = "an argument") -> Number:
        return numbers.as_integer(self.b, thing, f"{role} of {self.name}")

    def integer_as(self, thing: Thing, type: Type, role: str = "an argument") -> Value:
        return self.b.cast(self.integer(thing, role).value, type)

    def array(self, thing: Thing) -> ArrayView:
        if not isinstance(thing, ArrayView):
            raise error(f"{self.name} needs an array, and this is {describe(thing)}")
        return thing

    def inline(self, function: object, *args: Thing) -> Thing:
        """Hand over to a function that is written in the kernel language."""
        return self.frame.unit.inline(self.frame, function, args, {})


def function(*names: str) -> Callable[[HandlerT], HandlerT]:
    def register(handler: HandlerT) -> HandlerT:
        FUNCTIONS.update(dict.fromkeys(names, handler))
        return handler

    return register


def knows(name: str) -> bool:
    return name in FUNCTIONS or name in VALUES or bool(members(name))


def members(namespace: str) -> list[str]:
    return _namespaces().get(namespace, [])


@cache
def _namespaces() -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = {}
    for name in (*FUNCTIONS, *VALUES):
        while "." in name:
            name, _, member = name.rpartition(".")
            found.setdefault(name, {})[member] = None
    return {name: list(inside) for name, inside in found.items()}


def resolve(b: Emitter, name: str) -> Thing:
    return VALUES[name](b) if name in VALUES else Builtin(name)


@cache
def _signature(handler: Handler) -> inspect.Signature:
    whole = inspect.signature(handler)
    return whole.replace(parameters=list(whole.parameters.values())[1:])


def call(f: Frame, callee: Builtin, args: Sequence[Thing], keywords: Mapping[str, Thing]) -> Thing:
    handler = FUNCTIONS[callee.name]
    args = [callee.receiver, *args] if callee.receiver else args
    try:
        _signature(handler).bind(*args, **keywords)
    except TypeError as mismatch:
        parameters = list(_signature(handler).parameters.values())[bool(callee.receiver) :]
        usage = ", ".join("*" * (p.kind is p.VAR_POSITIONAL) + p.name for p in parameters)
        problem = str(mismatch).replace("'", "`").replace("positional ", "").removeprefix("got ")
        raise Unsupported(
            f"wrong arguments for {callee.name}: {problem}", f"write {callee.name}({usage})"
        ) from None
    return handler(Call(f, callee.name), *args, **keywords) or NONE
