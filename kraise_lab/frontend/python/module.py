"""Runs the top level of a source, as an import would."""

from __future__ import annotations
import __future__

import ast
import builtins
import traceback
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from kraise_lab.errors import CompileError, KernelError, KraiseError, Source, Span
from kraise_lab.frontend.python.liveness import returns_a_value
from kraise_lab.frontend.python.refusals import did_you_mean
from kraise_lab.frontend.python.syntax import SOURCE_KEY, parse, span_of, syntax_error
from kraise_lab.language.signatures import NUMBER_TYPES


class _Surroundings(dict[str, Any]):
    """A module's builtins: first the live namespace around it, then Python's own."""

    def __init__(self, namespace: Mapping[str, object], modules: Mapping[str, object]) -> None:
        super().__init__(__import__=self._import, __build_class__=builtins.__build_class__)
        self.namespace = namespace
        self.modules = modules

    def __missing__(self, name: str) -> object:
        return self.namespace[name] if name in self.namespace else vars(builtins)[name]

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> object:
        root, *path = name.split(".")
        if level or root not in self.modules:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module, dotted = self.modules[root], root
        for step in path:
            dotted += f".{step}"
            module = self.modules.get(dotted) or getattr(module, step, None)
            if module is None:
                raise ImportError(f"{dotted} is not among the parts of Numba that kraise_lab provides")
        return module if fromlist else self.modules[root]


def execute(
    source: Source,
    namespace: Mapping[str, object] | None = None,
    modules: Mapping[str, object] | None = None,
    defines: Mapping[str, object] | None = None,
) -> dict[str, object]:
    """The globals of a fresh module. It sees ``namespace`` live, and imports ``modules`` for the real ones.

    ``defines`` replace the module's own assignments, so that constants derived from them follow.
    """
    surroundings = _Surroundings({} if namespace is None else namespace, modules or {})
    overrides = read_defines(defines)
    module: dict[str, object] = {"__name__": "__kernels__", "__builtins__": surroundings, SOURCE_KEY: source}
    module.update(overrides)
    for statement in parse(source).body:
        try:
            with warnings.catch_warnings(action="ignore"):
                flags = __future__.annotations.compiler_flag
                code = compile(ast.Module([statement], []), source.name, "exec", flags, dont_inherit=True)
        except SyntaxError as failure:
            raise syntax_error(failure, source) from None
        except (RecursionError, MemoryError):
            hint = "split long expressions into several statements"
            raise CompileError("this nests too deeply for Python", span_of(statement, source), hint) from None
        try:
            exec(code, module)
        except (Exception, SystemExit) as failure:
            raise _top_level_error(
                failure, span_of(statement, source), [*module, *surroundings.namespace]
            ) from None
        module.update(overrides)
    return module


def read_defines(defines: Mapping[str, object] | None) -> dict[str, object]:
    """A value from a command line is text: a literal, or the name of a dtype."""

    def read(value: object) -> object:
        if not isinstance(value, str):
            return value
        try:
            return NUMBER_TYPES.get(value.strip().removeprefix("np.")) or ast.literal_eval(value.strip())
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return value

    return {name: read(value) for name, value in (defines or {}).items()}


def _top_level_error(failure: BaseException, statement: Span, names: Sequence[str]) -> KraiseError:
    if isinstance(failure, KernelError):
        return failure  # A script's own launch: the source compiles, and the report says what is wrong.
    source = statement.source
    frames = traceback.walk_tb(failure.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == source.name and line]
    span = Span(source, lines[-1]) if lines else statement
    if isinstance(failure, CompileError):
        failure.span = failure.span or span
        return failure
    if isinstance(failure, KraiseError):
        return CompileError(failure.message, span, failure.hint)
    undefined = failure.name if isinstance(failure, NameError) else None
    hint = did_you_mean(undefined, names) if undefined else None
    return CompileError(
        f"{type(failure).__name__}: {failure}",
        span,
        hint or "the lines outside the functions run as ordinary Python, as they would on import",
        undefined_name=undefined,
    )


def kernel_names(module: Mapping[str, object]) -> list[str]:
    """The functions of an executed source that return nothing, and that none of its others uses."""
    source = module[SOURCE_KEY]
    assert isinstance(source, Source)
    functions = {node.name: node for node in parse(source).body if isinstance(node, ast.FunctionDef)}
    used = {
        node.id
        for name, function in functions.items()
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id != name
    }
    return [name for name, node in functions.items() if name not in used and not returns_a_value(node.body)]
