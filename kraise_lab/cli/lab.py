"""``kraise-lab`` by itself."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from kraise_lab.cli.terminal import Status
from kraise_lab.notebook.lessons import FIRST_LESSON, copy_lessons
from kraise_lab.notebook.server import LESSONS_FOLDER


def run(options: argparse.Namespace) -> Status:
    from jupyterlab.labapp import LabApp

    folder = (options.folder or default_folder()).expanduser().absolute()
    first = copy_lessons(folder)
    print(f"Your lessons are in {folder}. Opening them again keeps your work.", flush=True)
    place = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{first.name}"]
    # In a container there is often no user but root.
    LabApp.launch_instance([*place, "--allow-root", *options.for_jupyter])
    return Status.OK


def default_folder() -> Path:
    here = Path.cwd()
    if here.name == LESSONS_FOLDER and (here / FIRST_LESSON).is_file():
        return here
    return (here if os.access(here, os.W_OK) else Path.home()) / LESSONS_FOLDER
