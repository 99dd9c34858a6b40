"""A launch as a magic's line or a command line spells it. Nothing here needs IPython."""

from __future__ import annotations

import ast
import itertools
import numbers
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from kraise_lab import language
from kraise_lab.errors import Language, LaunchError
from kraise_lab.notebook import expressions, scanning
from kraise_lab.notebook.flags import FLAGS, assignment, parse_flags, refuse_unknown_flag
from kraise_lab.runtime.arguments import copies
from kraise_lab.runtime.defaults import Check, parse_check
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.template import Template
from kraise_lab.view import words
from kraise_lab.view.expectations import Expectation
from kraise_lab.view.focus import Focus
from kraise_lab.view.run import Run

Namespace: TypeAlias = Mapping[str, Any]
Spelling: TypeAlias = Literal["[]", "<<<>>>", "forall"]

MAX_LINE = 10_000
MAX_SWEEP = 100_000

_NAME = re.compile(r"(?:::)?[^\W\d]\w*(?:::[^\W\d]\w*)*")
_LATE_LAUNCH = r"(?<=\w\s)([^\W\d]\w*)(?:<<<|\[.*\]\()"
_FORMS = "write name[grid, block](args), name<<<grid, block>>>(args) or name(args) --ndrange n"
_FIELDS = {
    "[]": ("grid", "block", "stream", "shared_bytes"),
    "<<<>>>": ("grid", "block", "shared_bytes", "stream"),
}


