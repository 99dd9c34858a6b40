"""Lowers a kernel, again and again until its hopes about every variable hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from kraise_lab.errors import CompileError, Span
from kraise_lab.frontend.cpp.files import Files
from kraise_lab.frontend.cpp.lowering.context import Context
from kraise_lab.frontend.cpp.lowering.frame import Frame
from kraise_lab.frontend.cpp.lowering.values import NULL, Piece, Pointer
from kraise_lab.frontend.cpp.lowering.writer import Facts
from kraise_lab.frontend.cpp.parameters import Parameter
from kraise_lab.frontend.cpp.tree import Function, Node, Tree, Variable
from kraise_lab.frontend.cpp.types import ScalarType, is_reference
from kraise_lab.ir import (
    ArgumentType,
    Array,
    ArrayParam,
    ArrayType,
    Param,
    Program,
    Region,
    ScalarParam,
    Space,
    Type,
    Value,
    ops,
)
from kraise_lab.ir.recursion import deep_recursion

MAX_NESTING = 150
MAX_INLINED_EXPRESSIONS = 400_000

_HOPEFUL_ATTEMPTS = 6
_RECURSION_LIMIT = 30_000


def lower_kernel(
    tree: Tree,
    files: Files,
    name: str,
    span: Span,
    arguments: Sequence[tuple[Parameter, ArgumentType]],
    records: bool,
) -> Program:
    facts = Facts()
    with _deep_stack(span):
        _require_modest(tree, span)
        for attempt in count():
            facts.all_vary = attempt >= _HOPEFUL_ATTEMPTS
            cx, known = Context(tree, files, name, span, facts, records), len(facts)
            try:
                params = _attempt(cx, arguments)
            except CompileError:
                if len(facts) == known:
                    raise
            if len(facts) == known:
                break
        cx.pointers.finish()
        program = _without_unused_buffers(cx.b.finish(params))
        _require_shallow(program.body, 0)
        return program


def initial_data(tree: Tree, files: Files, variable: Variable) -> Array:
    """The first bytes of a device variable."""
    span = files.span(variable.at) or Span(files.main, 1)
    with _deep_stack(span):
        return Context(tree, files, variable.name, span, Facts()).statics.initial_data(variable)


def _attempt(cx: Context, arguments: Sequence[tuple[Parameter, ArgumentType]]) -> list[Param]:
    frame, params = Frame(cx.tree.kernel), []
    for parameter, given in arguments:
        variable = parameter.variable
        with cx.at(variable.at):
            if is_reference(variable.type):
                raise cx.b.refuse("a kernel parameter that is a reference", "take a pointer or a value")
            if parameter.refusal:
                raise cx.b.refuse(parameter.refusal, "pass one flat array, and offsets into it")
            if variable not in frame.variables:
                frame.variables[variable] = cx.calls.new_variable(frame, variable)
            param, pieces = _receive(cx, parameter, given)
            cx.memory.store(frame.variables[variable].moved(parameter.offset), parameter.type, pieces)
        params.append(param)
    params += [cx.statics.symbol(variable) for variable in cx.tree.symbols]
    cx.calls.run(frame)
    for param in params:
        if isinstance(param, ArrayParam):
            param.compared = cx.pointers.was_compared(param.buffer)
            param.exposed = cx.pointers.was_exposed(param.buffer)
    return params


def _receive(cx: Context, parameter: Parameter, given: ArgumentType) -> tuple[Param, list[Piece]]:
    name = parameter.name
    if isinstance(given, ArrayType):
        buffer = cx.b.buffer(name, Space.GLOBAL, given.dtype, (None,))
        return ArrayParam(name, buffer, restricted=parameter.variable.restricted), [Piece(0, Pointer(buffer))]
    if parameter.is_pointer:
        return ScalarParam(name, Type.U64.dtype, ((0, Value(Type.U64, name)),)), [Piece(0, NULL)]
    cx.memory.require_supported(parameter.type)
    fields = tuple(
        (offset, Value(type.scalar, name + path * ("__" not in path)))
        for offset, type, path in parameter.type.leaves
        if isinstance(type, ScalarType)
    )
    return ScalarParam(name, parameter.dtype, fields), [Piece(*field) for field in fields]


def _without_unused_buffers(program: Program) -> Program:
    used = {op.buffer for op in program.body.walk() if isinstance(op, ops.Reference)}
    used.update(param.buffer for param in program.array_params)
    return replace(program, buffers=tuple(buffer for buffer in program.buffers if buffer in used))


def _require_modest(tree: Tree, span: Span) -> None:
    """Calls that multiply are found before any is inlined."""
    sizes: dict[Function, int] = {}

    def size(node: Node | None) -> int:
        if node is None:
            return 0
        callee = node.data if isinstance(node.data, Function) else None
        if callee and callee not in sizes:
            sizes[callee] = 0  # Recursion is refused where it is met.
            sizes[callee] = size(callee.body)
        return 1 + sum([size(child) for child in node.children]) + (sizes[callee] if callee else 0)

    if tree.kernel and size(tree.kernel.body) > MAX_INLINED_EXPRESSIONS:
        raise CompileError(
            f"the kernel grows past {MAX_INLINED_EXPRESSIONS:,} expressions once its calls are inlined",
            span,
            "use a loop in place of a template that calls itself more than once",
        )


def _require_shallow(region: Region, depth: int) -> None:
    for op in region.ops:
        if op.regions and depth >= MAX_NESTING:
            raise CompileError(
                f"branches and loops are nested more than {MAX_NESTING} deep",
                op.span,
                "each `else if` and each early `return` nests what follows it; a table may do the same job",
            )
        for inner in op.regions:
            _require_shallow(inner, depth + 1)


@contextmanager
def _deep_stack(span: Span) -> Iterator[None]:
    """A sum of a thousand terms is a tree that deep."""
    try:
        with deep_recursion(_RECURSION_LIMIT):
            yield
    except RecursionError:
        raise CompileError("the kernel nests too deeply", span, "split its longest expression") from None
