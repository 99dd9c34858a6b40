"""``kraise-lab cache``."""

from __future__ import annotations

import argparse

from kraise_lab import cache
from kraise_lab.cli.terminal import Status


def run(options: argparse.Namespace) -> Status:
    if options.clear:
        cache.clear()
    print(cache.describe())
    return Status.COULD_NOT if options.clear and cache.usage()[0] else Status.OK
