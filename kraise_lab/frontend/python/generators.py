"""Rewrites a reduction of a generator expression, such as ``any(x[i] > 0 for i in r)``, as its loop."""

from __future__ import annotations

import ast

# Each gives what comes before the loop, what a trip does with `_item`, and what comes after.
_EXTREME = (
    "_best = None",
    "_best = _item if _best is None else _reduce(_best, _item)",
    "assert _best is not None, 'the generator expression has no items'; return _best",
)
_PARTS = {
    "any": ("", "if _item: return True", "return False"),
    "all": ("", "if not _item: return False", "return True"),
    "sum": ("", "_total = _total + _item", "return _total"),
    "min": _EXTREME,
    "max": _EXTREME,
}
REDUCTIONS = frozenset(_PARTS)
ITEMS = "_items"


def as_function(reduction: str, generator: ast.GeneratorExp) -> ast.FunctionDef:
    """Its parameters are the first iterable, the reducing builtin and the start of a sum."""

    def parsed(text: str) -> list[ast.stmt]:
        statements = ast.parse(text).body
        for node in (node for statement in statements for node in ast.walk(statement)):
            ast.copy_location(node, generator)
        return statements

    before, trip, after = map(parsed, _PARTS[reduction])
    body: list[ast.stmt] = [ast.Assign([ast.Name("_item", ast.Store())], generator.elt), *trip]
    for clause in reversed(generator.generators):
        for test in reversed(clause.ifs):
            body = [ast.copy_location(ast.If(test, body, []), test)]
        items = ast.Name(ITEMS, ast.Load()) if clause is generator.generators[0] else clause.iter
        body = [ast.copy_location(ast.For(clause.target, items, body, []), clause.target)]
    (function,) = parsed(f"def {reduction}({ITEMS}, _reduce, _total): pass")
    assert isinstance(function, ast.FunctionDef)
    function.body = [*before, *body, *after]
    return ast.fix_missing_locations(function)
