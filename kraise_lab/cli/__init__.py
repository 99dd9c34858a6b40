"""The ``kraise-lab`` command."""

from __future__ import annotations

import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from kraise_lab.cli.options import parse
from kraise_lab.cli.terminal import Status, complain
from kraise_lab.errors import KraiseError


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A console may lack the letters of a source.
    options = parse(sys.argv[1:] if argv is None else argv)
    try:
        status: Status = import_module(f"{__name__}.{options.command}").run(options)
        sys.stdout.flush()
        return status
    except KraiseError as error:
        complain(error)
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        # Python's own status for this is 1, which here would mean that the kernel has errors.
        traceback.print_exc()
    return Status.COULD_NOT
