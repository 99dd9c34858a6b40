"""From text, or a function object, to a syntax tree whose positions are those of the source as given."""

from __future__ import annotations

import ast
import dis
import linecache
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType, FunctionType

from kraise_lab.errors import CompileError, Source, Span
from kraise_lab.frontend.python.liveness import Liveness, assigned_in

MAX_SOURCE_CHARACTERS = 1_000_000
SOURCE_KEY = "__kernel_source__"
"""Where a module that we executed keeps its Source."""

_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_LOOKALIKES = dict(zip("“”„‘’–—−×", '"""\'\'---*', strict=True))  # noqa: RUF001
_OUR_PACKAGE = __name__.partition(".")[0] + "."


@dataclass(frozen=True, eq=False)
class Code:
    """The syntax of one function."""

    node: ast.FunctionDef | ast.Lambda
    source: Source

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "lambda")

    @cached_property
    def body(self) -> list[ast.stmt]:
        if isinstance(self.node, ast.FunctionDef):
            return self.node.body
        return [ast.copy_location(ast.Return(self.node.body), self.node.body)]

    @cached_property
    def parameters(self) -> list[ast.arg]:
        return [*self.node.args.posonlyargs, *self.node.args.args]

    @cached_property
    def locals(self) -> set[str]:
        """Its parameters aside."""
        return assigned_in(self.body)

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.body)

    def span(self, node: ast.stmt | ast.expr | ast.arg, caller: Span | None = None) -> Span:
        return span_of(node, self.source, self.name, caller)


def span_of(
    node: ast.stmt | ast.expr | ast.arg, source: Source, function: str = "", caller: Span | None = None
) -> Span:
    last = (
        node.iter
        if isinstance(node, ast.For)
        else node.test
        if isinstance(node, ast.If | ast.While)
        else node
    )
    start, end = node.col_offset, last.end_col_offset if last.end_lineno == node.lineno else None
    line = source.line(node.lineno)
    if not line.isascii():
        # The tree counts bytes.
        encoded = _as_parsed(line).encode(errors="replace")
        start = len(encoded[:start].decode(errors="ignore"))
        end = None if end is None else len(encoded[:end].decode(errors="ignore"))
    return Span(source, node.lineno, start, end, function, caller)


def _as_parsed(text: str) -> str:
    return _ODD_SPACES.sub(" ", text.removeprefix("\ufeff"))


@lru_cache(maxsize=32)
def parse(source: Source) -> ast.Module:
    """Takes a uniform indent and the spaces of slides. The tree is shared: do not change it."""
    if len(source.text) > MAX_SOURCE_CHARACTERS:
        raise CompileError(
            f"the source has {len(source.text):,} characters, and the limit is {MAX_SOURCE_CHARACTERS:,}",
            hint="load large tables from a file into an array",
        )
    text = _as_parsed(source.text)
    first = next((line for line in text.split("\n") if line.strip() and line.lstrip()[0] != "#"), "")
    indented = first.startswith((" ", "\t"))
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("if 1:\n" * indented + text)
    except SyntaxError as failure:
        raise syntax_error(failure, source, -indented) from None
    except (ValueError, RecursionError, MemoryError) as failure:
        reason = str(failure) if isinstance(failure, ValueError) else "it nests too deeply"
        raise CompileError(f"Python cannot read this source: {reason}", Span(source, 1)) from None
    if indented:
        ast.increment_lineno(tree, -1)
        assert isinstance(tree.body[0], ast.If)
        tree.body[:1] = tree.body[0].body
    return tree


def syntax_error(failure: SyntaxError, source: Source, shift: int = 0) -> CompileError:
    line = min(max((failure.lineno or 1) + shift, 1), len(source.lines))
    column = max((failure.offset or 1) - 1, 0)
    end = failure.end_offset - 1 if failure.end_offset and failure.end_lineno == failure.lineno else None
    message = re.sub(r"(?<=line )\d+", lambda number: str(int(number[0]) + shift), failure.msg)
    span = Span(source, line, column, max(end or 0, column + 1))
    return CompileError(message, span, _syntax_hint(failure, source.line(line)))


