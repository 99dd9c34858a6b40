"""``kraise-lab`` by itself."""

from __future__ import annotations

import argparse
import contextlib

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
    why = why_unwritable(folder)
    keeping = (
        f"Your work cannot be saved there ({why}): see --folder."
        if why
        else "Opening them again keeps your work."
    )
    print(f"Your lessons are in {folder}. {keeping}", flush=True)
    with jupyter_folders.stand_ins(problems) if problems else contextlib.nullcontext():
        if problems:
            print(
                f"{jupyter_folders.explain(problems)}, so its settings last only until it stops.", flush=True
            )
        # Only now, as it reads those settings when it is imported.
        from jupyterlab.labapp import LabApp

        place = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{first.name}"]
        # In a container there is often no user but root.
        LabApp.launch_instance([*place, "--allow-root", *options.for_jupyter])
    return Status.OK
