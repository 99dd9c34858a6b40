"""Lowers statements."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from contextlib import suppress

from kraise_lab.frontend.python import arrays, joins, loops, names, operators
from kraise_lab.frontend.python.expressions import (
    SYMBOLS,
    assign,
    closure,
    condition,
    evaluate,
    place,
    text_of,
)
from kraise_lab.frontend.python.frame import Frame, Unreachable
from kraise_lab.frontend.python.joins import RESULT
from kraise_lab.frontend.python.refusals import Unsupported
from kraise_lab.frontend.python.things import NONE, ArrayView, Builtin, Number, Thing
from kraise_lab.ir import Type

_REFUSED: dict[type[ast.stmt], tuple[str, str]] = {
    ast.Try: ("try", "a GPU has no exceptions: test for the case with `if`"),
    ast.TryStar: ("try", "a GPU has no exceptions: test for the case with `if`"),
    ast.With: ("with", "do this on the host, around the launch"),
    ast.Import: ("import", "move the import above the function"),
    ast.ImportFrom: ("import", "move the import above the function"),
    ast.ClassDef: ("class", "keep related values in a tuple, a named tuple or a record array"),
    ast.Nonlocal: ("nonlocal", "return the new value instead"),
    ast.Match: ("match", "write `if` and `elif`"),
}


def run(f: Frame, body: Sequence[ast.stmt]) -> None:
    """Raises Unreachable if control never reaches the end."""
    for node in body:
        f.point_at(node)
        _statement(f, node)
        if not isinstance(node, ast.If | ast.While | ast.For):
            f.step(node)


def _statement(f: Frame, node: ast.stmt) -> None:
    match node:
        case ast.Assign():
            thing = evaluate(f, node.value, keep_none=True)
            for target in node.targets:
                assign(f, target, thing)
        case ast.AnnAssign():
            if node.value:
                assign(f, node.target, evaluate(f, node.value, keep_none=True))
        case ast.AugAssign():
            _update(f, node)
        case ast.Expr():
            thing = evaluate(f, node.value, keep_none=True)
            if isinstance(thing, Builtin) and not isinstance(node.value, ast.Call):
                raise Unsupported(
                    f"this names {thing.name} without calling it", f"write {text_of(f, node.value)}()"
                )
        case ast.If():
            with f.nested():
                _branch(f, node)
        case ast.While() | ast.For():
            with f.nested():
                loops.lower(f, node, run)
        case ast.Break() | ast.Continue():
            f.step(node)
            raise f.jump(f.loops[-1][isinstance(node, ast.Continue)], f.names)
        case ast.Return():
            result = _returned(f, node)
            f.step(node)
            raise f.jump(f.returns, {RESULT: result})
        case ast.Assert():
            f.b.require(condition(f, node.test), _message(node.msg) or text_of(f, node.test))
        case ast.Raise():
            _raise(f, node)
        case ast.FunctionDef():
            names.bind(f, node.name, closure(f, node))
        case ast.Global():
            _check_only_read(f, node)
        case ast.Delete() if all(isinstance(target, ast.Name) for target in node.targets):
            for target in node.targets:
                names.unbind(f, text_of(f, target))
        case ast.Pass():
            pass
        case _:
            word, hint = _REFUSED.get(type(node), (f.b.span.text.split()[0], None))
            raise Unsupported(f"a kernel cannot use `{word}`", hint)


def _update(f: Frame, node: ast.AugAssign) -> None:
    b, symbol = f.b, SYMBOLS[type(node.op)]
    f.point_at(node.target)
    target = node.target.id if isinstance(node.target, ast.Name) else place(f, node.target)
    old = evaluate(f, node.target) if isinstance(target, str) else arrays.fetch(b, target)
    operand = evaluate(f, node.value)
    f.point_at(node)
    new = operators.update(b, symbol, old, operand)
    if isinstance(new, ArrayView):
        return
    f.point_at(node.target)
    if isinstance(target, str):
        names.bind(f, target, new)
    else:
        arrays.assign(b, target, new)


def _branch(f: Frame, node: ast.If) -> None:
    test = condition(f, node.test)
    f.step(node)
    if test.constant is not None:
        run(f, node.body if test.constant else node.orelse)
        return
    branch, before, edges = f.b.branch(test), f.names, []
    for region, body in zip(branch.regions, (node.body, node.orelse), strict=True):
        f.names = dict(before)
        with f.b.inside(region), f.under(test), suppress(Unreachable):
            run(f, body)
            edges.append(f.edge())
    f.point_at(node)
    f.resume(joins.merge(f.b, edges, f.code.liveness.after[node]))


def _returned(f: Frame, node: ast.Return) -> Thing:
    thing = evaluate(f, node.value, keep_none=True) if node.value else NONE
    if thing != NONE and f.caller is None:
        shown = text_of(f, node.value) if node.value and isinstance(thing, Number) else "value"
        raise Unsupported(
            "a kernel cannot return a value, as its threads have nobody to return it to",
            f"store it in an array that is passed in, as in out[i] = {shown}; "
            "a helper that kernels call is marked @cuda.jit(device=True)",
        )
    return thing


def _message(node: ast.expr | None) -> str:
    if isinstance(node, ast.Constant):
        return str(node.value)
    return ast.unparse(node) if node else ""


def _raise(f: Frame, node: ast.Raise) -> None:
    """A failed assertion, after which the thread ends."""
    message = _message(node.exc) or "raise"
    if isinstance(node.exc, ast.Call) and len(node.exc.args) == 1:
        message = f"{ast.unparse(node.exc.func)}: {_message(node.exc.args[0])}"
    f.b.require(f.b.constant(False, Type.BOOL), message)
    f.step(node)
    *_, kernel = f.chain()
    raise f.jump(kernel.returns, {RESULT: NONE})


def _check_only_read(f: Frame, node: ast.Global) -> None:
    for name in set(node.names) & f.code.locals:
        raise Unsupported(
            f"a kernel cannot assign the global `{name}`, as globals are copied in when it is compiled",
            "keep it in an array that is passed in, and update it with cuda.atomic.add",
        )