@dataclass(frozen=True)
class Line:
    """Its expressions are still text, so that a sweep can evaluate them again."""

    kernel: str | None
    spelling: Spelling | None
    configuration: str
    arguments: str | None
    """None if there is no launch."""
    flags: Mapping[str, Sequence[str]]

    def flag(self, name: str) -> str | None:
        return next(iter(self.flags.get(name, ())), None)

    @property
    def lang(self) -> Language | None:
        return cast("Language | None", self.flag("--lang"))

    @property
    def check(self) -> Check | None:
        return False if "--no-check" in self.flags else parse_check(self.flag("--check"))

    def evaluate(self, kernel: Kernel, namespace: Namespace) -> tuple[Launch, tuple[Any, ...]]:
        if self.arguments is None:
            raise LaunchError("there is no launch, as the arguments are missing", hint=_FORMS)
        launch = self._launch(kernel, namespace)
        return with_arguments(
            launch.replace(backend=self.flag("--backend"), check=self.check), self.arguments, namespace
        )

    def _launch(self, kernel: Kernel, namespace: Namespace) -> Launch:
        if self.spelling is None:
            given = {name: self.flag(f"--{name}") for name in ("ndrange", "block")}
            sizes = {k: expressions.evaluate(text, f"--{k}", namespace) for k, text in given.items() if text}
            return kernel.launch(**sizes)
        items = expressions.evaluate(self.configuration, "the size of the launch", namespace, "[{}]")
        if self.spelling == "forall" and 1 <= len(items) <= 4:
            return kernel.forall(*items)
        if len(items) == 1 and isinstance(items[0], tuple) and self.spelling == "[]":
            items = items[0]
        if self.spelling == "forall" or not 2 <= len(items) <= 4:
            raise LaunchError(f"`{self.configuration}` is not a grid and a block", hint=_FORMS)
        return kernel.launch(**dict(zip(_FIELDS[self.spelling], items, strict=False)))

    def defined(self, namespace: Namespace, lang: Language = "python") -> dict[str, Any]:
        """The values of ``-D``. For C++, whatever is not a number or a string in Python stays text."""
        defines: dict[str, Any] = {}
        for given in self.flags.get("-D", ()):
            name, text = (given, "1") if given.isidentifier() else assignment("-D", given)
            if not name.isidentifier():
                raise LaunchError(f"-D needs a name before its `=`, as in -D TILE=16, and got `{name}`")
            defines[name] = (_constant if lang == "python" else _macro)(name, text, namespace)
        return defines

    def expectations(self, kernel: Template, args: Sequence[Any], namespace: Namespace) -> list[Expectation]:
        """A parameter's name stands for its argument, unless the notebook uses that name itself."""
        parameters = {name: position for position, name in enumerate(kernel.parameter_names)}
        positions = parameters | self.named_arguments(args, namespace)
        found = []
        for given in self.flags.get("--expect", ()):
            target, text = assignment("--expect", given)
            left, right = (
                expressions.free_names(expressions.parse(side, "--expect")) for side in (target, text)
            )
            if not left & positions.keys():
                raise LaunchError(
                    f"--expect compares an argument, and `{target}` is none",
                    hint=f"name one of {', '.join(positions)}",
                )
            before = dict(zip(parameters, args, strict=True)) | dict(namespace)
            expected = _snapshot(expressions.evaluate(text, "--expect", before))
            notes = [
                self._which(
                    name,
                    side,
                    parameters[name],
                    len(args),
                    side == "right" or positions[name] != parameters[name],
                )
                for side, names in (("left", left), ("right", right))
                for name in sorted(names & parameters.keys() & namespace.keys())
                if not _is_same(namespace[name], args[parameters[name]])
            ]
            found.append(
                Expectation(target, expected, _picker(target, positions, namespace), " ".join(notes))
            )
        return found

    def _which(self, name: str, side: str, position: int, count: int, is_notebooks: bool) -> str:
        """For a name that the notebook and the kernel use for different things."""
        call = cast("ast.Call", expressions.parse(self.arguments or "", "the argument list", "f({})"))
        given = next((keyword.value for keyword in call.keywords if keyword.arg == name), None)
        if len(call.args) + len(call.keywords) == count and position < len(call.args):
            given = call.args[position]
        spelled = f"`{words.clip(ast.unparse(given), 40)}`" if given else "something else"
        own, parameter = (
            f"the notebook's `{name}`",
            f"the kernel's parameter `{name}`, which was given {spelled}",
        )
        meant = f"{own}, and not {parameter}" if is_notebooks else f"{parameter}, and not {own}"
        return f"On the {side} of `--expect`, `{name}` is {meant}."

    def named_arguments(self, args: Sequence[Any], namespace: Namespace) -> dict[str, int]:
        """The variables that the launch passes. By identity, since a struct spreads over several places."""
        names = expressions.names_in(expressions.parse(self.arguments or "", "the argument list", "f({})"))
        return {
            name: position
            for name in sorted(names & namespace.keys())
            for position, arg in enumerate(args)
            if arg is namespace[name]
        }

    def focus(self, run: Run, args: Sequence[Any], namespace: Namespace) -> Focus:
        """What ``--thread`` and ``--origin`` name. An array goes by its parameter's name, or by its own."""
        thread = block = origin = None
        if text := self.flag("--thread"):
            sides = re.split(r"\s+of\s+(?:block\b)?", text, maxsplit=1)
            thread, block = (expressions.evaluate(side, "--thread", namespace) for side in [*sides, "0"][:2])
        if text := self.flag("--origin"):
            if not (element := re.fullmatch(r"([\w.]+)\s*(?:\[(.*)\])?", text)):
                refuse_unknown_flag(text)
                raise LaunchError(f"--origin cannot be `{text[:40]}`", hint='name an element, as in "y[3]"')
            name, variables = element[1], self.named_arguments(args, namespace)
            if name in variables and name not in run.written:
                name = run.inputs.names[variables[name]]
            origin = name, expressions.evaluate(element[2] or "0", "the index of --origin", namespace)
        return Focus.of(run, thread, block, origin)

    def swept(self, namespace: Namespace) -> tuple[str, range] | None:
        """The variable and the values of ``--sweep``."""
        if (given := self.flag("--sweep")) is None:
            return None
        name, text = assignment("--sweep", given)
        colons = [-1, *(match.start() for match in scanning.find(":", text)), len(text)]
        ends = [text[start + 1 : end] for start, end in itertools.pairwise(colons)]
        advice = "write --sweep n=1:200, or n=32:1024:32 with a step"
        if not name.isidentifier() or len(ends) not in (2, 3):
            raise LaunchError(f"--sweep needs a variable and a range, and got `{given}`", hint=advice)
        try:
            first, last, step, *_ = (
                *(operator.index(expressions.evaluate(e, "--sweep", namespace)) for e in ends),
                1,
            )
        except TypeError:
            raise LaunchError(
                f"the ends of a sweep must be integers, and are `{text}`", hint=advice
            ) from None
        if step < 1 or last < first:
            raise LaunchError(f"`{text}` holds no value, as a sweep counts upwards", hint=advice)
        if (last - first) // step >= MAX_SWEEP:
            raise LaunchError(
                f"a sweep takes at most {MAX_SWEEP:,} values, and `{text}` has more", hint=advice
            )
        return name, range(first, last + 1, step)


def with_arguments(launch: Launch, text: str, namespace: Namespace) -> tuple[Launch, tuple[Any, ...]]:
    gather = "(lambda *args, **keywords: (args, keywords))({})"
    return launch.spread(*expressions.evaluate(text, "the argument list", namespace, gather))


