"""Every name that the release documents still exists, and takes the calls that it took."""

import inspect
import pkgutil
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda
from kraise_lab.cli.options import parse
from kraise_lab.course.catalogue import select
from kraise_lab.notebook import last_view
from tests.notebook.shell import Notebook
from tests.released.examples import ARGS, example

RELEASED = tomllib.loads(Path(__file__).with_name("names.toml").read_text(encoding="utf-8"))
FILL = "def k(y):\n    y[cuda.grid(1)] = 1\n"

Parameter = inspect.Parameter
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def broken_calls(entry, function):
    """How ``function`` fails to take what a signature such as ``f(a, b=1)`` took."""
    then = inspect.signature(eval(f"lambda {entry.partition('(')[2][:-1]}: 0")).parameters
    now = inspect.signature(function).parameters
    now_positional = [p for p in now.values() if p.kind <= Parameter.VAR_POSITIONAL]
    for position, old in enumerate(then.values()):
        in_place = now_positional[position] if position < len(now_positional) else None
        if old.kind == Parameter.VAR_KEYWORD:
            kept = any(new.kind == old.kind for new in now.values())
        elif old.kind == Parameter.KEYWORD_ONLY:
            kept = old.name in now and now[old.name].kind in (old.kind, Parameter.POSITIONAL_OR_KEYWORD)
        elif old.kind == Parameter.POSITIONAL_OR_KEYWORD:
            kept = in_place and (in_place.name, in_place.kind) == (old.name, old.kind)
        else:
            kept = in_place and (in_place.kind in VARIADIC) == (old.kind in VARIADIC)
        if not kept:
            yield f"{entry}: {old.name} has gone or moved"
        elif old.default is not old.empty:
            default = now[old.name].default
            if default is old.empty or old.default not in (..., default):
                yield f"{entry}: {old.name} has another default"
    by_position_alone = sum(old.kind == Parameter.POSITIONAL_ONLY for old in then.values())
    for new in list(now.values())[by_position_alone:]:
        if new.name not in then and new.kind not in VARIADIC and new.default is new.empty:
            yield f"{entry}: {new.name} is new, and has no default"


def broken(owner, entries):
    for entry in entries:
        name = entry.partition("(")[0]
        if not hasattr(owner, name):
            yield f"{name} has gone"
        elif name != entry:
            yield from broken_calls(entry, getattr(owner, name))


@pytest.mark.parametrize("module", RELEASED["modules"])
def test_a_module_keeps_its_names(module):
    assert list(broken(pkgutil.resolve_name(module), RELEASED["modules"][module])) == []


@pytest.mark.parametrize("kind", RELEASED["objects"])
def test_an_object_keeps_its_names(kind):
    assert list(broken(example(kind), RELEASED["objects"][kind])) == []


@pytest.mark.parametrize(
    ("function", "is_kept"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a, b=1, more=0, c=2, **others: 0, True),
        (lambda renamed, b=1, *, c=2: 0, False),
        (lambda a, more=0, b=1, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, b, *, c=2: 0, False),
        (lambda a, b=1, *, c=3: 0, False),
        (lambda a, b=1: 0, False),
        (lambda a, b=1, *, c=2, needed: 0, False),
    ],
)
def test_only_optional_parameters_may_be_added(function, is_kept):
    assert (not list(broken_calls("f(a, b=1, *, c=2)", function))) == is_kept


def test_keywords_that_no_signature_shows():
    settings = {"grid": 2, "block": 16, "shared_bytes": 8, "backend": "xla", "check": False, "stream": None}
    assert example("Launch").replace(**settings).block[0] == 16
    assert example("Kernel").launch(ndrange=8).replace(ndrange=32).ndrange[0] == 32
    view = example("Launch").inspect(
        *ARGS, expect={"y": ARGS[1][::-1]}, gpu="T4", block=0, show="profile", run=False
    )
    assert view.report.ok and not view.ran

    options = dict.fromkeys(["fastmath", "debug", "lineinfo", "inline", "forceinline", "opt", "lto"], True)

    @cuda.jit(launch_bounds=32, max_registers=64, cache=True, boundscheck=True, **options)
    def fill(y):
        y[cuda.grid(1)] = 1

    assert fill[1, 32].replay(ARGS[0])[0].sum() == 32


def test_errors_keep_their_base():
    errors = (kl.CompileError, kl.LaunchError, kl.KernelError, kl.BackendError)
    assert all(issubclass(error, kl.KraiseError) for error in errors)


@pytest.mark.parametrize("stage", RELEASED["stages"])
def test_a_stage_is_printed(stage):
    assert example("Launch").code(stage, *ARGS).strip()
    assert parse(["emit", "k.cu", "--launch", "k()", "--stage", stage]).stage == stage


def test_names_that_are_given_as_strings():
    for backend in RELEASED["backends"]:
        assert example("Kernel").launch(1, 32, backend=backend).backend == backend
    sources = {"python": FILL, "cuda": "__global__ void k(float* y) {}"}
    for language in RELEASED["languages"]:
        assert kl.compile(sources[language], lang=language).language == language
    for gpu in RELEASED["gpus"]:
        assert example("Launch").config(*ARGS, gpu=gpu).blocks_per_sm >= 16
    for severity in ("error", "warning"):
        assert {kl.Finding(kind, "", "", ()).severity for kind in RELEASED[f"{severity}s"]} == {severity}


def test_each_lesson_keeps_its_exercises():
    for lesson, names in RELEASED["exercises"].items():
        assert set(names) <= set(select([lesson]))


@pytest.mark.parametrize("line", RELEASED["command_lines"])
def test_a_command_line_is_taken(line):
    words = shlex.split(line)
    assert parse(words).command == (words[0] if words and words[0].isalpha() else "lab")


@pytest.fixture
def notebook(capsys):
    with Notebook.open(capsys) as notebook:
        yield notebook


def test_the_magics_are_registered(notebook):
    notebook.run("%load_ext kraise_lab.course")
    shell = notebook.shell
    assert set(RELEASED["cell_magics"]) <= set(shell.magics_manager.magics["cell"])
    assert set(RELEASED["line_magics"]) <= set(shell.magics_manager.magics["line"])


@pytest.mark.parametrize("line", RELEASED["magic_lines"])
def test_a_magic_line_is_taken(notebook, line):
    y = notebook.names["y"] = np.zeros(32)
    notebook.run(f"%%gpukernel {line}\n{FILL}")
    assert y.sum() == (0 if "--no-run" in line else 32)


def test_every_part_can_be_shown(notebook):
    notebook.names["y"] = np.zeros(32)
    flags = " ".join(f"--show {part}" for part in RELEASED["parts"])
    notebook.run(f"%%gpukernel k[1, 32](y) {flags}\n{FILL}")
    assert last_view().ran
