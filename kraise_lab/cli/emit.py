"""``kraise-lab emit``."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from kraise_lab import backends
from kraise_lab.cli.request import output_set_aside, read_request
from kraise_lab.cli.terminal import Status, show
from kraise_lab.errors import KraiseError
from kraise_lab.runtime.launch import Launch

_SECONDS_FOR_A_CHECK = 2


def run(options: argparse.Namespace) -> Status:
    with output_set_aside():
        request = read_request(options)
        line = request.line
        launch, args = line.evaluate(request.module.kernel(line.kernel), request.namespace)
        text = launch.code(options.stage, *args, arch=options.arch or line.flag("--gpu"))
        if backends.stages()[options.stage].raised and "--no-check" not in line.flags:
            _warn_of_errors(launch, args)
    sys.stdout.write(text.removesuffix("\n") + "\n")
    return Status.OK


def _warn_of_errors(launch: Launch, args: Sequence[Any]) -> None:
    """Raising keeps the meaning only of a kernel without errors."""
    try:
        report = launch.check(*args, budget=_SECONDS_FOR_A_CHECK, sample=True)
    except KraiseError:  # Such as a shape that stands for an array.
        return
    if kinds := ", ".join(dict.fromkeys(finding.kind for finding in report.errors)):
        warning = f"warning: this launch has errors ({kinds}), so its raised form is not to be trusted"
        show(f"{warning}\nhelp: `kraise-lab check` shows them", stderr=True)