def parse_line(text: str) -> Line:
    if len(text) > MAX_LINE:
        raise LaunchError(
            f"the launch is over {MAX_LINE:,} characters long", hint="put its parts in variables"
        )
    kernel, rest = _split_name(scanning.as_typed(text))
    spelling, configuration, rest = _split_configuration(rest) if kernel else (None, "", rest)
    arguments = None
    if kernel and rest.startswith("("):
        arguments, rest = scanning.bracketed(rest)
        rest = rest.removeprefix(";")
    elif spelling:
        raise LaunchError(f"the launch of {kernel} needs its arguments, in parentheses", hint=_FORMS)
    elif not kernel and (late := next(scanning.find(_LATE_LAUNCH, rest), None)):
        raise LaunchError(f"the launch of {late[1]} must come before the flags", hint=_FORMS)
    line = Line(kernel, spelling, configuration, arguments, parse_flags(rest))
    _check_combination(line)
    return line


def _split_name(text: str) -> tuple[str | None, str]:
    """The name may have template arguments, as in ``reduce<float, 128>``."""
    name = _NAME.match(text)
    if name is None:
        return None, text
    rest = text[name.end() :].lstrip()
    if not rest.startswith("<") or rest.startswith("<<"):
        return name[0], rest
    depth = 0
    for match in scanning.find("[<>]", rest):
        depth += 1 if match[0] == "<" else -1
        if not depth:
            return name[0] + rest[: match.end()], rest[match.end() :].lstrip()
    raise LaunchError(f"the template arguments of {name[0]} are never closed with `>`", hint=_FORMS)


def _split_configuration(text: str) -> tuple[Spelling | None, str, str]:
    if text.startswith("["):
        return "[]", *scanning.bracketed(text)
    if text.startswith(".forall("):
        return "forall", *scanning.bracketed(text.removeprefix(".forall"))
    if not text.startswith("<<"):
        return None, "", text
    end = next(scanning.find(">>>", text), None)
    if end is None or not text.startswith("<<<"):
        raise LaunchError("the grid and the block go between `<<<` and `>>>`", hint=_FORMS)
    return "<<<>>>", text[3 : end.start()].strip(), text[end.end() :].lstrip()


def _check_combination(line: Line) -> None:
    for name in line.flags:
        if line.arguments is None and FLAGS[name].needs_launch:
            raise LaunchError(f"{name} needs a launch, which comes before the flags", hint=_FORMS)
        if line.spelling and name in ("--ndrange", "--block"):
            raise LaunchError(f"{name} is for a launch that gives no grid and block of its own", hint=_FORMS)
    if line.arguments is not None and not line.spelling and "--ndrange" not in line.flags:
        raise LaunchError(f"the launch of {line.kernel} needs a grid and a block, or --ndrange", hint=_FORMS)
    if "--no-check" in line.flags and "--check" in line.flags:
        raise LaunchError("--check and --no-check contradict each other", hint="remove one of them")
    if "--no-check" in line.flags and "--sweep" in line.flags:
        raise LaunchError("--sweep repeats the check, and --no-check skips it", hint="remove one of them")


def _constant(name: str, text: str, namespace: Namespace) -> Any:
    return expressions.evaluate(text, f"-D {name}", {**vars(language), **namespace})


def _macro(name: str, text: str, namespace: Namespace) -> Any:
    try:
        value = expressions.evaluate(text, f"-D {name}", namespace)
    except LaunchError:
        refuse_unknown_flag(text)
        return text
    if isinstance(value, bool | np.bool):
        return int(value)
    return value if isinstance(value, numbers.Real | str) else text


def _is_same(variable: Any, arg: Any) -> bool:
    """One object, two views of the same elements, or equal numbers."""
    if isinstance(variable, np.ndarray) and isinstance(arg, np.ndarray):
        return variable.__array_interface__ == arg.__array_interface__
    are_numbers = isinstance(variable, numbers.Number) and isinstance(arg, numbers.Number)
    return variable is arg or (are_numbers and bool(variable == arg))


def _snapshot(value: Any) -> Any:
    """The expression may be an argument itself, which the launch is about to change."""
    return copies([value])[0] if getattr(value, "shape", ()) else value


def _picker(
    target: str, positions: Mapping[str, int], namespace: Namespace
) -> Callable[[Sequence[Any]], Any]:
    used = expressions.names_in(expressions.parse(target, "--expect"))
    others = {name: namespace[name] for name in used - positions.keys() if name in namespace}

    def pick(values: Sequence[Any]) -> Any:
        after = {name: values[position] for name, position in positions.items()}
        return expressions.evaluate(target, "--expect", others | after)

    return pick
