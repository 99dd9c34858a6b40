"""``kraise-lab lessons``: a copy to hand out."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from kraise_lab.cli.terminal import Status, show
from kraise_lab.folders import why_unwritable
from kraise_lab.notebook import handout
from kraise_lab.notebook.lessons import FIRST_LESSON, LESSONS_FOLDER, copy_lessons


def run(options: argparse.Namespace) -> Status:
    folder = chosen_folder(options.folder)
    if options.install is None:
        copy_lessons(folder)
        show(f"The lessons are in {folder}.")
        return Status.OK
    source = handout.hand_out(folder, options.install)
    show(f"The lessons are in {folder}. Each begins with a cell that installs from {source}.")
    if handout.may_be_a_page(source):
        show("That address must give a file, and not a page. For a repository, put git+ before it.")
    elif not handout.is_address(source):
        if os.path.isfile(folder / source):
            show("Hand that file out with them.")
        else:
            show("That file is not on this machine, so see that students have it.")
    return Status.OK


def chosen_folder(named: Path | None) -> Path:
    if named:
        return Path(os.path.expanduser(named)).absolute()
    here = Path.cwd()
    if here.name == LESSONS_FOLDER and (here / FIRST_LESSON).is_file():
        return here
    places = [here / LESSONS_FOLDER, Path(os.path.expanduser("~"), LESSONS_FOLDER)]
    return next((p for p in places if p.is_absolute() and not why_unwritable(p)), places[0])
