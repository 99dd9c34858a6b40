"""Records what a variable holds, for those who step through a kernel."""

from __future__ import annotations

from kraise_lab.frontend.python import arrays
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.syntax import Code
from kraise_lab.frontend.python.things import ArrayView, Complex, Maybe, Number, Thing, Tuple
from kraise_lab.ir.ops import Name

_MOST_ITEMS = 64
"""A longer tuple is a table, and is not shown."""


def declare(b: Emitter, code: Code, parameters: list[str]) -> dict[str, Name]:
    """The variables of a call that begins. None holds what an earlier call left."""
    variables, outer = {}, None
    for text in dict.fromkeys([*parameters, *sorted(code.locals)]):
        variables[text] = outer = Name(text, outer)
        b.record(outer, "", None)
    return variables


def record(b: Emitter, variable: Name, thing: Thing | None, path: str = "") -> None:
    if isinstance(thing, Number | ArrayView):
        b.record(variable, path, thing.value if isinstance(thing, Number) else arrays.address(thing))
        return
    b.record(variable, path, None)
    if isinstance(thing, Complex):
        record(b, variable, thing.real, f"{path}.real")
        record(b, variable, thing.imag, f"{path}.imag")
    elif isinstance(thing, Tuple) and thing.weight <= _MOST_ITEMS:
        for n, item in enumerate(thing.items):
            record(b, variable, item, path + (f".{thing.fields[n]}" if thing.fields else f"[{n}]"))
    elif isinstance(thing, Maybe):
        with b.inside(b.branch(thing.present).then):
            record(b, variable, thing.inner, path)
