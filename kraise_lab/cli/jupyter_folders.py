"""The folders in which Jupyter and its kernels must write, and stand-ins for those where they cannot."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jupyter_core import paths

from kraise_lab.errors import KraiseError
from kraise_lab.folders import why_unwritable

# What is in these two is still read, through a search path: a password, say, or a kernel.
_SEARCHED = {"JUPYTER_CONFIG_DIR": "JUPYTER_CONFIG_PATH", "JUPYTER_DATA_DIR": "JUPYTER_PATH"}


class Homeless(KraiseError):
    """Jupyter looks for a home folder even where it would not use it."""


def require_home() -> None:
    if os.path.expanduser("~") == "~":
        raise Homeless("Jupyter needs a home folder, and this user has none", hint="set HOME to any folder")


def unwritable() -> dict[str, tuple[str, str]]:
    """Each folder and the reason, by the variable that moves it."""
    require_home()
    folders = {
        "JUPYTER_CONFIG_DIR": paths.jupyter_config_dir(),
        "JUPYTER_DATA_DIR": paths.jupyter_data_dir(),
        "JUPYTER_RUNTIME_DIR": paths.jupyter_runtime_dir(),
        "IPYTHONDIR": os.environ.get("IPYTHONDIR") or os.path.expanduser("~/.ipython"),
    }
    return {name: (folder, why) for name, folder in folders.items() if (why := why_unwritable(folder))}


def explain(problems: dict[str, tuple[str, str]]) -> str:
    folder, why = next(iter(problems.values()))
    return f"Jupyter cannot write in {folder} ({why})"


@contextlib.contextmanager
def stand_ins(problems: dict[str, tuple[str, str]]) -> Iterator[None]:
    """For this process and those that it starts."""
    if not problems:
        yield
        return
    try:
        temporary = tempfile.TemporaryDirectory(prefix="kraise-lab-", ignore_cleanup_errors=True)
    except OSError:
        raise KraiseError(
            f"{explain(problems)}, nor in a temporary folder",
            hint="set TMPDIR to a folder that can be written",
        ) from None
    with temporary as root:
        if os.path.isdir(chosen := os.path.join(paths.jupyter_config_dir(), "lab", "user-settings")):
            os.environ.setdefault("JUPYTERLAB_SETTINGS_DIR", chosen)
        for name, (folder, _) in problems.items():
            os.environ[name] = str(Path(root, name.lower()))
            os.mkdir(os.environ[name])
            if (search := _SEARCHED.get(name)) and os.access(folder, os.R_OK | os.X_OK):
                os.environ[search] = os.pathsep.join(filter(None, [os.environ.get(search), folder]))
        # matplotlib finds a stand-in by itself, but says so in each notebook.
        os.environ.setdefault("MPLCONFIGDIR", str(Path(root, "matplotlib")))
        yield
