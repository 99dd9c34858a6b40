"""Lowers expressions."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from kraise_lab.frontend.python import (
    arrays,
    attributes,
    calls,
    folding,
    generators,
    joins,
    names,
    numbers,
    operators,
    sequences,
)
from kraise_lab.frontend.python.captures import to_thing
from kraise_lab.frontend.python.emitter import is_harmless
from kraise_lab.frontend.python.frame import Closure, Frame, Unreachable
from kraise_lab.frontend.python.joins import RESULT, Edge
from kraise_lab.frontend.python.refusals import Unsupported, cannot_allocate, error
from kraise_lab.frontend.python.syntax import Code
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Builtin,
    Conflict,
    Maybe,
    Number,
    Slice,
    Static,
    Text,
    Thing,
    Tuple,
    describe,
    values_of,
    with_values,
)
from kraise_lab.ir import Region, Type, Value

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>",
    ast.USub: "-", ast.UAdd: "+", ast.Invert: "~",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip


def evaluate(f: Frame, node: ast.expr, keep_none: bool = False) -> Thing:
    """With ``keep_none`` the result is only passed on or tested, so it may be a Maybe."""
    # Not restored on an error, which is how the error learns its place.
    outer = f.b.span
    f.point_at(node)
    thing = _evaluate(f, node)
    if isinstance(thing, Maybe) and not keep_none:
        f.b.require(thing.present, f"`{text_of(f, node)}` is None")
        thing = thing.inner
    if isinstance(thing, Tuple):
        operators.check_tuple_length(thing.weight)
        f.b.spend(thing.weight // 8)
    f.b.span = outer
    return thing


def _evaluate(f: Frame, node: ast.expr) -> Thing:
    b = f.b
    match node:
        case ast.Name():
            return names.read(f, node.id)
        case ast.Constant():
            return to_thing(b, node.value, "")
        case ast.Attribute():
            return attributes.read(f, evaluate(f, node.value), node.attr, text_of(f, node.value))
        case ast.Subscript():
            base, key = evaluate(f, node.value), evaluate(f, node.slice)
            return attributes.subscript(f, base, key, text_of(f, node.value))
        case ast.BinOp() | ast.UnaryOp() if (folded := folding.literal_value(node)) is not None:
            return numbers.literal(folded)
        case ast.BinOp():
            return _binary(f, node)
        case ast.UnaryOp(op=ast.Not()):
            return Number(b.apply("not", condition(f, node.operand)))
        case ast.UnaryOp():
            return operators.unary(b, SYMBOLS[type(node.op)], evaluate(f, node.operand))
        case ast.Compare():
            return Number(_comparisons(f, node))
        case ast.BoolOp():
            return _last_evaluated(f, isinstance(node.op, ast.And), node.values)
        case ast.IfExp():
            arms = (partial(evaluate, f, arm, keep_none=True) for arm in (node.body, node.orelse))
            return _choose(f, condition(f, node.test), *arms)
        case ast.Call():
            return _call(f, node)
        case ast.Tuple() | ast.List():
            return Tuple(tuple(_spread(f, node.elts, keep_none=True)), is_list=isinstance(node, ast.List))
        case ast.Slice():
            return Slice(
                *(evaluate(f, part) if part else NONE for part in (node.lower, node.upper, node.step))
            )
        case ast.NamedExpr():
            names.bind(f, node.target.id, evaluate(f, node.value, keep_none=True))
            return f.names[node.target.id]
        case ast.Lambda():
            return closure(f, node)
        case ast.JoinedStr():
            return Text(tuple(_text_part(f, part) for part in node.values))
        case ast.GeneratorExp():
            return Tuple(tuple(_generate(f, node.elt, node.generators)))
        case ast.ListComp():
            raise cannot_allocate("a list")
        case ast.Dict() | ast.DictComp() | ast.Set() | ast.SetComp():
            raise cannot_allocate("a dictionary" if isinstance(node, ast.Dict | ast.DictComp) else "a set")
    word = "yield" if isinstance(node, ast.Yield | ast.YieldFrom) else text_of(f, node)
    raise Unsupported(f"a kernel cannot use `{word}`", "write results into an array that is passed in")


def text_of(f: Frame, node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else f.code.span(node).text


def _binary(f: Frame, node: ast.BinOp) -> Thing:
    # A long sum leans left, and is walked without recursion.
    spine = [node]
    while isinstance(left := spine[-1].left, ast.BinOp) and folding.literal_value(left) is None:
        spine.append(left)
    result = evaluate(f, left)
    for step in reversed(spine):
        right = evaluate(f, step.right)
        f.point_at(step)
        result = operators.binary(f.b, SYMBOLS[type(step.op)], result, right)
    return result


def condition(f: Frame, node: ast.expr) -> Value:
    """The truth of an expression. The operands of its ``and`` and ``or`` need not share a type."""
    outer = f.b.span
    f.point_at(node)
    if isinstance(node, ast.BoolOp):
        result = condition(f, node.values[0])
        for operand in node.values[1:]:
            result = _shortcut(f, isinstance(node.op, ast.And), result, partial(condition, f, operand))
    else:
        result = numbers.truth(f.b, _evaluate(f, node))
    f.b.span = outer
    return result


def _shortcut(f: Frame, is_and: bool, first: Value, second: Callable[[], Value]) -> Value:
    decided = Number(f.b.constant(not is_and, Type.BOOL))
    arms: list[Callable[[], Thing]] = [lambda: Number(second()), lambda: decided]
    return numbers.truth(f.b, _choose(f, first, *(arms if is_and else arms[::-1])))


def _last_evaluated(f: Frame, is_and: bool, operands: Sequence[ast.expr]) -> Thing:
    """``and`` and ``or`` give one of their operands."""
    result = evaluate(f, operands[0], keep_none=True)
    for operand in operands[1:]:
        holds = numbers.truth(f.b, result)
        is_bool = isinstance(result, Number) and result.type is Type.BOOL
        kept = numbers.literal(not is_and) if is_bool else result
        kept = kept.inner if isinstance(kept, Maybe) and not is_and else kept
        arms: list[Callable[[], Thing]] = [partial(evaluate, f, operand, True), partial(_itself, kept)]
        result = _choose(f, holds, *(arms if is_and else arms[::-1]))
    return result


def _itself(thing: Thing) -> Thing:
    return thing


def _choose(f: Frame, test: Value, then: Callable[[], Thing], otherwise: Callable[[], Thing]) -> Thing:
    """One of two expressions, of which only the chosen one may have effects or faults."""
    if test.constant is not None:
        return then() if test.constant else otherwise()
    b, before, span = f.b, f.names, f.b.span
    regions, edges = (Region(), Region()), []
    for region, arm in zip(regions, (then, otherwise), strict=True):
        f.names = dict(before)
        try:
            with b.inside(region), f.under(test):
                result = arm()
            edges.append(Edge({**f.names, RESULT: result}, region))
        except Unreachable:
            b.span = span
    results = [edge.names[RESULT] for edge in edges]
    if len(edges) == 2 and isinstance(model := joins.unify(results), Conflict):
        raise error(f"this expression is {model.reason}", "give both alternatives the same type")
    assigns = any(
        edge.names[name] is not before.get(name) for edge in edges for name in edge.names if name != RESULT
    )
    if len(edges) == 2 and not assigns and all(map(is_harmless, regions)):
        f.names = before
        for region in regions:
            b.splice(region)
        left, right = (values_of(joins.coerce(b, result, model)) for result in results)
        return with_values(model, (b.choose(test, *pair) for pair in zip(left, right, strict=True)))
    branch = b.branch(test)
    branch.then, branch.otherwise = regions
    f.resume(joins.merge(b, edges, None))
    return f.names.pop(RESULT)


def _comparisons(f: Frame, node: ast.Compare) -> Value:
    keep_none = all(isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq) for op in node.ops)
    operands = [evaluate(f, node.left, keep_none)]

    def link(op: ast.cmpop, right: ast.expr) -> Value:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.Set):
            operands.append(Tuple(tuple(_spread(f, right.elts))))
        else:
            operands.append(evaluate(f, right, keep_none))
        return _compare(f, op, *operands[-2:])

    result = link(node.ops[0], node.comparators[0])
    for op, right in zip(node.ops[1:], node.comparators[1:], strict=True):
        result = _shortcut(f, True, result, partial(link, op, right))
    return result


def _compare(f: Frame, op: ast.cmpop, left: Thing, right: Thing) -> Value:
    if isinstance(op, ast.In | ast.NotIn):
        holds = numbers.truth(f.b, calls.builtin(f, "operator.contains", right, left))
    elif not isinstance(op, ast.Is | ast.IsNot):
        return operators.compare(f.b, SYMBOLS[type(op)], left, right)
    elif isinstance(left, ArrayView) and isinstance(right, ArrayView):
        raise error("a kernel cannot tell whether two arrays are the same object", "pass a flag that says so")
    elif isinstance(left, Number) and isinstance(right, Number) and left.type is not right.type:
        holds = f.b.constant(False, Type.BOOL)
    else:
        holds = operators.compare(f.b, "==", left, right)
    return f.b.apply("not", holds) if isinstance(op, ast.NotIn | ast.IsNot) else holds


def _spread(f: Frame, nodes: Sequence[ast.expr], keep_none: bool = False) -> list[Thing]:
    things: list[Thing] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            things += sequences.items(f.b, evaluate(f, node.value), "what follows `*`")
        else:
            things.append(evaluate(f, node, keep_none))
    return things


def _call(f: Frame, node: ast.Call) -> Thing:
    callee = evaluate(f, node.func)
    calls.check_callable(callee, text_of(f, node.func))
    if isinstance(callee, Builtin) and callee.name in generators.REDUCTIONS and not node.keywords:
        match node.args:
            case [ast.GeneratorExp() as generator]:
                return _reduce(f, callee, generator, None)
            case [ast.GeneratorExp() as generator, start] if callee.name == "sum":
                return _reduce(f, callee, generator, start)
            case [ast.ListComp() as comprehension]:
                f.point_at(comprehension)
                raise Unsupported(
                    cannot_allocate("a list").message,
                    f"leave out the square brackets: {callee.name}(... for ... in ...) needs no list",
                )
    is_inlined = isinstance(callee, Static) and not isinstance(callee.object, np.dtype)
    args, keywords = _spread(f, node.args, is_inlined), {}
    for keyword in node.keywords:
        if keyword.arg is None:
            raise Unsupported("a kernel cannot pass arguments with `**`", "name each one")
        keywords[keyword.arg] = evaluate(f, keyword.value, is_inlined)
    return calls.call(f, callee, args, keywords)


def _reduce(f: Frame, reduction: Builtin, node: ast.GeneratorExp, start: ast.expr | None) -> Thing:
    """A loop, unless every item is needed and their number is known."""
    first, *inner = node.generators
    items = evaluate(f, first.iter)
    count, starts = sequences.length(f.b, items), [evaluate(f, start)] if start else []
    if count.constant is None or first.ifs or inner or reduction.name in ("any", "all"):
        loop = Closure(
            Code(generators.as_function(reduction.name, node), f.code.source), f, {}, written=False
        )
        return f.unit.inline(f, loop, [items, reduction, *(starts or [numbers.literal(0)])], {})
    return calls.call(
        f, reduction, [Tuple(tuple(_generate(f, node.elt, node.generators, items))), *starts], {}
    )


def closure(f: Frame, node: ast.FunctionDef | ast.Lambda) -> Static:
    for decorator in getattr(node, "decorator_list", []):
        if "jit" not in text_of(f, decorator):
            raise Unsupported(
                "a function inside a kernel cannot have a decorator", "define it above the kernel"
            )
    code, spec = Code(node, f.code.source), node.args
    pairs = [*zip(reversed(code.parameters), reversed(spec.defaults), strict=False)]
    pairs += [(name, value) for name, value in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if value]
    return Static(Closure(code, f, {name.arg: evaluate(f, value) for name, value in pairs}))


def _generate(
    f: Frame, element: ast.expr, clauses: Sequence[ast.comprehension], items: Thing | None = None
) -> list[Thing]:
    """Unrolls a generator expression, whose length must be known. ``items`` is its first iterable."""
    if not clauses:
        return [evaluate(f, element)]
    outer, found = f.names, []
    f.names = dict(outer)
    for item in sequences.items(f.b, items or evaluate(f, clauses[0].iter), "a generator expression"):
        assign(f, clauses[0].target, item)
        tests = (Number(condition(f, test)) for test in clauses[0].ifs)
        if all(
            numbers.as_constant(f.b, test, "a generator's `if`", "write a loop instead") for test in tests
        ):
            found += _generate(f, element, clauses[1:])
        operators.check_tuple_length(len(found))
    f.names = outer
    return found


def _text_part(f: Frame, node: ast.expr) -> str | tuple[Number, str]:
    if not isinstance(node, ast.FormattedValue):
        return str(getattr(node, "value", ""))
    thing, spec = evaluate(f, node.value), ""
    if isinstance(thing, Static) and isinstance(thing.object, str) and not node.format_spec:
        return thing.object
    number = numbers.as_number(thing, "a field of an f-string")
    for part in getattr(node.format_spec, "values", []):
        spec += str(getattr(part, "value", "?")) if isinstance(part, ast.Constant) else "?"
    found = re.fullmatch(r"(?:>(?!0)|(<)(?!0))?([+ ]?0?\d{0,3}(?:\.\d{1,3})?)([dxXoeEfgG]?)", spec)
    is_integral = bool(found and found[3] and found[3] in "dxXo")
    if not found or (is_integral and number.type.is_float) or ("." in spec and found[3] in "dxXo"):
        raise error(
            f"a kernel cannot print {describe(number)} as `{spec}`", "use a format such as 5d, 08x or .3f"
        )
    if found[3] and not is_integral and not number.type.is_float:
        number = numbers.convert(f.b, number, numbers.WEAK)
    elif spec and number.type is Type.BOOL:
        number = numbers.convert(f.b, number, numbers.Kind(Type.I32))
    return number, "-" * bool(found[1]) + found[2] + found[3].replace("d", "")


def assign(f: Frame, target: ast.expr, thing: Thing) -> None:
    outer = f.b.span
    f.point_at(target)
    if isinstance(thing, Maybe) and not isinstance(target, ast.Name):
        f.b.require(thing.present, f"the value for `{text_of(f, target)}` is None")
        thing = thing.inner
    match target:
        case ast.Name():
            names.bind(f, target.id, thing)
        case ast.Tuple() | ast.List():
            for inner, item in zip(*_paired(f, target.elts, thing), strict=True):
                assign(f, inner, item)
        case _:
            arrays.assign(f.b, place(f, target), thing)
    f.b.span = outer


def _paired(f: Frame, targets: list[ast.expr], thing: Thing) -> tuple[list[ast.expr], Sequence[Thing]]:
    for at, target in enumerate(targets):
        if isinstance(target, ast.Starred):
            items = list(sequences.items(f.b, thing, "what is unpacked"))
            end = len(items) - len(targets) + at + 1
            if end < at:
                raise error(f"cannot unpack {describe(thing)} into {len(targets) - 1} names or more")
            items[at:end] = [Tuple(tuple(items[at:end]))]
            return [*targets[:at], target.value, *targets[at + 1 :]], items
    return targets, sequences.unpack(f.b, thing, len(targets))


def place(f: Frame, target: ast.expr) -> ArrayView:
    """The memory that an assignment to an item or an attribute writes."""
    assert isinstance(target, ast.Subscript | ast.Attribute)
    name = text_of(f, target.value)
    if isinstance(target, ast.Attribute):
        return attributes.attribute_place(f, evaluate(f, target.value), target.attr, name)
    return attributes.item_place(f, evaluate(f, target.value), evaluate(f, target.slice), name)
