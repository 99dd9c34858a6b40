"""``kraise-lab`` by itself."""

from __future__ import annotations

import argparse
import sys

from kraise_lab.cli import jupyter_folders
from kraise_lab.cli.lessons import chosen_folder
from kraise_lab.cli.terminal import Status
from kraise_lab.errors import KraiseError
from kraise_lab.folders import why_unwritable
from kraise_lab.notebook.lessons import copy_lessons


def run(options: argparse.Namespace) -> Status:
    problems = jupyter_folders.unwritable()
    folder = chosen_folder(options.folder)
    try:
        first = copy_lessons(folder)
    except KraiseError as error:
        error.hint = "name a folder that can be written, as in `kraise-lab --folder DIR`"
        raise
    if why := why_unwritable(folder):
        print(f"Your lessons are in {folder}, where your work cannot be saved ({why}). See --folder.")
    else:
        print(f"Your lessons are in {folder}. Opening them again keeps your work.")
    with jupyter_folders.stand_ins(problems):
        if problems:
            print(f"{jupyter_folders.explain(problems)}, so new settings last only until it stops.")
        sys.stdout.flush()
        # Only now, as it reads those settings when it is imported.
        from jupyterlab.labapp import LabApp

        place = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{first.name}"]
        # In a container there is often no user but root.
        LabApp.launch_instance([*place, "--allow-root", *options.for_jupyter])
    return Status.OK
