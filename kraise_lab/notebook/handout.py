"""Lessons whose first cell installs the package, from an address or a wheel that a teacher names."""

from __future__ import annotations

import json
import os
import re
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from kraise_lab.decoding import decode
from kraise_lab.errors import KraiseError
from kraise_lab.notebook.lessons import copy_lessons, shipped_lessons, write_whole

_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://\S", re.IGNORECASE)
_PIP_SCHEME = re.compile(r"(https?|file|(git|hg|svn|bzr)\+\w+)://", re.IGNORECASE)
_WEB_FILE = re.compile(r"\.(whl|zip|tar\.gz|tgz)$")
_WHEEL = re.compile(r"kraise_lab(-[\w.!+]+){4,5}\.whl")
_KINDS = (
    "name an address that begins with https:// or git+https://, or a wheel that `pip wheel --no-deps` made"
)

_HEADING = "# Installs kraise-lab, unless it is here already.\n"
# Python and not %pip, which would give the text to a shell, and go on after a failure.
_CELL = """\
def install(source):
    import importlib.util, os, shutil, subprocess, sys

    if importlib.util.find_spec("kraise_lab"):
        return
    # A GPU needs NVIDIA's packages. Colab has its own, which are kept.
    extra = "[cu12]" if shutil.which("nvidia-smi") and not importlib.util.find_spec("cuda") else ""
{requirement}
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-input", requirement]
    pip = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if pip.returncode:
        raise RuntimeError(f"kraise-lab was not installed. pip said:\\n{{pip.stderr}}")
    importlib.invalidate_caches()
    # Python reads the user's own folder of packages only if that was there when it started.
    is_found = importlib.util.find_spec("kraise_lab")
    print("kraise-lab is installed." if is_found else "kraise-lab is installed. Now restart the kernel.")


install({source!r})
del install"""
_FROM_ADDRESS = '''\
    requirement = f"kraise-lab{extra} @ {source}"'''
_FROM_WHEEL = """\
    if not os.path.isfile(source) and type(get_ipython()).__module__.startswith("google.colab."):
        print("Upload", os.path.basename(source))
        importlib.import_module("google.colab.files").upload()
    wheel = source if os.path.isfile(source) else os.path.basename(source)
    if not os.path.isfile(wheel):
        raise FileNotFoundError(f"Put a file called {wheel} beside this notebook, and run this cell again.")
    requirement = os.path.abspath(wheel) + extra"""


def is_address(text: str) -> bool:
    return bool(_ADDRESS.match(text))


def may_be_a_page(source: str) -> bool:
    """Such as a repository's or a shared file's, which is what a browser's address bar gives."""
    return source.lower().startswith(("http://", "https://")) and not _WEB_FILE.search(urlsplit(source).path)


def hand_out(folder: Path, named: str) -> str:
    """Lessons that are there keep their edits, and get the new cell. It gives what the cell installs from."""
    source = _address(named.strip()) if is_address(named.strip()) else _wheel(named)
    copy_lessons(folder)
    path = folder
    try:
        if not is_address(source) and (wheel := Path(os.path.expanduser(source))).is_file():
            source = wheel.name
            write_whole(path := folder / source, wheel.read_bytes())
        # All are read first, so that a damaged one leaves the others alone.
        paths = [folder / lesson.name for lesson in shipped_lessons().glob("*.ipynb")]
        for path, text in [(path, _with_cell(path, source)) for path in paths]:
            write_whole(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise KraiseError(f"cannot prepare {error.filename or path}: {error.strerror}") from None
    return source


def _address(text: str) -> str:
    # pip ends an address at a space.
    address = quote(text, safe="%/:=&?~#+!$,;@*[]", errors="surrogateescape")
    try:
        parts = urlsplit(address)
    except ValueError as error:
        raise KraiseError(f"{text!r} is no address: {error}", hint=_KINDS) from None
    if re.search(r"\.git/?(@.*)?$", parts.path) and "+" not in parts.scheme:
        address = f"git+{address}"
    if not _PIP_SCHEME.match(address):
        raise KraiseError(f"pip cannot install from {parts.scheme}://", hint=_KINDS)
    return address


def _wheel(text: str) -> str:
    if not _WHEEL.fullmatch(Path(text).name):
        raise KraiseError(
            f"{text!r} is neither an address nor the name of a wheel of kraise-lab", hint=_KINDS
        )
    return text


def _with_cell(path: Path, source: str) -> str:
    code = _CELL.format(source=source, requirement=_FROM_ADDRESS if is_address(source) else _FROM_WHEEL)
    cell: dict[str, Any] = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    cell["source"] = (_HEADING + code).splitlines(keepends=True)
    try:
        notebook = json.loads(decode(path.read_bytes()))
        others = [other for other in notebook["cells"] if not "".join(other["source"]).startswith(_HEADING)]
        # Colab saves an older format, in which a cell may have no id.
        if notebook["nbformat_minor"] >= 5:
            cell["id"] = f"install-{secrets.token_hex(4)}"
    except (ValueError, LookupError, TypeError):
        raise KraiseError(f"{path} is not a notebook", hint="delete it, to get the lesson afresh") from None
    return json.dumps(notebook | {"cells": [cell, *others]}, indent=1, ensure_ascii=False) + "\n"
