"""``kraise-lab doctor``: it tries each part, rather than only looking for it."""

from __future__ import annotations

import argparse
import platform
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

import kraise_lab as kl
from kraise_lab import gpu
from kraise_lab.cli.terminal import Status
from kraise_lab.gpu import nvrtc

_PYTHON = "def double(x):\n    x[cuda.grid(1)] *= 2\n"
_CPP = "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }\n"
_REINSTALL = "run `pip install --force-reinstall .` in the project's folder"


class _Absent(Exception):
    """An optional part is not here. The message says how to get it."""


def run(options: argparse.Namespace) -> Status:
    table = Table(box=None, show_header=False, pad_edge=False)
    for overflow in ("ellipsis", "ellipsis", "fold"):
        table.add_column(overflow=overflow)
    status = Status.OK
    for part, probe in _PROBES.items():
        try:
            verdict, detail = Text("ok", "green"), probe()
        except _Absent as absent:
            verdict, detail = Text("absent", "yellow"), str(absent)
        except (
            Exception
        ) as error:  # A broken library may raise anything, and that is what we are here to say.
            verdict, detail = Text("broken", "bold red"), f"{error}\n{_REINSTALL}"
            status = Status.FOUND_ERRORS
        table.add_row(part, verdict, Text(detail))
    print(
        f"kraise-lab {kl.__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}\n"
    )
    Console(force_jupyter=False).print(table)
    print(f'\nbackend="auto" runs kernels {"natively, on the GPU" if gpu.available() else "through XLA"}.')
    return status


def _versions(*distributions: str) -> str:
    return ", ".join(f"{name} {metadata.version(name)}" for name in distributions)


def _launch(source: str, backend: str = "xla") -> kl.Launch:
    return kl.compile(source).launch(1, 4, backend=backend)


def _check(source: str) -> None:
    kl.testing.assert_clean(_launch(source), np.ones(4, np.float32), expect={"x": 2})


def _run(backend: str) -> None:
    x = np.ones(4, np.float32)
    _launch(_PYTHON, backend)(x)
    if x.tolist() != [2] * 4:
        raise kl.BackendError(f"a kernel that doubles ones gave {x}")


def _python() -> str:
    _check(_PYTHON)
    return _versions("numpy")


def _cpp() -> str:
    _check(_CPP)
    return _versions("libclang")


def _xla() -> str:
    import jax

    _run("xla")
    devices = jax.devices()
    return f"{_versions('jax', 'jaxlib')}; {len(devices)} x {devices[0].device_kind}"


def _llvm() -> str:
    _launch(_PYTHON).code("gcn", np.ones(4, np.float32))
    return f"{_versions('llvmlite')}; makes LLVM IR, PTX and GCN"


def _nvrtc() -> str:
    if not nvrtc.available():
        advice = 'run `pip install ".[cu13]"` in the project\'s folder, or ".[cu12]" for an older driver'
        raise _Absent("NVIDIA does not make it for macOS" if sys.platform == "darwin" else advice)
    _launch(_CPP).code("ptx", np.ones(4, np.float32))
    return "CUDA {}.{}; gives NVIDIA's PTX and exact register counts".format(*nvrtc.version())


def _gpu() -> str:
    if reason := gpu.missing():
        raise _Absent(reason)
    _run("cuda")
    device = gpu.device()
    return "{}, compute capability {}.{}".format(device.name, *device.compute_capability)


def _jupyter() -> str:
    from jupyter_core.paths import jupyter_path

    if not any(Path(folder, "kraise-lab").is_dir() for folder in jupyter_path("labextensions")):
        raise _Absent(f"the magic works, but without highlighting and underlines; {_REINSTALL}")
    return f"{_versions('jupyterlab', 'ipywidgets')}; the extension is installed"


def _graphs() -> str:
    import pygraphviz

    pygraphviz.AGraph()
    return _versions("pygraphviz", "matplotlib")


_PROBES: dict[str, Callable[[], str]] = {
    "Python kernels": _python,
    "CUDA C++ kernels": _cpp,
    "XLA": _xla,
    "LLVM": _llvm,
    "NVRTC": _nvrtc,
    "NVIDIA GPU": _gpu,
    "JupyterLab": _jupyter,
    "Pictures": _graphs,
    "Cache": kl.cache.describe,
}
