"""``kraise-lab emit``."""

from __future__ import annotations

import argparse
import sys

from kraise_lab.cli.request import output_set_aside, read_request
from kraise_lab.cli.terminal import Status


def run(options: argparse.Namespace) -> Status:
    with output_set_aside():
        request = read_request(options)
        line = request.line
        launch, args = line.evaluate(request.module.kernel(line.kernel), request.namespace)
        text = launch.code(options.stage, *args, arch=options.arch or line.flag("--gpu"))
    sys.stdout.write(text.removesuffix("\n") + "\n")
    return Status.OK
