"""The other launch that ``--like`` spells, and finding a kernel by its name."""

from __future__ import annotations

import ast
import contextlib
import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FunctionType
from typing import Any

from kraise_lab import loading
from kraise_lab.errors import LaunchError
from kraise_lab.language.signatures import is_from_numba
from kraise_lab.notebook import expressions
from kraise_lab.notebook.line import Line, Namespace, parse_line, with_arguments
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.launch import Launch
from kraise_lab.view.likeness import Case

_OUTPUTS = re.compile(r"([\w.]+(?:\s*,\s*[\w.]+)*)\s*=(.*)", re.DOTALL)
_OWN_FLAGS = ("--ndrange", "--block", "--backend")


def liked(
    line: Line, launch: Launch, args: Sequence[Any], namespace: Namespace, find: Callable[[str], Kernel]
) -> Case | None:
    """``launch`` and ``args`` are the line's own. Its outputs may be named first, as in ``y=naive[...]``."""
    if (text := line.flag("--like")) is None:
        return None
    outputs, parameters = None, launch.kernel.parameter_names
    if named := _OUTPUTS.fullmatch(text):
        variables = line.named_arguments(args, namespace)
        outputs = [parameters[variables[n]] if n in variables else n for n in re.split(r"\s*,\s*", named[1])]
        text = named[2].strip()
    try:
        # As in --expect, a parameter's name stands for its argument, unless that name is taken.
        other, other_args = _launch(text, dict(zip(parameters, args, strict=True)) | dict(namespace), find)
        other.geometry(*other_args)
    except LaunchError as error:
        raise LaunchError(f"in --like, {error.message}", error.hint) from None
    return Case(other if line.check is None else other.replace(check=line.check), other_args, outputs)


def _launch(text: str, namespace: Namespace, find: Callable[[str], Kernel]) -> tuple[Launch, tuple[Any, ...]]:
    try:
        line = parse_line(text)
    except LaunchError:
        # Any other Python that gives a launch will do: a variable, or `kernel.launch(...)`.
        made, arguments = None, ""
        with contextlib.suppress(LaunchError):
            if isinstance(call := expressions.parse(text, "--like"), ast.Call):
                made = expressions.evaluate(ast.unparse(call.func), "--like", namespace)
                arguments = ", ".join(map(ast.unparse, [*call.args, *call.keywords]))
        if not isinstance(made, Launch):
            raise
        return with_arguments(made, arguments, namespace)
    for flag in line.flags.keys() - _OWN_FLAGS:
        raise LaunchError(f"{flag} has no meaning", hint="put it outside the quotes")
    return line.evaluate(find(line.kernel or ""), namespace)


def kernel_called(
    name: str, namespace: Namespace, others: Iterable[str] = (), defines: Mapping[str, Any] | None = None
) -> Kernel:
    """``others`` are more names to suggest."""
    found = namespace.get(name)
    if isinstance(found, Kernel | FunctionType) or is_from_numba(type(found)):
        return loading.compile(found, defines=defines)
    known = [*others, *(key for key, item in namespace.items() if isinstance(item, Kernel))]
    close = [key for key in difflib.get_close_matches(name, known, n=1) if key != name]
    raise LaunchError(
        f"there is no kernel called `{name}`"
        if found is None
        else f"`{name}` is not a kernel, but of type {type(found).__name__}",
        hint=f"did you mean `{close[0]}`?" if close else "run the cell that defines the kernel first",
    )
