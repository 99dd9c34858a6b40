"""Whether a folder can be written to. Its permissions say nothing of a full disk, or of a file in its way."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path


def why_unwritable(folder: str | os.PathLike[str]) -> str | None:
    """One that does not exist is judged by the nearest that does, and is not made."""
    path = Path(folder).absolute()
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"0")
    except OSError as error:
        return error.strerror or str(error)
    return None
