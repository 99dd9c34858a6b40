"""``kraise-lab doctor``: it tries each part, rather than only looking for it."""

from __future__ import annotations

import argparse
import platform
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

import kraise_lab as kl
from kraise_lab import backends
from kraise_lab.backends import Backend, Tool
from kraise_lab.cli import jupyter_folders
from kraise_lab.cli.lessons import chosen_folder
from kraise_lab.cli.terminal import Status
from kraise_lab.folders import why_unwritable

_PYTHON = "def double(x):\n    x[cuda.grid(1)] *= 2\n"
_CPP = "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }\n"
_REINSTALL = "install kraise-lab again, in a fresh environment"


class _Absent(Exception):
    """An optional part is not here. The message says how to get it."""


class _Limited(Exception):
    """A part works, but not as well as it could. The message says why."""


def run(options: argparse.Namespace) -> Status:
    table = Table(box=None, show_header=False, pad_edge=False)
    for overflow in ("ellipsis", "ellipsis", "fold"):
        table.add_column(overflow=overflow)
    status = Status.OK
    for part, probe in _probes():
        try:
            verdict, detail = Text("ok", "green"), probe()
        except _Absent as absent:
            verdict, detail = Text("absent", "yellow"), str(absent)
        except _Limited as limited:
            verdict, detail = Text("limited", "yellow"), str(limited)
        except (OSError, jupyter_folders.Homeless) as error:  # Installing again would not help.
            verdict, detail, status = Text("broken", "bold red"), str(error), Status.FOUND_ERRORS
        except Exception as error:  # A broken library may raise anything, and we are here to say so.
            verdict, detail = Text("broken", "bold red"), f"{error}\n{_REINSTALL}"
            status = Status.FOUND_ERRORS
        table.add_row(part, verdict, Text(detail))
    print(
        f"kraise-lab {kl.__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}\n"
    )
    Console(force_jupyter=False).print(table)
    usual = backends.choose(backends.AUTO)
    exception = ", and large matrix products on XLA" * (usual.name == "cpu")
    print(f'\nbackend="auto" runs kernels on {usual.place()}{exception}.')
    return status


def _versions(*distributions: str) -> str:
    return ", ".join(f"{name} {metadata.version(name)}" for name in distributions)


def _launch(source: str) -> kl.Launch:
    return kl.compile(source).launch(1, 4)


def _check(source: str) -> None:
    kl.testing.assert_clean(_launch(source), np.ones(4, np.float32), expect={"x": 2})


def _python() -> str:
    _check(_PYTHON)
    return _versions("numpy")


def _cpp() -> str:
    _check(_CPP)
    return _versions("libclang")


def _backend(backend: Backend) -> str:
    if reason := backend.missing():
        raise _Absent(reason)
    x = np.ones(4, np.float32)
    _launch(_PYTHON).replace(backend=backend.name)(x)
    if x.tolist() != [2] * 4:
        raise kl.BackendError(f"a kernel that doubles ones gave {x}")
    return backend.describe()


def _tool(tool: Tool) -> str:
    if reason := tool.missing():
        raise _Absent(reason)
    _launch(_PYTHON).code(tool.stage, np.ones(4, np.float32))
    return tool.describe()


def _jupyter() -> str:
    from jupyter_core.paths import jupyter_path

    jupyter_folders.require_home()
    if not any(Path(folder, "kraise-lab").is_dir() for folder in jupyter_path("labextensions")):
        raise _Absent(f"the magic works, but without highlighting and underlines; {_REINSTALL}")
    return f"{_versions('jupyterlab', 'ipywidgets', 'anywidget')}; the extension is installed"


def _settings() -> str:
    if not (problems := jupyter_folders.unwritable()):
        return "Jupyter's folders can be written"
    tempfile.gettempdir()  # It raises if there is none that can be written.
    raise _Limited(
        f"{jupyter_folders.explain(problems)}. `kraise-lab` uses a temporary folder instead; "
        f"for `jupyter lab`, set {', '.join(problems)}"
    )


def _lessons() -> str:
    folder = chosen_folder(None)
    if why := why_unwritable(folder):
        raise _Limited(f"{folder} cannot be written ({why}); run `kraise-lab --folder DIR`")
    return str(folder)


def _cache() -> str:
    if why_unwritable(kl.cache.folder()):
        raise _Limited(kl.cache.describe())
    return kl.cache.describe()


def _graphs() -> str:
    import pygraphviz

    pygraphviz.AGraph()
    return _versions("pygraphviz", "matplotlib")


def _probes() -> Iterator[tuple[str, Callable[[], str]]]:
    yield "Python kernels", _python
    yield "CUDA C++ kernels", _cpp
    for backend in backends.TABLE.values():
        yield from ((tool.title, partial(_tool, tool)) for tool in backend.tools)
        yield backend.title, partial(_backend, backend)
    yield "JupyterLab", _jupyter
    yield "Pictures", _graphs
    yield "Settings", _settings
    yield "Lessons", _lessons
    yield "Cache", _cache
