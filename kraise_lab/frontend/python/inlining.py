"""Inlines calls of Python functions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from types import FunctionType, MethodType

from kraise_lab.frontend.python import declared, joins, names, records, statements
from kraise_lab.frontend.python.captures import python_function, to_thing
from kraise_lab.frontend.python.frame import Closure, Compilation, Frame, Target, Unreachable
from kraise_lab.frontend.python.joins import RESULT, Edge, Names
from kraise_lab.frontend.python.parameters import is_const
from kraise_lab.frontend.python.refusals import Unsupported, counted, error
from kraise_lab.frontend.python.syntax import Code, code_of
from kraise_lab.frontend.python.things import NONE, ArrayView, Conflict, Static, Thing, Tuple, describe

MAX_CALL_DEPTH = 32


def inline(f: Frame, callee: object, args: Sequence[Thing], keywords: Mapping[str, Thing]) -> Thing:
    if isinstance(callee, MethodType):
        return inline(f, callee.__func__, [Static(callee.__self__), *args], keywords)
    if isinstance(callee, Closure):
        code, function, enclosing = callee.code, callee.frame.function, callee.frame
        given = {**callee.defaults, **_match(code, args, keywords)}
    else:
        plain, enclosing = python_function(callee), None
        if not isinstance(plain, FunctionType):
            raise error(f"a kernel can call only Python functions, and this is {describe(Static(plain))}")
        function = plain
        for attribute in ("__code__", "__defaults__", "__kwdefaults__"):
            f.unit.captures.attribute(function, attribute)
        code = code_of(function)
        given = _match(code, args, keywords)
        given |= {
            name: to_thing(f.b, value, name)
            for name, value in _defaults(function, code).items()
            if name not in given
        }
    parameters = [*code.parameters, *code.node.args.kwonlyargs]
    if missing := [f"`{parameter.arg}`" for parameter in parameters if parameter.arg not in given]:
        raise error(f"this call of {_heading(code)} leaves out {', '.join(missing)}")
    if sum(1 for _ in f.chain()) > MAX_CALL_DEPTH:
        raise _too_deep(f, code)
    signature = declared.chosen(callee, [given[parameter.arg] for parameter in code.parameters])
    for parameter, type in zip(code.parameters, signature.parameters if signature else (), strict=False):
        what = f"`{parameter.arg}` of {code.name}"
        given[parameter.arg] = declared.converted(f.b, given[parameter.arg], type, what)
    for parameter in parameters:
        thing = given[parameter.arg]
        if isinstance(thing, ArrayView) and not thing.frozen and is_const(function, parameter):
            given[parameter.arg] = replace(thing, frozen="annotated")
    with f.nested():
        written = not isinstance(callee, Closure) or callee.written
        result = run_function(f.unit, code, function, given, f, enclosing, written)
    if signature and signature.result and result != NONE:
        return declared.converted(f.b, result, signature.result, f"the result of {code.name}")
    return result


def run_function(
    unit: Compilation,
    code: Code,
    function: FunctionType,
    given: Names,
    caller: Frame | None = None,
    enclosing: Frame | None = None,
    written: bool = True,
) -> Thing:
    b, call = unit.b, unit.b.span
    with b.block() as block, suppress(Unreachable):
        returns = Target(block)
        frame = Frame(unit, code, function, {}, returns, caller, call if caller else None, enclosing)
        if caller and not written:
            frame.call, frame.unrolled = caller.call, caller.unrolled
        if b.records and written and not code.source.builtin:
            frame.variables = records.declare(b, code, list(given), enclosing.scope if enclosing else None)
        for name, thing in given.items():
            names.bind(frame, name, thing)
        statements.run(frame, code.body)
        returns.edges.append(Edge({RESULT: NONE}, b.placeholder()))
    b.span = call
    merged = joins.merge(b, returns.edges, None)
    if merged is None:
        raise Unreachable
    if isinstance(result := merged[RESULT], Conflict):
        raise error(f"{code.name} returns {result.reason}", "make every `return` give the same type")
    return result


def _heading(code: Code) -> str:
    return f"{code.name}({', '.join(parameter.arg for parameter in code.parameters)})"


def _match(code: Code, args: Sequence[Thing], keywords: Mapping[str, Thing]) -> Names:
    spec, count = code.node.args, len(code.parameters)
    if spec.kwarg:
        raise Unsupported(
            f"{code.name} takes `**{spec.kwarg.arg}`, which a kernel cannot call", "name each parameter"
        )
    given: Names = {parameter.arg: arg for parameter, arg in zip(code.parameters, args, strict=False)}
    if spec.vararg:
        given[spec.vararg.arg] = Tuple(tuple(args[count:]))
    elif len(args) > count:
        raise error(f"{_heading(code)} takes {counted(count, 'argument')}, and this call gives {len(args)}")
    for name, thing in keywords.items():
        if name in given:
            raise error(f"this call of {_heading(code)} gives `{name}` twice")
        if name not in (parameter.arg for parameter in (*spec.args, *spec.kwonlyargs)):
            raise error(f"{_heading(code)} has no parameter `{name}`")
        given[name] = thing
    return given


def _defaults(function: FunctionType, code: Code) -> dict[str, object]:
    pairs = zip(reversed(code.parameters), reversed(function.__defaults__ or ()), strict=False)
    return {parameter.arg: value for parameter, value in pairs} | (function.__kwdefaults__ or {})


def _too_deep(f: Frame, code: Code) -> Exception:
    calls = [frame for frame in f.chain() if frame.code.node is code.node]
    if not calls:
        return error(f"calls nest more than {MAX_CALL_DEPTH} deep here")
    if len(calls) > 1 and calls[-2].call:
        f.b.span = calls[-2].call
    return error(
        f"{code.name} calls itself, and a kernel has no stack for recursion",
        f"write a loop, with a cuda.local.array as its stack if it needs one; recursion works only where "
        f"constants end it within {MAX_CALL_DEPTH} calls",
    )
