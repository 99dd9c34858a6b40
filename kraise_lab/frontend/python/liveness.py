"""Which variables may still be read at each join. Only those need one type."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp, ast.ListComp)


def _own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Without the insides of nested scopes."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, _SCOPES):
            pending.extend(ast.iter_child_nodes(node))


def assigned_in(roots: Iterable[ast.AST]) -> set[str]:
    names: set[str] = set()
    for node in _own_nodes(roots):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef):
            names.add(node.name)
    return names


def has_jump(loop: ast.While | ast.For) -> bool:
    return any(isinstance(node, ast.Break | ast.Continue | ast.Return) for node in _own_nodes(loop.body))


def returns_a_value(body: Sequence[ast.stmt]) -> bool:
    values = (node.value for node in _own_nodes(body) if isinstance(node, ast.Return) and node.value)
    return any(not (isinstance(value, ast.Constant) and value.value is None) for value in values)


def _read_in(root: ast.AST) -> frozenset[str]:
    names = (node for node in ast.walk(root) if isinstance(node, ast.Name))
    return frozenset(node.id for node in names if isinstance(node.ctx, ast.Load))


@dataclass(frozen=True)
class _Jumps:
    after_break: frozenset[str] = frozenset()
    after_continue: frozenset[str] = frozenset()


class Liveness:
    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self.after: dict[ast.stmt, frozenset[str]] = {}
        self.at_head: dict[ast.stmt, frozenset[str]] = {}
        functions = (node for node in _own_nodes(body) if isinstance(node, ast.FunctionDef | ast.Lambda))
        self._captured = frozenset[str]().union(*map(_read_in, functions))
        self._block(body, frozenset(), _Jumps(), record=True)

    def _block(
        self, body: Sequence[ast.stmt], live: frozenset[str], jumps: _Jumps, record: bool
    ) -> frozenset[str]:
        for statement in reversed(body):
            if record:
                self.after[statement] = live | self._captured
            live = self._before(statement, live, jumps, record)
        return live

    def _before(self, node: ast.stmt, live: frozenset[str], jumps: _Jumps, record: bool) -> frozenset[str]:
        match node:
            case ast.Break():
                return jumps.after_break
            case ast.Continue():
                return jumps.after_continue
            case ast.Return() | ast.Raise():
                return _read_in(node)
            case ast.If():
                then = self._block(node.body, live, jumps, record)
                return _read_in(node.test) | then | self._block(node.orelse, live, jumps, record)
            case ast.While() | ast.For():
                return self._loop(node, live, jumps, record)
            case ast.Assign():
                return live - _targets(node.targets) | _read_in(node)
            case ast.AugAssign(target=ast.Name(id=name)):
                return live | {name} | _read_in(node)
        return live | _read_in(node)

    def _loop(
        self, node: ast.While | ast.For, live: frozenset[str], jumps: _Jumps, record: bool
    ) -> frozenset[str]:
        # What a trip reads before it assigns does not depend on later trips, so one pass finds it.
        exposed = self._block(node.body, frozenset(), _Jumps(live), record=False)
        head = self._block(node.orelse, live, jumps, record)
        if isinstance(node, ast.For):
            head |= exposed - _targets([node.target]) | _read_in(node.target)
        else:
            head |= exposed | _read_in(node.test)
        if record:
            self.at_head[node] = head | self._captured
            self._block(node.body, head, _Jumps(live, head), record)
        return head | _read_in(node.iter) if isinstance(node, ast.For) else head


def _targets(targets: Iterable[ast.expr]) -> set[str]:
    """The names that an assignment is sure to replace."""
    names: set[str] = set()
    for target in targets:
        if isinstance(target, ast.Name):
            names.add(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            names |= _targets(target.elts)
    return names