def _syntax_hint(failure: SyntaxError, line: str) -> str | None:
    if found := re.search(r"U\+([0-9A-F]{4,6})", failure.msg):
        character = chr(int(found[1], 16))
        name = unicodedata.name(character, "control character").lower()
        if character in _LOOKALIKES:
            curly = "curly quote" if "quotation" in name else name
            return f"word processors write this {curly}; type {_LOOKALIKES[character]} instead"
        return f"delete the {name}; it may be invisible, so retype the line if need be"
    if isinstance(failure, IndentationError):
        return "indent each block by four spaces, and do not mix tabs with spaces"
    if re.search(r"&&|\|\||\+\+\s*(;|$)|[{;]\s*$|^\s*//", line):
        return "this looks like C++; Python writes `and`, `or`, `i += 1` and `#`, and needs no braces"
    return None


def code_of(function: FunctionType) -> Code:
    code = function.__code__
    source = function.__globals__.get(SOURCE_KEY)
    if isinstance(source, Source) and source.name == code.co_filename:
        return _find(code, source, verify=False)
    is_ours = str(function.__globals__.get("__name__")).startswith(_OUR_PACKAGE)
    if code.co_filename == "<string>" and sys.argv[:1] == ["-c"] and len(sys.orig_argv) > len(sys.argv):
        # The text of `python -c`. A function from `exec` has that file name too, and is not found in it.
        with suppress(CompileError):
            return _find(code, Source(code.co_filename, sys.orig_argv[-len(sys.argv)]), verify=True)
    for _ in range(2):
        text = "".join(linecache.getlines(code.co_filename, function.__globals__))
        if not text:
            break
        try:
            return _find(code, Source(code.co_filename, text, builtin=is_ours), verify=not is_ours)
        except CompileError:
            # The cached lines may be older than a module that was reloaded.
            linecache.checkcache(code.co_filename)
    if text:
        raise CompileError(
            f"{code.co_filename} has changed since `{code.co_name}` was defined",
            hint="import or run it again, so that the function and its source agree",
        )
    raise CompileError(
        f"the source of `{code.co_name}` cannot be found, as it was defined in {code.co_filename}",
        hint="define it in a file or a notebook cell, or give its text to kl.compile",
    )


@lru_cache(maxsize=128)
def _find(code: CodeType, source: Source, verify: bool) -> Code:
    found = [node for node in _functions(source).get(code.co_firstlineno, []) if _may_be(node, code)]
    if found and isinstance(found[-1], ast.AsyncFunctionDef):
        raise CompileError("a kernel cannot be `async`", span_of(found[-1], source), "remove the word")
    if not found or (verify and not _agrees(code, source)):
        raise CompileError(f"the source of `{code.co_name}` cannot be found in {source.name}")
    assert not isinstance(found[-1], ast.AsyncFunctionDef)
    return Code(found[-1], source)


@lru_cache(maxsize=32)
def _functions(source: Source) -> dict[int, list[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda]]:
    """By first line, outermost first."""
    by_line: dict[int, list[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda]] = {}
    for node in ast.walk(parse(source)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            by_line.setdefault(first, []).append(node)
    return by_line


def _may_be(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        return node.name == code.co_name
    # Lambdas can share a line. This one's instructions lie within its own body.
    body = node.body
    places = [(line, column) for line, _, column, end in code.co_positions() if line and column and end]
    low, high = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    return code.co_name == "<lambda>" and all(low <= place <= high for place in places)


def _agrees(code: CodeType, source: Source) -> bool:
    """Whether the text still compiles to this function, rather than having been edited since."""
    if any(name.startswith("@") for name in (*code.co_names, *code.co_varnames)):
        return True  # pytest has rewritten its assertions.
    return _essence(code) in _essences(source)


@lru_cache(maxsize=32)
def _essences(source: Source) -> set[object]:
    def nested(code: CodeType) -> Iterator[CodeType]:
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                yield inner
                yield from nested(inner)

    try:
        with warnings.catch_warnings(action="ignore"):
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            return set(map(_essence, nested(compile(parse(source), source.name, "exec", flags, True))))
    except SyntaxError as failure:
        raise syntax_error(failure, source) from None


def _essence(code: CodeType) -> object:
    """What an edit changes, and a compiler's options do not. Calls of imported names compile in two ways."""
    naming = ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD", "LOAD_DEREF", "STORE_FAST", "LOAD_FAST")
    steps = tuple(
        step.argval if step.opname in naming else repr(step.argval)
        for step in dis.get_instructions(code)
        if step.opname in (*naming, "BINARY_OP", "COMPARE_OP", "LOAD_SMALL_INT")
        or (step.opname == "LOAD_CONST" and isinstance(step.argval, int | float | complex))
    )
    return code.co_name, code.co_firstlineno, steps
