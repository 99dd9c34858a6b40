"""What each command takes. Parsing loads none of the commands."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from kraise_lab import __version__, backends
from kraise_lab.workers import FOR_AN_ANSWER

_EXAMPLE = """\
example:
  kraise-lab {} sum.cu --launch 'sum<<<4, 32>>>(np.zeros(4, "f4"), np.ones(128, "f4"))'
"""
_STATUS = "exit status: 0 with no errors, 1 with errors, 2 if it could not check, or checked only in part"
_NO_SANDBOX = "This is no sandbox: a Python answer runs with your permissions."


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    if not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version")):
        argv = ["lab", *argv]
    if argv[0] != "lab":
        return parser.parse_args(argv)
    options, for_jupyter = parser.parse_known_args(argv)
    options.for_jupyter = for_jupyter
    return options


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kraise-lab",
        description="Check GPU kernels, raise them to tensor programs, and run them on any machine. "
        "With no command, open the lessons in JupyterLab.",
    )
    parser.add_argument("--version", action="version", version=f"kraise-lab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    lab = command("lab", "open your copy of the lessons in JupyterLab", "Other options go to JupyterLab.")
    lab.add_argument("--folder", type=Path, help="where the copy is kept (default: ./kraise-lab-lessons)")

    lessons = command("lessons", "make a copy of the lessons to hand out")
    lessons.add_argument(
        "folder", nargs="?", type=Path, metavar="FOLDER", help="default: ./kraise-lab-lessons"
    )
    lessons.add_argument(
        "--install",
        metavar="ADDRESS_OR_WHEEL",
        help="begin each with a cell that installs kraise-lab from there, as Colab needs",
    )

    check = command("check", "check a kernel", f"{_EXAMPLE.format('check')}\n{_STATUS}")
    _add_source(check, needs_launch=False)
    check.add_argument(
        "--expect", action="append", metavar="Y=EXPR", help="compare an argument afterwards; repeatable"
    )
    check.add_argument("--like", metavar="LAUNCH", help="compare the results with those of another launch")
    check.add_argument("--sweep", metavar="N=FIRST:LAST", help="check again for each value of a variable")
    check.add_argument(
        "--budget", type=_seconds, metavar="SECONDS", help="the longest that one check may take"
    )
    check.add_argument(
        "--check",
        choices=("always", "warn"),
        help="always: with no limit of time; warn: compare --expect in spite of errors",
    )
    check.add_argument("--repairs", action="store_true", help="look for edits that remove the faults")
    check.add_argument("--json", action="store_true", help="print the report as JSON")

    emit = command("emit", "print what a kernel compiles to", _EXAMPLE.format("emit --stage ptx"))
    _add_source(emit, needs_launch=True)
    emit.add_argument(
        "--stage", choices=list(backends.stages()), default="tensor", help="default: %(default)s"
    )
    emit.add_argument("--arch", help="a GPU or an architecture, such as T4, sm_90 or gfx942")

    _add_grading(command("grade", "grade the exercises in a folder of notebooks", _NO_SANDBOX))
    command("doctor", "show the back ends, their versions and what to install")
    command("demo", "find a race, repair it and run the kernel, in the terminal")
    cache = command("cache", "show the cache of compiled code")
    cache.add_argument("--clear", action="store_true", help="empty it")
    return parser


def _add_source(parser: argparse.ArgumentParser, *, needs_launch: bool) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="CUDA C++, or Python (its top level is executed)"
    )
    parser.add_argument(
        "--launch",
        required=needs_launch,
        metavar="LINE",
        help="as on the line of %%%%gpukernel; its expressions see np, math and a Python file's names",
    )
    parser.add_argument("--ndrange", metavar="N", help="launch by the number of items")
    parser.add_argument("--block", metavar="B", help="the block for --ndrange")
    parser.add_argument("--lang", choices=("python", "cuda"), help="default: by the file's extension")
    parser.add_argument("-D", action="append", metavar="NAME=VALUE", help="a macro or a constant; repeatable")
    parser.add_argument(
        "-I",
        dest="include_dirs",
        action="append",
        type=Path,
        metavar="FOLDER",
        help="where else to find includes",
    )


def _add_grading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="with a notebook, or a folder of them, for each student"
    )
    parser.add_argument(
        "--exercises",
        nargs="+",
        action="extend",
        metavar="WHICH",
        help="lesson numbers, names, or Python files (default: those of the course that were handed in)",
    )
    parser.add_argument(
        "--output", type=Path, default=Path("grades"), metavar="NAME", help="for NAME.csv and NAME.json"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace tables that are there")
    parser.add_argument(
        "--jobs", type=_at_least(1), metavar="N", help="answers to grade at once (default: one for each core)"
    )
    for flag, kind, default, unit, meaning in (
        ("--time-limit", _seconds, FOR_AN_ANSWER.seconds, "SECONDS", "for each answer, without pauses"),
        ("--memory-limit", _at_least(1), FOR_AN_ANSWER.megabytes, "MB", "for each answer"),
        ("--seed", _at_least(0), 0, "N", "of the random inputs; a notebook uses 0"),
    ):
        parser.add_argument(
            flag, type=kind, default=default, metavar=unit, help=f"{meaning} (default: {default})"
        )


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if text.isdecimal() and int(text) >= least:
            return int(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")

    return whole_number


def _seconds(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
